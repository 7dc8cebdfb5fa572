//! Writes one turn, or the rest of it, as one run.
//!
//! AG-UI adds to a message that the client has already. Only a snapshot of all messages can take text
//! back, so one goes out before a replay, after a reset, and after a client tool's result.

use bytes::Bytes;
use serde_json::json;

use super::event::{Custom, Event, Interrupt, RunOutcome, Usage};
use super::message::{Activity, Message, reasoning_id, result_id};
use super::request::Run;
use crate::conversations::OpenConversation;
use crate::domain::{Channel, Outcome, Position, Progress, Question};
use crate::fairness::blocking_if_large;
use crate::protocol::chat::call::ShownCall;
use crate::protocol::chat::history::{ChatHistory, HistoryMessage, user_message};
use crate::protocol::chat::stream::{Block, ChatEncoder, ChatEvent, Prompt};
use crate::protocol::error::ClientError;
use crate::protocol::large_pages::{LARGE_PAGE_BYTES, LARGE_PAGES};
use crate::protocol::sse::SseBuffer;
use crate::protocol::view::View;
use crate::store::StoreError;

const SUCCESS: RunOutcome = RunOutcome::Success {
    pending_tool_call_ids: None,
};

pub struct Encoder {
    run: Run,
    conversation: OpenConversation,
    mode: Mode,
    /// A client keeps its own reasoning through a snapshot that has none, and the last had none.
    may_hold_reasoning: bool,
    /// The reply of the last block, and the id of that block's message.
    block: (Position, String),
}

#[derive(PartialEq)]
enum Mode {
    /// The client has nothing of what this run will send.
    Fresh,
    /// A snapshot takes back what the client may have of the turn, which is then sent from its start.
    Replay,
    /// One snapshot has all of a turn that has ended. A replay would come after the activities that
    /// the client has of it already.
    SnapshotOnly,
}

/// The whole response for a thread in which nothing has happened.
pub fn empty_run(run: &Run) -> Bytes {
    let mut out = SseBuffer::default();
    out.json(&run.started());
    out.json(&run.finished(Some(SUCCESS), None));
    out.into_bytes()
}

impl Run {
    fn started(&self) -> Event<'_> {
        Event::RunStarted {
            thread_id: &self.thread_id,
            run_id: &self.run_id,
            protocol_version: self.names_version.then_some("1.0"),
        }
    }

    fn finished<'a>(&'a self, outcome: Option<RunOutcome<'a>>, usage: Option<Usage>) -> Event<'a> {
        Event::RunFinished {
            thread_id: &self.thread_id,
            run_id: &self.run_id,
            outcome,
            usage: usage.map(|usage| [usage]),
        }
    }
}

impl Encoder {
    pub fn new(run: Run, conversation: &OpenConversation) -> Self {
        Self {
            run,
            conversation: conversation.clone(),
            mode: Mode::Fresh,
            may_hold_reasoning: false,
            block: Default::default(),
        }
    }

    /// For a client that may have any part of this turn.
    pub fn resuming(mut self, turn: Position) -> Self {
        self.mode = match self.conversation.active_turn() == Some(turn) {
            true => Mode::Replay,
            false => Mode::SnapshotOnly,
        };
        self
    }

    /// Sends the thread as it stood before the entry at `before`, and then `last`.
    async fn send_snapshot(
        &mut self,
        view: View<'_>,
        turn: Progress<'_>,
        (before, last): (Position, Option<Message>),
        out: &mut SseBuffer,
    ) -> Result<(), ClientError> {
        if out.permit.is_none() && self.conversation.is_larger_than(LARGE_PAGE_BYTES).await? {
            out.permit = Some(LARGE_PAGES.acquire().await?);
        }
        let history = ChatHistory::read(view, &self.conversation, turn.first().position);
        let history = Box::pin(history).await?;
        let (earlier_bytes, mut messages) = (history.bytes(), history.messages);
        let earlier = turn
            .records
            .partition_point(|record| record.position < before);
        let so_far = Progress {
            records: &turn.records[..earlier],
            ..turn
        };
        messages.push(user_message(view, turn));
        let answer = view.write_turn(so_far, |view, turn| Ok(Message::of_answer(view, turn)));
        messages.extend(answer.await?);
        messages.extend(last);
        let is_reasoning = |message: &_| matches!(message, Message::Reasoning { .. });
        self.may_hold_reasoning = !messages.iter().any(is_reasoning);
        let bytes = earlier_bytes + so_far.weight() as u64;
        let mut page = std::mem::take(out);
        let writing = blocking_if_large(bytes, move || {
            page.json(&Event::MessagesSnapshot { messages });
            page
        });
        *out = writing.await.map_err(StoreError::failed)?;
        if out.len() < LARGE_PAGE_BYTES {
            out.permit = None;
        }
        Ok(())
    }

    async fn start_block(
        &mut self,
        view: View<'_>,
        turn: Progress<'_>,
        Block { reply, channel }: Block,
        out: &mut SseBuffer,
    ) -> Result<(), ClientError> {
        let reply_id = view.conversation().entry_id(reply).to_string();
        if channel == Channel::Text {
            let (message_id, role) = (&reply_id, "assistant");
            out.json(&Event::TextMessageStart { message_id, role });
            self.block = (reply, reply_id);
            return Ok(());
        }
        let id = reasoning_id(&reply_id);
        // Later in a reply, a snapshot would take back the text before this block.
        if self.may_hold_reasoning && self.block.0 != reply {
            let (id, content) = (id.clone(), String::new());
            let empty = Some(Message::Reasoning { id, content });
            self.send_snapshot(view, turn, (reply, empty), out).await?;
        }
        let (message_id, role) = (&id, "reasoning");
        out.json(&Event::ReasoningStart { message_id });
        out.json(&Event::ReasoningMessageStart { message_id, role });
        self.block = (reply, id);
        Ok(())
    }

