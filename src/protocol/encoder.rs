//! Writes what a cursor reads as the frames of one client's dialect.

use super::dialect::Dialect;
use super::error::{ClientError, Code};
use super::event::{Event, Frame, Place};
use super::payload::{
    Addressed, Approval, Chunk, ChunkState, ClientToolCall, ConversationRef, Empty, Finished,
    InteractionPrompt, Nested, PauseDetail, Response, Status, Token, TokenData, ToolActivity,
    ToolProgress, TurnResult,
};
use super::reply::ReplyData;
use super::view::{View, resolution};
use crate::conversations::ConversationError;
use crate::domain::{Channel, Outcome, Position, Progress, Question, ToolCall, shorten};
use crate::journal::{Tokens, TurnEvent, Update};

const STALLED: &str =
    "The server's storage is failing. The turn is kept, and goes on when the storage is back.";
/// A model may write a whole file as an argument, and a plain client takes only 1 MiB a frame.
const ARGUMENT_CHARS: usize = 100_000;

/// Encodes the updates of one cursor.
#[derive(Default)]
pub struct FrameEncoder {
    /// Answers a repeated `send_message` under its own id, not the first one's.
    request_id: Option<String>,
    /// The turn of which only prompts and the end are wanted.
    quiet_turn: Option<Position>,
    /// Tokens have gone out since the last other event.
    mid_step: bool,
    ended: bool,
}

impl FrameEncoder {
    pub fn with_request_id(request_id: Option<String>) -> Self {
        Self {
            request_id,
            ..Self::default()
        }
    }

    pub fn request_id(&self) -> Option<&str> {
        self.request_id.as_deref()
    }

    /// Leaves out the tokens and tool activity of this turn.
    pub fn set_quiet_turn(&mut self, turn: Option<Position>) {
        self.quiet_turn = turn;
    }

    /// Whether the client has been sent a frame that it takes for the end of its turn, although
    /// the turn has not ended.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// `None` for an update that this client is not sent.
    pub async fn encode(&mut self, view: View<'_>, update: Update<'_>) -> Option<String> {
        let (turn, error) = match update {
            Update::Tokens(tokens) => return self.encode_tokens(view, &tokens),
            Update::Event { turn, seq, event } => {
                if !self.wants(view.dialect, turn.first().position, &event) {
                    return None;
                }
                let request_id = self.request_id().unwrap_or(&turn.user.request_id);
                let frame = EventFrame {
                    view,
                    turn,
                    request_id,
                    seq,
                };
                return frame.with_inline_files(&event).await;
            }
            Update::Deleted(_) if view.dialect == Dialect::V1 => {
                let data = ConversationRef {
                    conversation_id: view.public_id,
                };
                return Some(Frame::new(None, Event::ConversationDeleted { data }).encode());
            }
            Update::Deleted(turn) => (turn, ConversationError::NoConversation.into()),
            Update::Stalled(turn) => (Some(turn), ClientError::new(Code::StorageError, STALLED)),
        };
        self.ended = view.dialect == Dialect::Plain;
        let request_id = self
            .request_id()
            .or(turn.map(|turn| &*turn.user.request_id));
        Some(Frame::new(request_id, Event::error(request_id, &error)).encode())
    }

    fn encode_tokens(&mut self, view: View<'_>, tokens: &Tokens) -> Option<String> {
        self.mid_step = true;
        if self.quiet_turn == Some(tokens.turn) {
            return None;
        }
        let (request_id, token) = (self.request_id().unwrap_or(tokens.request_id), &tokens.text);
        let data = TokenData { request_id, token };
        let event = match tokens.channel {
            Channel::Text => Event::StreamToken(Token { token, data }),
            Channel::Reasoning => Event::StreamReasoning(Token { token, data }),
        };
        Some(turn_frame(view, tokens.turn, tokens.seq, request_id, event))
    }

    fn wants(&mut self, dialect: Dialect, turn: Position, event: &TurnEvent) -> bool {
        // A plain client cannot take tokens back, so it gets the right text at the end.
        if self.mid_step && matches!(event, TurnEvent::Reset) && dialect == Dialect::Plain {
            self.quiet_turn = Some(turn);
        }
        self.mid_step = false;
        let is_progress = matches!(
            event,
            TurnEvent::Call(_) | TurnEvent::Progress(..) | TurnEvent::Result(..)
        );
        !is_progress || self.quiet_turn != Some(turn)
    }
}

/// One event of a turn, on its way to one client.
#[derive(Clone, Copy)]
struct EventFrame<'a> {
    view: View<'a>,
    turn: Progress<'a>,
    request_id: &'a str,
    seq: u64,
}

impl<'a> EventFrame<'a> {
    /// A plain client gets the directive's files as `data:` URLs while they fit.
    async fn with_inline_files(self, event: &TurnEvent<'_>) -> Option<String> {
        if let (TurnEvent::Ended(Outcome::Completed), Dialect::Plain) = (event, self.view.dialect)
            && let Some(directive) = self.turn.directive().filter(|d| !d.files.is_empty())
        {
            let with_links = self.encode(self.finished(Vec::new()));
            let limit = self.view.workspace.shared.limits.max_inline_frame;
            let room = limit.saturating_sub(with_links.len() as u64);
            let inline = Box::pin(self.view.inline(&directive.files, room)).await;
            return Some(self.encode(self.finished(inline)));
        }
        self.with_links(event)
    }

