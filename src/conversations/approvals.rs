//! Approvals as the app's backend sees them: it lists those that wait, and decides them.

use std::sync::Arc;

use uuid::Uuid;

use super::backend::Backend;
use super::error::ConversationError;
use crate::domain::{
    Approval, Caller, ConversationId, Decision, Entry, Progress, Question, ToolCall, now_ms,
};
use crate::store::{ResultText, StoreError};
use crate::turn::{self, OpenQuestion, detached};

const PAGE: u32 = 100;

/// For the admin alone, since it opens anybody's conversation.
pub struct Approvals(pub(super) Arc<Backend>);

pub struct WaitingApproval {
    pub conversation: ConversationId,
    pub turn_id: Uuid,
    pub agent_id: String,
    pub caller: Caller,
    pub call: ToolCall,
    pub approval: Approval,
    pub expires_at: i64,
}

impl Approvals {
    /// Those that expire soonest first, and the cursor of the next page. A page may be short.
    pub async fn list(
        &self,
        cursor: Option<&str>,
    ) -> Result<(Vec<WaitingApproval>, Option<String>), ConversationError> {
        let undecodable =
            || ConversationError::Invalid("`cursor` is not one that this server gave.".to_owned());
        let after = match cursor {
            Some(cursor) => decode_cursor(cursor).ok_or_else(undecodable)?,
            None => (now_ms(), ConversationId(Uuid::max())),
        };
        let paused = self.0.store.paused_after(after, PAGE).await?;
        let mut approvals = Vec::new();
        for (_, id) in &paused {
            match self.waiting_in(*id).await {
                Err(StoreError::Unreadable(_)) => {}
                found => approvals.extend(found?),
            }
        }
        let last = paused.last().filter(|_| paused.len() == PAGE as usize);
        Ok((
            approvals,
            last.map(|(expires_at, id)| format!("{expires_at}_{id}")),
        ))
    }

    /// `by` names who decided.
    pub async fn decide(
        &self,
        conversation: ConversationId,
        turn_id: &str,
        call_id: &str,
        approved: bool,
        by: String,
    ) -> Result<(), ConversationError> {
        let (backend, over) = (self.0.clone(), ConversationError::CallOver);
        let conversation = backend
            .cache
            .open(conversation)
            .await?
            .ok_or(ConversationError::NoConversation)?;
        let open = OpenQuestion::find(&backend.cache, &conversation).await?;
        let Some(open) = open.filter(|open| {
            matches!(open.question, Question::Approval(_))
                && open.call.id == call_id
                && conversation.id().position_of(turn_id) == Some(open.turn)
        }) else {
            return Err(over);
        };
        let decision = if approved {
            Decision::Approved
        } else {
            Decision::Declined
        };
        detached(async move {
            let by = Caller::of_backend(by);
            let decided =
                turn::decide(&backend.runners, &conversation, &open, decision, Some(&by)).await?;
            decided.then_some(()).ok_or(over)
        })
        .await
    }

    async fn waiting_in(&self, id: ConversationId) -> Result<Option<WaitingApproval>, StoreError> {
        let Some(turn) = self
            .0
            .store
            .conversation(id)
            .await?
            .and_then(|row| row.head.active_turn)
        else {
            return Ok(None);
        };
        let records = self
            .0
            .store
            .turn_records(id, turn, ResultText::Abridged)
            .await?;
        Ok(Progress::of_last(&records).and_then(|progress| {
            let Entry::Paused {
                question: Question::Approval(approval),
                expires_at,
                ..
            } = &progress.last().entry
            else {
                return None;
            };
            Some(WaitingApproval {
                conversation: id,
                turn_id: id.entry_id(turn),
                agent_id: progress.user.agent_id.clone(),
                caller: progress.caller().clone(),
                call: progress.waiting()?.1.call.clone(),
                approval: approval.clone(),
                expires_at: *expires_at,
            })
        }))
    }
}

fn decode_cursor(cursor: &str) -> Option<(i64, ConversationId)> {
    let (expires_at, id) = cursor.split_once('_')?;
    Some((
        expires_at.parse::<i64>().ok()?.max(1),
        ConversationId(id.parse().ok()?),
    ))
}
