//! A paused turn's question, and deciding it. While one waits it is only a row: no task, no timer.

use std::sync::Arc;

use super::runners::Runners;
use crate::agent::Journal;
use crate::domain::{
    Answer, Caller, Decision, Entry, Position, Progress, Question, ToolCall, now_ms,
};
use crate::journal::{Conversation, ConversationCache, Writer};
use crate::store::StoreError;

/// A question that was open when it was looked up.
pub struct OpenQuestion {
    pub turn: Position,
    /// Where the question stands in the journal.
    pub position: Position,
    pub question: Question,
    pub call: ToolCall,
    /// The id of the request that began the turn.
    pub request_id: String,
    pub(super) index: usize,
    pub(super) expired: bool,
}

impl OpenQuestion {
    /// `None` also for a question that has expired.
    pub async fn find(
        cache: &ConversationCache,
        conversation: &Arc<Conversation>,
    ) -> Result<Option<Self>, StoreError> {
        cache.catch_up(conversation).await?;
        let Some(turn) = conversation.active_turn() else {
            return Ok(None);
        };
        let records = cache.turn(conversation, turn).await?;
        let open = Progress::of_last(&records).and_then(Self::of);
        Ok(open.filter(|open| !open.expired))
    }

    pub(super) fn of(turn: Progress) -> Option<Self> {
        let (index, progress) = turn.waiting()?;
        let record = turn.last();
        let Entry::Paused {
            question,
            expires_at,
            ..
        } = &record.entry
        else {
            return None;
        };
        Some(Self {
            turn: record.turn,
            position: record.position,
            question: question.clone(),
            call: progress.call.clone(),
            request_id: turn.user.request_id.clone(),
            index,
            expired: *expires_at <= now_ms(),
        })
    }

    pub(super) fn answer(&self, decision: Decision, by: Option<&Caller>) -> Entry {
        Entry::Answered(Box::new(Answer {
            call: self.index,
            decision,
            by: by.cloned(),
        }))
    }
}

/// Decides exactly that question, and continues the turn. False when somebody else was first.
/// The future must be run to its end.
pub async fn decide(
    runners: &Arc<Runners>,
    conversation: &Arc<Conversation>,
    open: &OpenQuestion,
    decision: Decision,
    by: Option<&Caller>,
) -> Result<bool, StoreError> {
    let _gate = conversation.lock_gate().await;
    let mut writer = Writer::open(runners.cache(), conversation).await?;
    if writer.head().length != open.position + 1 {
        return Ok(false);
    }
    let approved = decision == Decision::Approved;
    writer.append(open.answer(decision, by));
    match writer.commit().await {
        Err(StoreError::Conflict) => return Ok(false),
        outcome => outcome?,
    }
    if let Question::Approval(_) = open.question {
        tracing::info!(
            conversation = %conversation.id(),
            turn = %conversation.id().entry_id(open.turn),
            tool = open.call.name,
            call = open.call.id,
            by = by.map(Caller::owner),
            approved,
            "approval decided"
        );
    }
    runners.spawn(writer, None);
    Ok(true)
}