    fn end(&mut self, view: View<'_>, turn: Progress<'_>, outcome: &Outcome, out: &mut SseBuffer) {
        if let Some(error) = view.failure(turn) {
            return self.fail(&error, out);
        }
        let outcome = match outcome {
            Outcome::Cancelled => self.run.names_version.then_some(RunOutcome::Cancelled),
            _ => Some(SUCCESS),
        };
        let usage = turn.usage().map(|usage| Usage {
            input_tokens: usage.prompt_tokens,
            output_tokens: usage.completion_tokens,
            total_tokens: usage.tokens(),
        });
        out.json(&self.run.finished(outcome, usage));
    }
}

impl ChatEncoder for Encoder {
    fn begin(&mut self, out: &mut SseBuffer) {
        out.json(&self.run.started());
    }

    async fn encode(
        &mut self,
        view: View<'_>,
        turn: Progress<'_>,
        event: ChatEvent<'_>,
        out: &mut SseBuffer,
    ) -> Result<(), ClientError> {
        let message_id = &*self.block.1;
        match event {
            ChatEvent::Ended(outcome) if self.mode == Mode::SnapshotOnly => {
                self.send_snapshot(view, turn, (Position::MAX, None), out)
                    .await?;
                self.end(view, turn, outcome, out);
            }
            _ if self.mode == Mode::SnapshotOnly => {}
            ChatEvent::Accepted if self.mode == Mode::Fresh => {}
            ChatEvent::Accepted | ChatEvent::Reset { .. } => {
                self.send_snapshot(view, turn, (Position::MAX, None), out)
                    .await?;
            }
            ChatEvent::BlockStart(block) => self.start_block(view, turn, block, out).await?,
            ChatEvent::Token(block, delta) => out.json(&match block.channel {
                Channel::Text => Event::TextMessageContent { message_id, delta },
                Channel::Reasoning => Event::ReasoningMessageContent { message_id, delta },
            }),
            ChatEvent::BlockEnd(block) if block.channel == Channel::Text => {
                out.json(&Event::TextMessageEnd { message_id });
            }
            ChatEvent::BlockEnd(_) => {
                out.json(&Event::ReasoningMessageEnd { message_id });
                out.json(&Event::ReasoningEnd { message_id });
            }
            ChatEvent::Call(call) => write_call(call, out),
            ChatEvent::AwaitsBackend(detail) => out.json(&Event::Custom(Custom::Approval(detail))),
            ChatEvent::Progress(report) => out.json(&Event::Custom(Custom::Progress(report))),
            // The client has a tool message under an id of its own. A later snapshot would replace
            // that by ours at the thread's end, where an edit cuts it off. So it is replaced now.
            ChatEvent::Outcome {
                question: Some(Question::ClientTool),
                was_answered_here: true,
                ..
            } => {
                self.send_snapshot(view, turn, (Position::MAX, None), out)
                    .await?;
            }
            ChatEvent::Outcome { call, outcome, .. } => out.json(&Event::ToolCallResult {
                message_id: &result_id(call),
                tool_call_id: &call.id,
                content: outcome.text(),
            }),
            ChatEvent::Ended(outcome) => {
                for (message_id, activity) in Activity::all_of(view, turn) {
                    out.json(&Event::ActivitySnapshot {
                        message_id,
                        activity,
                    });
                }
                self.end(view, turn, outcome, out);
            }
        }
        Ok(())
    }

    fn ask(&mut self, prompt: Prompt, out: &mut SseBuffer) {
        let id = &*prompt.call.id;
        if !prompt.is_call_shown {
            write_call(&prompt.call, out);
        }
        let outcome = match &prompt.approval {
            None => RunOutcome::Success {
                pending_tool_call_ids: self.run.names_version.then_some([id]),
            },
            Some(approval) => RunOutcome::Interrupt {
                interrupts: [Interrupt {
                    id,
                    reason: "tool_call",
                    message: &approval.description,
                    tool_call_id: id,
                    response_schema: json!({
                        "type": "object",
                        "properties": {"approved": {"type": "boolean"}},
                        "required": ["approved"],
                    }),
                    metadata: approval,
                }],
            },
        };
        out.json(&self.run.finished(Some(outcome), None));
    }

    fn fail(&mut self, error: &ClientError, out: &mut SseBuffer) {
        let (message, code) = (&error.message, error.code);
        out.json(&Event::RunError { message, code });
    }
}

fn write_call(call: &ShownCall, out: &mut SseBuffer) {
    let (tool_call_id, delta) = (&call.id, &call.arguments);
    out.json(&Event::ToolCallStart {
        tool_call_id,
        tool_call_name: &call.name,
        parent_message_id: &call.reply_id,
    });
    out.json(&Event::ToolCallArgs {
        tool_call_id,
        delta,
    });
    out.json(&Event::ToolCallEnd { tool_call_id });
}
