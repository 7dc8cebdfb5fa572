//! Writes one turn as one assistant message.

use super::chunk::{Chunk, Metadata, Output, answer_id, json_or_text};
use crate::conversations::OpenConversation;
use crate::domain::{Channel, Outcome, Position, Progress};
use crate::protocol::chat::call::{CallOutcome, ShownCall};
use crate::protocol::chat::stream::{ApprovalDetail, Block, ChatEncoder, ChatEvent, Prompt};
use crate::protocol::error::ClientError;
use crate::protocol::sse::SseBuffer;
use crate::protocol::view::View;

pub struct Encoder {
    message_id: String,
    metadata: Metadata,
    step: Step,
    /// The id of the open block.
    block_id: String,
    blocks: u32,
}

/// The client's last step.
#[derive(PartialEq)]
enum Step {
    /// This response has not begun one.
    None,
    Empty,
    /// It has parts of the reply of this id.
    Of(String),
}

impl Encoder {
    pub fn new(conversation: &OpenConversation, turn: Position) -> Self {
        let turn_id = conversation.id().entry_id(turn);
        Self {
            message_id: answer_id(conversation.id(), turn),
            metadata: Metadata::running(conversation.public_id(), turn_id),
            step: Step::None,
            block_id: String::new(),
            blocks: 0,
        }
    }

    fn enter_step(&mut self, reply_id: &str, out: &mut SseBuffer) {
        let step = Step::Of(reply_id.to_owned());
        if self.step != Step::Empty && self.step != step {
            self.begin_step(out);
        }
        self.step = step;
    }

    fn begin_step(&mut self, out: &mut SseBuffer) {
        self.finish_step(out);
        out.json(&Chunk::StartStep);
        self.step = Step::Empty;
    }

    fn finish_step(&mut self, out: &mut SseBuffer) {
        if std::mem::replace(&mut self.step, Step::None) != Step::None {
            out.json(&Chunk::FinishStep);
        }
    }

    fn end(&mut self, view: View<'_>, turn: Progress<'_>, outcome: &Outcome, out: &mut SseBuffer) {
        for output in Output::all_of(view, turn) {
            out.json(&Chunk::Output(output));
        }
        self.finish_step(out);
        let message_metadata = &Metadata::of(view, turn);
        if *outcome == Outcome::Completed {
            let finish_reason = match turn.stop_reason() {
                Some("length") => "length",
                Some(_) => "content-filter",
                None => "stop",
            };
            out.json(&Chunk::Finish {
                finish_reason,
                message_metadata,
            });
            return out.data(DONE);
        }
        out.json(&Chunk::MessageMetadata { message_metadata });
        if let Some(error) = &message_metadata.error {
            return self.fail(error, out);
        }
        out.json(&Chunk::Abort);
        out.data(DONE);
    }
}

const DONE: &str = "[DONE]";

impl ChatEncoder for Encoder {
    fn begin(&mut self, out: &mut SseBuffer) {
        out.json(&Chunk::Start {
            message_id: &self.message_id,
            message_metadata: &self.metadata,
        });
    }

    async fn encode(
        &mut self,
        view: View<'_>,
        turn: Progress<'_>,
        event: ChatEvent<'_>,
        out: &mut SseBuffer,
    ) -> Result<(), ClientError> {
        let id = &*self.block_id;
        match event {
            ChatEvent::Accepted => {}
            ChatEvent::BlockStart(Block { reply, channel }) => {
                self.enter_step(&view.conversation().entry_id(reply).to_string(), out);
                self.blocks += 1;
                self.block_id = format!("{reply}.{}", self.blocks);
                let id = &self.block_id;
                out.json(&match channel {
                    Channel::Text => Chunk::TextStart { id },
                    Channel::Reasoning => Chunk::ReasoningStart { id },
                });
            }
            ChatEvent::Token(block, delta) => out.json(&match block.channel {
                Channel::Text => Chunk::TextDelta { id, delta },
                Channel::Reasoning => Chunk::ReasoningDelta { id, delta },
            }),
            ChatEvent::BlockEnd(block) => out.json(&match block.channel {
                Channel::Text => Chunk::TextEnd { id },
                Channel::Reasoning => Chunk::ReasoningEnd { id },
            }),
            // An older client fails on this chunk. That beats doubled text, but not stale reasoning.
            ChatEvent::Reset { had_text: true } => {
                out.json(&Chunk::ResetStep);
                self.step = Step::Empty;
            }
            ChatEvent::Reset { had_text: false } => {}
            ChatEvent::Call(call) => {
                self.enter_step(&call.reply_id, out);
                out.json(&tool_input(call, true));
            }
            ChatEvent::AwaitsBackend(approval) => out.json(&approval_data(approval)),
            ChatEvent::Progress(data) => out.json(&Chunk::DataProgress {
                data,
                transient: true,
            }),
            ChatEvent::Outcome {
                call,
                outcome,
                question,
                was_answered_here,
            } => {
                let tool_call_id = &call.id;
                if matches!(outcome, CallOutcome::Denied(_)) && !was_answered_here {
                    out.json(&approval_request(call));
                }
                out.json(&match outcome {
                    CallOutcome::Output(text) => Chunk::ToolOutputAvailable {
                        tool_call_id,
                        output: json_or_text(text),
                    },
                    CallOutcome::Error(error_text) => Chunk::ToolOutputError {
                        tool_call_id,
                        error_text,
                    },
                    CallOutcome::Denied(_) => Chunk::ToolOutputDenied { tool_call_id },
                });
                // `sendAutomaticallyWhen` looks at the last step, and would send this answer for ever.
                if question.is_some() {
                    self.begin_step(out);
                }
            }
            ChatEvent::Ended(outcome) => self.end(view, turn, outcome, out),
        }
        Ok(())
    }

    fn ask(&mut self, prompt: Prompt, out: &mut SseBuffer) {
        let call = &prompt.call;
        if !prompt.is_call_shown {
            self.enter_step(&call.reply_id, out);
        }
        match &prompt.approval {
            Some(approval) => {
                out.json(&approval_data(approval));
                out.json(&approval_request(call));
            }
            None => out.json(&tool_input(call, false)),
        }
        self.finish_step(out);
        self.metadata.status = "waiting";
        out.json(&Chunk::Finish {
            finish_reason: "tool-calls",
            message_metadata: &self.metadata,
        });
        out.data(DONE);
    }

    fn fail(&mut self, error: &ClientError, out: &mut SseBuffer) {
        let error_text = &error.message;
        out.json(&Chunk::Error { error_text });
        out.data(DONE);
    }
}

fn tool_input(call: &ShownCall, provider_executed: bool) -> Chunk<'_> {
    Chunk::ToolInputAvailable {
        tool_call_id: &call.id,
        tool_name: &call.name,
        input: json_or_text(&call.arguments),
        provider_executed,
    }
}

fn approval_request(call: &ShownCall) -> Chunk<'_> {
    Chunk::ToolApprovalRequest {
        approval_id: &call.id,
        tool_call_id: &call.id,
    }
}

fn approval_data(data: &ApprovalDetail) -> Chunk<'_> {
    let id = &data.tool_call_id;
    Chunk::DataApproval { id, data }
}
