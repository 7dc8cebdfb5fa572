//! The rules for answering a paused turn: which question an answer is meant for, and whether it fits.

use serde_json::Value;

use crate::domain::{
    ConversationId, Decision, FieldError, InteractionKind, Position, Question, shorten,
};
use crate::journal::Cursor;
use crate::store::StoreError;
use crate::tools::interactions;
use crate::turn::OpenQuestion;

const MAX_REASON_CHARS: usize = 2000;

/// What a client says to the question that is waiting.
pub enum Submission<'a> {
    Approval {
        approved: bool,
        /// Without it, the approval is for the question that the client was sent last.
        call_id: Option<&'a str>,
    },
    /// Declines an approval, with the user's words for the model.
    Denial { call_id: &'a str, reason: &'a str },
    Form {
        interaction_id: Option<&'a str>,
        kind: Option<&'a str>,
        values: Option<&'a Value>,
        declined: bool,
    },
    /// What a client tool gave. A result that is no string is given as its JSON.
    ToolResult {
        call_id: &'a str,
        result: &'a str,
        is_error: bool,
    },
}

/// A question that has been decided.
pub struct Answered {
    pub turn: Position,
    /// Where the question stands in the journal. The answer follows it.
    pub position: Position,
    pub question: Question,
    pub decision: Decision,
}

#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    #[error("No such question is waiting for an answer.")]
    NothingWaiting,
    /// The transport should send the question, which stands at `position`.
    #[error("The call that is waiting has not been shown yet. Decide it once you have seen it.")]
    NotShown {
        turn: Position,
        position: Position,
        /// The id of the request that began the turn.
        request_id: String,
    },
    #[error("Only the app can approve this call. It goes on once the app has decided.")]
    BackendDecides,
    #[error("`interactionId` or `kind` is not that of the form that is waiting.")]
    OtherForm,
    #[error("Give `values`, or `declined: true`.")]
    NoValues,
    #[error("Some fields need attention.")]
    InvalidValues {
        position: Position,
        kind: InteractionKind,
        errors: Vec<FieldError>,
    },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Submission<'_> {
    /// Whether only the order of events says which question this is for.
    pub(super) fn names_no_question(&self) -> bool {
        matches!(self, Self::Approval { call_id: None, .. })
    }

    /// `cursors` are those through which this client follows the conversation.
    pub(super) fn decision(
        &self,
        conversation: ConversationId,
        open: &OpenQuestion,
        cursors: &[&Cursor],
    ) -> Result<Decision, AnswerError> {
        match (self, &open.question) {
            (&Self::Approval { approved, call_id }, Question::Approval(approval)) => {
                if approval.by_backend {
                    return Err(AnswerError::BackendDecides);
                }
                let is_meant = match call_id {
                    Some(call_id) => call_id == open.call.id,
                    // A second click on one approval must not decide the next.
                    None => cursors
                        .iter()
                        .find(|cursor| cursor.will_read(open.turn))
                        .is_none_or(|cursor| cursor.has_reached(open.position)),
                };
                match (is_meant, approved) {
                    (false, _) => Err(AnswerError::NothingWaiting),
                    (true, true) => Ok(Decision::Approved),
                    (true, false) => Ok(Decision::Declined),
                }
            }
            (&Self::Denial { call_id, reason }, _) => {
                let (approved, call_id) = (false, Some(call_id));
                Self::Approval { approved, call_id }.decision(conversation, open, cursors)?;
                let reason = shorten(reason, MAX_REASON_CHARS, "…");
                Ok(Decision::DeclinedBecause(reason.into_owned()))
            }
            (
                &Self::Form {
                    interaction_id,
                    kind,
                    values,
                    declined,
                },
                Question::Interaction(form),
            ) => {
                let named = interaction_id.and_then(|id| conversation.position_of(id));
                if named != Some(open.position) || kind.is_some_and(|kind| kind != form.kind.name())
                {
                    return Err(AnswerError::OtherForm);
                }
                if declined {
                    return Ok(Decision::Declined);
                }
                let values = values.ok_or(AnswerError::NoValues)?;
                let checked = interactions::validate(form.kind, Some(&form.spec), values);
                checked
                    .map(Decision::Submitted)
                    .map_err(|errors| AnswerError::InvalidValues {
                        position: open.position,
                        kind: form.kind,
                        errors,
                    })
            }
            (
                &Self::ToolResult {
                    call_id,
                    result,
                    is_error,
                },
                Question::ClientTool,
            ) if call_id == open.call.id => Ok(Decision::Returned {
                result: result.to_owned(),
                is_error,
            }),
            _ => Err(AnswerError::NothingWaiting),
        }
    }
}
