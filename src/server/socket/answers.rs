//! The actions that answer a paused turn.

use super::state::Socket;
use crate::conversations::{AnswerError, Answered, ConversationError, OpenSession, Submission};
use crate::domain::{Decision, Question};
use crate::protocol::{
    Addressed, ClientError, Code, Confirm, Empty, Event, InteractionErrors, Nested, OtpInvalid,
    ReplyData, SubmitInteraction, SubmitToolResult, VerifyOtp,
};

impl Socket {
    pub(super) async fn confirm(
        &mut self,
        id: Option<&str>,
        request: Confirm,
    ) -> Result<(), ClientError> {
        let nothing = || {
            ClientError::new(
                Code::NoPendingConfirmation,
                "No call is waiting for this approval.",
            )
        };
        let open = self
            .open_to_answer(&request.session_id)
            .await?
            .ok_or_else(nothing)?;
        let (session_id, approved) = (open.session.id, request.approved);
        let call_id = request.call_id.as_deref();
        match self
            .answer(&open, Submission::Approval { approved, call_id })
            .await
        {
            Ok(_) => self.reply(
                id,
                Event::ok(ReplyData::Confirmed {
                    session_id,
                    approved,
                }),
            ),
            Err(
                ref error @ AnswerError::NotShown {
                    turn,
                    position,
                    ref request_id,
                },
            ) => {
                self.subscriptions
                    .follow(&open.conversation, turn, position);
                // Under the turn's own id the question is the reply, and an error would end the turn.
                if id != Some(request_id) {
                    return Err(ClientError::new(Code::NoPendingConfirmation, error));
                }
            }
            Err(error @ AnswerError::BackendDecides) => {
                return Err(ClientError::new(Code::NoPendingConfirmation, error));
            }
            Err(AnswerError::Store(error)) => return Err(error.into()),
            Err(_) => return Err(nothing()),
        }
        Ok(())
    }

    pub(super) async fn submit(
        &mut self,
        id: Option<&str>,
        request: SubmitInteraction,
    ) -> Result<(), ClientError> {
        let request_id = required(id)?;
        let nothing = || {
            ClientError::new(
                Code::NoPendingInteraction,
                "No form is waiting for an answer.",
            )
        };
        let open = self
            .open_to_answer(&request.session_id)
            .await?
            .ok_or_else(nothing)?;
        let (conversation, session_id) = (open.conversation.id(), open.session.id);
        let submission = Submission::Form {
            interaction_id: request.interaction_id.as_deref(),
            kind: request.kind.as_deref(),
            values: request.values.as_ref(),
            declined: request.declined == Some(true),
        };
        match self.answer(&open, submission).await {
            Ok(Answered {
                position,
                question,
                decision,
                ..
            }) => {
                let interaction_id = conversation.entry_id(position);
                let data = match (&question, &decision) {
                    (Question::Interaction(form), Decision::Submitted(values)) => {
                        ReplyData::Submitted {
                            session_id,
                            interaction_id,
                            kind: form.kind,
                            values,
                        }
                    }
                    _ => ReplyData::Declined {
                        session_id,
                        interaction_id,
                        declined: true,
                    },
                };
                self.reply(id, Event::ok(data));
            }
            Err(AnswerError::InvalidValues {
                position,
                kind,
                errors,
            }) => {
                let data = InteractionErrors {
                    interaction_id: conversation.entry_id(position),
                    kind,
                    errors,
                    message: "Some fields need attention.",
                };
                let data = Addressed {
                    request_id,
                    rest: Nested { data },
                };
                self.reply(id, Event::InteractionInvalid { data });
            }
            Err(error @ AnswerError::OtherForm) => {
                return Err(ClientError::new(Code::InteractionMismatch, error));
            }
            Err(error @ AnswerError::NoValues) => return Err(ClientError::invalid(error)),
            Err(AnswerError::Store(error)) => return Err(error.into()),
            Err(_) => return Err(nothing()),
        }
        Ok(())
    }

    pub(super) async fn submit_tool_result(
        &mut self,
        id: Option<&str>,
        request: SubmitToolResult,
    ) -> Result<(), ClientError> {
        let nothing =
            || ClientError::new(Code::NoPendingCall, "No call is waiting for this result.");
        let open = self
            .open_to_answer(&request.session_id)
            .await?
            .ok_or_else(nothing)?;
        let submission = Submission::ToolResult {
            call_id: &request.call_id,
            result: &request.result,
            is_error: request.is_error == Some(true),
        };
        match self.answer(&open, submission).await {
            Ok(_) => self.reply(id, Event::ok(ReplyData::Done(Empty {}))),
            Err(AnswerError::Store(error)) => return Err(error.into()),
            Err(_) => return Err(nothing()),
        }
        Ok(())
    }

    pub(super) async fn verify_otp(
        &mut self,
        id: Option<&str>,
        request: VerifyOtp,
    ) -> Result<(), ClientError> {
        let request_id = required(id)?;
        if request.code.trim().is_empty() {
            return Err(ClientError::invalid("`code` is blank."));
        }
        self.reopen_session(&request.session_id).await?;
        let data = OtpInvalid {
            error: "NOT_FOUND",
            attempts_remaining: 0,
            message: "This server sends no one-time codes.",
        };
        let data = Addressed {
            request_id,
            rest: Nested { data },
        };
        self.reply(id, Event::OtpInvalid { data });
        Ok(())
    }

    /// `None` for a session that is unknown or forbidden, which has nothing waiting.
    async fn open_to_answer(
        &mut self,
        session_id: &str,
    ) -> Result<Option<OpenSession>, ClientError> {
        let open = match self.open_session(session_id).await {
            Err(ConversationError::NoSession) => return Ok(None),
            open => open?,
        };
        if self
            .subscriptions
            .cursors(open.conversation.id())
            .next()
            .is_none()
        {
            self.subscriptions.check_room()?;
        }
        Ok(Some(open))
    }

    /// Whoever answers sees the rest of the turn, also on a socket that did not start it.
    async fn answer(
        &mut self,
        open: &OpenSession,
        submission: Submission<'_>,
    ) -> Result<Answered, AnswerError> {
        let conversation = &open.conversation;
        let cursors: Vec<_> = self.subscriptions.cursors(conversation.id()).collect();
        let answered = conversation.answer(submission, &cursors).await?;
        self.subscriptions
            .follow(conversation, answered.turn, answered.position + 1);
        Ok(answered)
    }
}

fn required(request_id: Option<&str>) -> Result<&str, ClientError> {
    request_id.ok_or_else(|| ClientError::invalid("missing field `requestId`"))
}
