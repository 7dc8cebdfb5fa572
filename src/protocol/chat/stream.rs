//! Puts a turn's events in the order that chat clients need.
//!
//! Tokens come in blocks that are opened and closed. Every call comes before its outcome, and has one
//! by the end. A question is put only while it is open, so a replay makes no client run a tool twice.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::Serialize;

use super::call::{CallOutcome, ShownCall};
use crate::conversations::ConversationError;
use crate::domain::{Channel, Entry, Outcome, Position, Progress, Question};
use crate::journal::{TurnEvent, Update, entry_index};
use crate::protocol::encoder::action_description;
use crate::protocol::error::ClientError;
use crate::protocol::sse::{SseBuffer, SseEncoder};
use crate::protocol::view::View;

/// A run of tokens of one channel.
#[derive(Clone, Copy, PartialEq)]
pub struct Block {
    /// Where its reply stands, or will stand.
    pub reply: Position,
    pub channel: Channel,
}

pub enum ChatEvent<'a> {
    Accepted,
    BlockStart(Block),
    Token(Block, &'a str),
    BlockEnd(Block),
    /// The tokens of the last reply are void.
    Reset {
        had_text: bool,
    },
    Call(&'a ShownCall),
    /// Only the app's backend can approve the call, so the response goes on.
    AwaitsBackend(&'a ApprovalDetail),
    Progress(CallReport<'a>),
    Outcome {
        call: &'a ShownCall,
        outcome: CallOutcome<'a>,
        question: Option<&'a Question>,
        /// The request that this response belongs to has answered the question.
        was_answered_here: bool,
    },
    Ended(&'a Outcome),
}

/// A question for the client.
pub struct Prompt {
    pub call: ShownCall,
    /// `None` when the client is to run the call.
    pub approval: Option<ApprovalDetail>,
    /// The call has gone out as [`ChatEvent::Call`].
    pub is_call_shown: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalDetail {
    pub tool_call_id: String,
    pub description: String,
    /// `user` or `backend`.
    pub approver: &'static str,
    /// Epoch milliseconds.
    pub expires_at: i64,
}

/// What a running call says of its progress.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallReport<'a> {
    tool_call_id: &'a str,
    message: &'a str,
}

/// Writes a response in one dialect.
pub trait ChatEncoder: Send + 'static {
    fn begin(&mut self, out: &mut SseBuffer);

    fn encode(
        &mut self,
        view: View<'_>,
        turn: Progress<'_>,
        event: ChatEvent<'_>,
        out: &mut SseBuffer,
    ) -> impl Future<Output = Result<(), ClientError>> + Send;

    /// Ends the response.
    fn ask(&mut self, prompt: Prompt, out: &mut SseBuffer);

    /// Ends the response.
    fn fail(&mut self, error: &ClientError, out: &mut SseBuffer);
}

pub struct ChatStream<E> {
    encoder: E,
    block: Option<Block>,
    /// The last reply that had tokens, and whether any of them was text.
    streamed: Option<(Position, bool)>,
    /// The id of the last call that the client was shown. Calls come one by one.
    shown_call: Option<String>,
    answered_call: Option<String>,
    prompt: Option<Prompt>,
}

impl<E: ChatEncoder> ChatStream<E> {
    /// `answered_call` is for a response that goes on after the question about that call.
    pub fn new(encoder: E, answered_call: Option<String>) -> Self {
        Self {
            encoder,
            block: None,
            streamed: None,
            shown_call: answered_call.clone(),
            answered_call,
            prompt: None,
        }
    }

    async fn take_token(&mut self, at: &mut At<'_>, block: Block, token: &str) -> Written {
        if self.block != Some(block) {
            self.end_block(at).await?;
            self.block = Some(block);
            self.write(at, ChatEvent::BlockStart(block)).await?;
        }
        // A model is asked again in silence while it has said no more than blanks.
        let is_text = block.channel == Channel::Text && !token.trim().is_empty();
        let has_text = is_text || self.streamed == Some((block.reply, true));
        self.streamed = Some((block.reply, has_text));
        self.write(at, ChatEvent::Token(block, token)).await
    }

    async fn take_event(&mut self, at: &mut At<'_>, event: TurnEvent<'_>) -> Written {
        self.end_block(at).await?;
        match event {
            TurnEvent::Accepted => self.write(at, ChatEvent::Accepted).await,
            TurnEvent::Reset => match self.streamed.take() {
                Some((reply, had_text)) if is_void(at.turn, reply) => {
                    self.write(at, ChatEvent::Reset { had_text }).await
                }
                _ => Ok(()),
            },
            TurnEvent::Asked {
                call,
                question,
                expires_at,
            } => {
                let Some(shown) = at.shown(&call.id) else {
                    return Ok(());
                };
                let approval = match question {
                    Question::Deferred | Question::Interaction(_) => return Ok(()),
                    Question::ClientTool => None,
                    Question::Approval(approval) => {
                        self.show(at, &shown).await?;
                        let detail = ApprovalDetail {
                            tool_call_id: shown.id.clone(),
                            description: action_description(call, approval),
                            approver: approval.approver(),
                            expires_at,
                        };
                        if approval.by_backend {
                            return self.write(at, ChatEvent::AwaitsBackend(&detail)).await;
                        }
                        Some(detail)
                    }
                };
                self.prompt = Some(Prompt {
                    is_call_shown: self.shown_call.as_ref() == Some(&shown.id),
                    call: shown,
                    approval,
                });
                Ok(())
            }
            TurnEvent::Answered(..) => {
                self.prompt = None;
                Ok(())
            }
            TurnEvent::Call(call) => match at.shown(&call.id) {
                Some(shown) if self.prompt.is_none() => self.show(at, &shown).await,
                _ => Ok(()),
            },
            TurnEvent::Progress(call, message) => {
                let turn = at.turn.first().position;
                let tool_call_id = &at.view.conversation().part_id(turn, &call.id);
                let report = CallReport {
                    tool_call_id,
                    message,
                };
                self.write(at, ChatEvent::Progress(report)).await
            }
            TurnEvent::Result(call, _) => self.settle(at, &call.id).await,
            TurnEvent::Ended(outcome) => {
                let calls = at.turn.calls();
                let unsettled = calls.iter().skip_while(|call| call.result.is_some());
                let begun: Vec<_> = unsettled.filter(|call| call.has_begun()).collect();
                for progress in begun {
                    self.settle(at, &progress.call.id).await?;
                }
                self.prompt = None;
                self.write(at, ChatEvent::Ended(outcome)).await
            }
        }
    }

    async fn show(&mut self, at: &mut At<'_>, call: &ShownCall) -> Written {
        match self.shown_call.replace(call.id.clone()) {
            Some(shown) if shown == call.id => Ok(()),
            _ => self.write(at, ChatEvent::Call(call)).await,
        }
    }

    /// Gives a call of the latest reply its outcome.
    async fn settle(&mut self, at: &mut At<'_>, model_id: &str) -> Written {
        let mut calls = at.turn.calls().into_iter();
        let progress = calls.find(|progress| progress.call.id == model_id);
        let Some((progress, call)) = progress.zip(at.shown(model_id)) else {
            return Ok(());
        };
        self.show(at, &call).await?;
        self.shown_call = None;
        let event = ChatEvent::Outcome {
            call: &call,
            outcome: CallOutcome::of(&progress),
            question: progress.pause.map(|(_, question)| question),
            was_answered_here: self.answered_call.take().as_ref() == Some(&call.id),
        };
        self.write(at, event).await
    }

    async fn end_block(&mut self, at: &mut At<'_>) -> Written {
        match self.block.take() {
            Some(block) => self.write(at, ChatEvent::BlockEnd(block)).await,
            None => Ok(()),
        }
    }

    async fn write(&mut self, at: &mut At<'_>, event: ChatEvent<'_>) -> Written {
        self.encoder.encode(at.view, at.turn, event, at.out).await
    }
}

type Written = Result<(), ClientError>;

/// Where in which turn an update stands, and where it is written.
struct At<'a> {
    view: View<'a>,
    turn: Progress<'a>,
    out: &'a mut SseBuffer,
}

impl At<'_> {
    /// A call of the latest reply.
    fn shown(&self, model_id: &str) -> Option<ShownCall> {
        let (reply, _, calls) = self.turn.steps().next_back()?;
        let progress = calls.iter().find(|progress| progress.call.id == model_id)?;
        let conversation = self.view.conversation();
        Some(ShownCall::new(
            conversation,
            reply.turn,
            reply.position,
            progress,
        ))
    }
}

/// Whether the tokens that were streamed for this position are no part of the answer.
fn is_void(turn: Progress, reply: Position) -> bool {
    let record = turn.records.get((reply - turn.first().position) as usize);
    !matches!(record.map(|record| &record.entry), Some(Entry::Reply(saved)) if saved.rejection.is_none())
}

impl<E: ChatEncoder> SseEncoder for ChatStream<E> {
    fn begin(&mut self, out: &mut SseBuffer) {
        self.encoder.begin(out);
    }

    async fn encode(
        &mut self,
        view: View<'_>,
        update: Update<'_>,
        out: &mut SseBuffer,
    ) -> ControlFlow<()> {
        let written = match update {
            Update::Stalled(_) => Ok(()),
            Update::Deleted(_) => Err(ConversationError::NoConversation.into()),
            Update::Tokens(tokens) => {
                let Some(turn) = Progress::of_last(tokens.records) else {
                    return ControlFlow::Continue(());
                };
                let block = Block {
                    reply: tokens.turn + entry_index(tokens.seq),
                    channel: tokens.channel,
                };
                let at = &mut At { view, turn, out };
                self.take_token(at, block, &tokens.text).await
            }
            Update::Event { turn, event, .. } => {
                Box::pin(self.take_event(&mut At { view, turn, out }, event)).await
            }
        };
        let Err(error) = written else {
            return ControlFlow::Continue(());
        };
        self.encoder.fail(&error.for_reader(None), out);
        ControlFlow::Break(())
    }

    fn caught_up(&mut self, out: &mut SseBuffer) -> ControlFlow<()> {
        let Some(prompt) = self.prompt.take() else {
            return ControlFlow::Continue(());
        };
        self.encoder.ask(prompt, out);
        ControlFlow::Break(())
    }

    fn interrupt(&mut self, error: &ClientError, out: &mut SseBuffer) {
        self.encoder.fail(error, out);
    }
}
