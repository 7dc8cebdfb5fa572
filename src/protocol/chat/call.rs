//! A tool call as chat clients are shown it.

use crate::domain::{CallProgress, ConversationId, Decision, Position, Question};

pub struct ShownCall {
    /// Unlike the model's own id, it is unique in the chat and names its turn.
    pub id: String,
    pub name: String,
    /// JSON text, which may be broken.
    pub arguments: String,
    /// The id of the reply that made the call.
    pub reply_id: String,
}

pub enum CallOutcome<'a> {
    Output(&'a str),
    Error(&'a str),
    /// The user said no. It holds what the model was told.
    Denied(&'a str),
}

impl ShownCall {
    pub(super) fn new(
        conversation: ConversationId,
        turn: Position,
        reply: Position,
        progress: &CallProgress,
    ) -> Self {
        Self {
            id: conversation.part_id(turn, &progress.call.id),
            name: progress.call.name.clone(),
            arguments: progress.call.arguments.clone(),
            reply_id: conversation.entry_id(reply).to_string(),
        }
    }
}

impl<'a> CallOutcome<'a> {
    /// For a call that has its result, or whose turn has ended.
    pub(super) fn of(progress: &CallProgress<'a>) -> Self {
        let Some(result) = progress.result else {
            return Self::Error(progress.missing_result());
        };
        let decision = progress.answer.map(|(_, answer)| &answer.decision);
        match (progress.pause, decision) {
            (
                Some((_, Question::Approval(approval))),
                Some(Decision::Declined | Decision::DeclinedBecause(_)),
            ) if !approval.by_backend => Self::Denied(&result.content),
            _ if result.is_error => Self::Error(&result.content),
            _ => Self::Output(&result.content),
        }
    }

    pub(super) fn text(&self) -> &'a str {
        match *self {
            Self::Output(text) | Self::Error(text) | Self::Denied(text) => text,
        }
    }
}
