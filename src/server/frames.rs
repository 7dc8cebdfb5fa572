//! The frame for each thing that happens in a turn.

use super::views::{View, resolution, result_preview};
use crate::domain::{Channel, Outcome, Progress, Question, Stop, ToolCall, shorten};
use crate::protocol::{
    Addressed, Approval, Chunk, ChunkState, Empty, Event, Finished, Frame, InteractionPrompt,
    Nested, PauseDetail, Place, ReplyData, Response, Status, Token, TokenData, ToolActivity,
    TurnResult,
};
use crate::turn::Happening;

/// A model may write a whole file as an argument, and a plain client takes only 1 MiB a frame.
const ARGUMENT_CHARS: usize = 100_000;

/// One event of a turn, on its way to one client.
#[derive(Clone, Copy)]
pub(super) struct Telling<'a> {
    pub view: View<'a>,
    pub turn: Progress<'a>,
    pub request_id: &'a str,
    pub seq: u64,
}

impl<'a> Telling<'a> {
    /// `None` for an event that this client's protocol does not have.
    pub async fn frame(self, happening: &Happening<'_>) -> Option<String> {
        match (happening, self.turn.directive()) {
            (Happening::Ended(Outcome::Completed), Some(directive))
                if !self.view.detailed && !directive.files.is_empty() =>
            {
                let with_links = self.encode(self.finished(Vec::new()));
                let limit = self.view.workspace.shared.limits.max_inline_frame;
                let room = limit.saturating_sub(with_links.len() as u64);
                let inline = Box::pin(self.view.inline(&directive.files, room)).await;
                Some(self.encode(self.finished(inline)))
            }
            _ => self.plain_frame(happening),
        }
    }

    fn plain_frame(self, happening: &Happening<'_>) -> Option<String> {
        let (detailed, request_id) = (self.view.detailed, self.request_id);
        let call_id = |call: &'_ ToolCall| detailed.then(|| call.id.clone());
        Some(match happening {
            Happening::Accepted => self.encode(Event::ImmediateResponse {
                status: 202,
                message: "Accepted",
                data: ReplyData::Accepted {
                    skipped: &self.turn.user.skipped,
                    message: detailed.then(|| Box::new(self.view.message(self.turn))),
                },
            }),
            Happening::Token(channel, token) => {
                let token = Token {
                    token,
                    data: TokenData { request_id, token },
                };
                self.encode(match channel {
                    Channel::Text => Event::StreamToken(token),
                    Channel::Reasoning => Event::StreamReasoning(token),
                })
            }
            Happening::Reset | Happening::Answered(..) if !detailed => return None,
            Happening::Reset => self.encode(Event::StreamReset {
                data: self.addressed(Empty {}),
            }),
            Happening::Asked {
                call,
                question,
                expires_at,
            } => self.prompt(call, question, *expires_at),
            Happening::Answered(call, answer) => self.encode(Event::PauseResolved {
                data: self.addressed(resolution(call, answer, self.turn.last().at)),
            }),
            Happening::Call(call) => self.chunk(
                call,
                ToolActivity::ToolCall {
                    name: &call.name,
                    arguments: &shorten(
                        &call.arguments,
                        if detailed { usize::MAX } else { ARGUMENT_CHARS },
                        "",
                    ),
                    call_id: call_id(call).as_deref(),
                },
            ),
            Happening::Result(call, result) => self.chunk(
                call,
                ToolActivity::ToolResult {
                    name: &call.name,
                    is_error: result.is_error,
                    result: result_preview(result),
                    call_id: call_id(call).as_deref(),
                },
            ),
            Happening::Ended(Outcome::Completed) => self.encode(self.finished(Vec::new())),
            Happening::Ended(Outcome::Cancelled) => self.encode(Event::Cancelled {
                status: 499,
                data: self.addressed(Status { status: 499 }),
            }),
            Happening::Ended(Outcome::Failed(_)) => self.encode(Event::error(
                Some(request_id),
                &self.view.failure(self.turn)?,
            )),
        })
    }

    fn prompt(self, call: &ToolCall, question: &Question, expires_at: i64) -> String {
        let detail = self.view.detailed.then_some(PauseDetail {
            call_id: &call.id,
            arguments: &call.arguments,
            expires_at,
        });
        self.encode(match question {
            Question::Approval => {
                let arguments = shorten(&call.arguments, ARGUMENT_CHARS, "… (and more)");
                let action_description = format!("Run {} with {arguments}", call.name);
                let data = Approval {
                    tool_id: &call.name,
                    action_description,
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
        })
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
        let stop_reason = match self.turn.replies().next_back().map(|reply| reply.stop) {
            Some(Stop::Length) => Some("length"),
            Some(Stop::Refused) => Some("refused"),
            _ => None,
        };
        let data = TurnResult {
            message_id: self.view.conversation().entry_id(self.turn.last().position),
            response: Response {
                response_parts: self.turn.texts(),
                stop_reason,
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
        let conversation = self.view.conversation();
        let place = self.view.detailed.then(|| Place {
            conversation_id: conversation.0,
            turn_id: conversation.entry_id(self.turn.first().position),
            seq: self.seq,
        });
        Frame {
            place,
            ..Frame::new(Some(self.request_id), event)
        }
        .encode()
    }
}