    fn with_links(self, event: &TurnEvent<'_>) -> Option<String> {
        let (dialect, request_id) = (self.view.dialect, self.request_id);
        Some(match event {
            TurnEvent::Accepted => self.encode(Event::accepted(ReplyData::Accepted {
                skipped: &self.turn.user.skipped,
                message: dialect.v1_only(|| Box::new(self.view.message(self.turn))),
            })),
            TurnEvent::Reset => self.encode(dialect.v1_only(|| Event::StreamReset {
                data: self.addressed(Empty {}),
            })?),
            TurnEvent::Asked {
                call,
                question,
                expires_at,
            } => self.prompt(call, question, *expires_at)?,
            // No client was asked, so none needs to hear the answer.
            TurnEvent::Answered(_, answer) if self.turn.calls().get(answer.call)?.is_deferred => {
                return None;
            }
            TurnEvent::Answered(call, answer) => {
                self.encode(dialect.v1_only(|| Event::PauseResolved {
                    data: self.addressed(resolution(call, answer, self.turn.last().at)),
                })?)
            }
            TurnEvent::Progress(call, message) => {
                self.encode(dialect.v1_only(|| Event::ToolProgress {
                    data: self.addressed(ToolProgress {
                        call_id: &call.id,
                        message,
                    }),
                })?)
            }
            TurnEvent::Call(call) => {
                let max_chars = dialect.v1_only(|| usize::MAX).unwrap_or(ARGUMENT_CHARS);
                self.chunk(
                    call,
                    ToolActivity::ToolCall {
                        name: &call.name,
                        title: dialect.v1_only(|| call.title.as_deref()).flatten(),
                        arguments: &shorten(&call.arguments, max_chars, ""),
                        call_id: dialect.v1_only(|| &*call.id),
                    },
                )
            }
            TurnEvent::Result(call, result) => self.chunk(
                call,
                ToolActivity::ToolResult {
                    name: &call.name,
                    is_error: result.is_error,
                    result: result.preview(),
                    status: dialect.v1_only(|| result.status()),
                    call_id: dialect.v1_only(|| &*call.id),
                },
            ),
            TurnEvent::Ended(Outcome::Completed) => self.encode(self.finished(Vec::new())),
            TurnEvent::Ended(Outcome::Cancelled) => self.encode(Event::Cancelled {
                status: 499,
                data: self.addressed(Status { status: 499 }),
            }),
            TurnEvent::Ended(Outcome::Failed(_)) => self.encode(Event::error(
                Some(request_id),
                &self.view.failure(self.turn)?,
            )),
        })
    }

    fn prompt(self, call: &ToolCall, question: &Question, expires_at: i64) -> Option<String> {
        let (dialect, call_id, arguments) = (self.view.dialect, &call.id, &call.arguments);
        let whole_detail = || PauseDetail {
            call_id,
            arguments,
            expires_at,
        };
        let detail = dialect.v1_only(whole_detail);
        let event = match question {
            Question::Deferred => return None,
            // A plain client would ask its user, who cannot decide.
            Question::Approval(approval) if approval.by_backend && dialect == Dialect::Plain => {
                return None;
            }
            Question::ClientTool => Event::ClientToolCall {
                data: self.addressed(ClientToolCall {
                    name: &call.name,
                    detail: whole_detail(),
                }),
            },
            Question::Approval(approval) => {
                let data = Approval {
                    tool_id: &call.name,
                    action_description: action_description(call, approval),
                    approver: approval.by_backend.then_some("backend"),
                    detail,
                };
                Event::WriteConfirmationRequired {
                    data: self.addressed(Nested { data }),
                }
            }
            Question::Interaction(form) => {
                let data = InteractionPrompt {
                    interaction_id: self.view.conversation().entry_id(self.turn.last().position),
                    kind: form.kind,
                    spec: &form.spec,
                    reason: &form.reason,
                    detail,
                };
                Event::InteractionRequired {
                    data: self.addressed(Nested { data }),
                }
            }
        };
        Some(self.encode(event))
    }

    fn chunk(self, call: &ToolCall, raw_response: ToolActivity) -> String {
        let node = &call.name;
        let data = self.addressed(Chunk {
            node,
            state: ChunkState { raw_response },
        });
        self.encode(Event::StreamChunk { node, data })
    }

    fn finished(self, inline: Vec<Option<String>>) -> Event<'a> {
        let data = TurnResult {
            message_id: self.view.conversation().entry_id(self.turn.last().position),
            response: Response {
                response_parts: self.turn.texts(),
                stop_reason: self.turn.stop_reason(),
            },
            needs_escalation: false,
            extras: self.view.extras(self.turn, inline),
        };
        Event::EventualResponse {
            status: 200,
            data: self.addressed(Finished { status: 200, data }),
        }
    }

    fn addressed<T>(self, rest: T) -> Addressed<'a, T> {
        Addressed {
            request_id: self.request_id,
            rest,
        }
    }

    fn encode(self, event: Event) -> String {
        let turn = self.turn.first().position;
        turn_frame(self.view, turn, self.seq, self.request_id, event)
    }
}

fn turn_frame(view: View, turn: Position, seq: u64, request_id: &str, event: Event) -> String {
    let place = view.dialect.v1_only(|| Place {
        conversation_id: view.public_id,
        turn_id: view.conversation().entry_id(turn),
        seq,
    });
    Frame {
        place,
        ..Frame::new(Some(request_id), event)
    }
    .encode()
}

pub(super) fn action_description(call: &ToolCall, approval: &crate::domain::Approval) -> String {
    approval.description.clone().unwrap_or_else(|| {
        let arguments = shorten(&call.arguments, ARGUMENT_CHARS, "… (and more)");
        format!("Run {} with {arguments}", call.name)
    })
}
