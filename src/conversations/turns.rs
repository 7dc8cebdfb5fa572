//! Starting and answering a turn in one call, for a client that holds no session.

use serde_json::Value;

use super::answer::{AnswerError, Submission};
use super::api::Conversations;
use super::error::ConversationError;
use super::lookup::{ClientKey, NewConversation, OpenTurn};
use crate::domain::{Caller, Decision, InteractionKind, Position, Progress, Question};
use crate::fairness::Permit;
use crate::intake::MessageInput;
use crate::store::ResultText;
use crate::tools::interactions;

pub struct NewTurn<'a> {
    /// Without it, the turn gets a conversation of its own.
    pub conversation_id: Option<&'a str>,
    pub conversation: NewConversation<'a>,
    /// The forms that the client can show.
    pub supports: Vec<String>,
    pub message: MessageInput,
}

/// An answer to the question about one call.
pub enum CallAnswer {
    /// `false` also declines a form.
    Approved(bool),
    DeniedBecause(String),
    Values(Value),
    Result {
        result: String,
        is_error: bool,
    },
}

impl Conversations {
    /// Also says whether the idempotency key was known, so that the turn is an earlier one.
    /// `memory` is held until the attachments are stored, even if the caller stops waiting.
    pub async fn start_turn(
        &self,
        caller: &Caller,
        new: NewTurn<'_>,
        memory: Option<Permit>,
    ) -> Result<(OpenTurn, bool), ConversationError> {
        let key = new.message.idempotency_key.clone();
        let message = self.check_message(new.message).await?;
        let conversation = match (new.conversation_id, &key) {
            (Some(id), _) => self.resume(caller, id, new.conversation.agent_id).await?,
            (None, None) => self.create(caller, new.conversation).await?,
            (None, Some(name)) => {
                let key = ClientKey {
                    field: "idempotencyKey",
                    namespace: "turn",
                    name,
                };
                self.find_or_create(caller, key, new.conversation).await?
            }
        };
        let supports = InteractionKind::known_among(&new.supports);
        let started = conversation.send_holding(message, supports, memory).await?;
        let turn = started.turn;
        Ok((OpenTurn { conversation, turn }, started.joined))
    }
}

impl OpenTurn {
    /// Gives the position of the question. The same answer again succeeds, and changes nothing.
    pub async fn answer(
        &self,
        call_id: &str,
        answer: &CallAnswer,
    ) -> Result<Position, AnswerError> {
        let asked = self.question_for(call_id, answer).await?;
        if asked.decision.is_none() {
            let interaction_id = self.conversation.id().entry_id(asked.position).to_string();
            let submission = answer.submission(call_id, &interaction_id, &asked.question);
            match self.conversation.answer(submission, &[]).await {
                // Its twin may have been first.
                Err(AnswerError::NothingWaiting) => {}
                answered => return answered.map(|answered| answered.position),
            }
        }
        match self.question_for(call_id, answer).await?.decision {
            Some(decision) if answer.led_to(&decision, &asked.question) => Ok(asked.position),
            _ => Err(AnswerError::NothingWaiting),
        }
    }

    /// A client's tool that is to run again has two questions: first an approval, then its result.
    pub(super) async fn question_for(
        &self,
        call_id: &str,
        answer: &CallAnswer,
    ) -> Result<Asked, AnswerError> {
        let reading = self
            .conversation
            .turn_records(self.turn, ResultText::Abridged);
        let records = reading.await?;
        let steps = Progress::of_last(&records)
            .into_iter()
            .flat_map(Progress::steps);
        let mut calls = steps.flat_map(|(_, _, calls)| calls);
        let call = calls.find(|progress| progress.call.id == call_id);
        let call = call.ok_or(AnswerError::NothingWaiting)?;
        let (pause, given) = match (call.earlier_pause, answer) {
            (Some(approval), CallAnswer::Approved(_) | CallAnswer::DeniedBecause(_)) => {
                (Some(approval), Some(Decision::Approved))
            }
            _ => (
                call.pause,
                call.answer.map(|(_, answer)| answer.decision.clone()),
            ),
        };
        let (record, question) = pause.ok_or(AnswerError::NothingWaiting)?;
        Ok(Asked {
            position: record.position,
            question: question.clone(),
            decision: given,
        })
    }
}

pub(super) struct Asked {
    pub position: Position,
    question: Question,
    pub decision: Option<Decision>,
}

impl CallAnswer {
    fn submission<'a>(
        &'a self,
        call_id: &'a str,
        interaction_id: &'a str,
        question: &Question,
    ) -> Submission<'a> {
        let form = |values, declined| Submission::Form {
            interaction_id: Some(interaction_id),
            kind: None,
            values,
            declined,
        };
        match (self, question) {
            (Self::Approved(approved), Question::Interaction(_)) => form(None, !approved),
            (Self::DeniedBecause(_), Question::Interaction(_)) => form(None, true),
            (Self::DeniedBecause(reason), _) => Submission::Denial { call_id, reason },
            (Self::Values(values), _) => form(Some(values), false),
            (&Self::Approved(approved), _) => Submission::Approval {
                approved,
                call_id: Some(call_id),
            },
            (Self::Result { result, is_error }, _) => Submission::ToolResult {
                call_id,
                result,
                is_error: *is_error,
            },
        }
    }

    fn led_to(&self, decision: &Decision, question: &Question) -> bool {
        match (self, decision, question) {
            (Self::Approved(true), Decision::Approved, _)
            | (
                Self::Approved(false) | Self::DeniedBecause(_),
                Decision::Declined | Decision::DeclinedBecause(_),
                _,
            ) => true,
            (Self::Values(values), Decision::Submitted(kept), Question::Interaction(form)) => {
                let checked = interactions::validate(form.kind, Some(&form.spec), values);
                checked.is_ok_and(|values| values == *kept)
            }
            (
                Self::Result { result, is_error },
                Decision::Returned {
                    result: kept,
                    is_error: was_error,
                },
                _,
            ) => (result, is_error) == (kept, was_error),
            _ => false,
        }
    }
}
