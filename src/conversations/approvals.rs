//! Approvals as the app's backend sees them: it lists those that wait, and decides them.

use std::sync::Arc;

use uuid::Uuid;

use super::backend::Backend;
use super::cursor;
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

impl WaitingApproval {
    /// `None` unless the turn's last record asks for an approval.
    pub fn of(conversation: ConversationId, turn: Progress) -> Option<Self> {
        let Entry::Paused {
            question: Question::Approval(approval),
            expires_at,
            ..
        } = &turn.last().entry
        else {
            return None;
        };
        Some(Self {
            conversation,
            turn_id: conversation.entry_id(turn.first().position),
            agent_id: turn.user.agent_id.clone(),
            caller: turn.caller().clone(),
            call: turn.waiting()?.1.call.clone(),
            approval: approval.clone(),
            expires_at: *expires_at,
        })
    }
}

impl Approvals {
    /// Those that expire soonest first, and the cursor of the next page. A page may be short.
    pub async fn list(
        &self,
        cursor: Option<&str>,
    ) -> Result<(Vec<WaitingApproval>, Option<String>), ConversationError> {
        let after = match cursor {
            Some(cursor) => cursor::decode(cursor).map(|(at, id): (i64, _)| (at.max(1), id))?,
            None => (now_ms(), ConversationId(Uuid::max())),
        };
        let paused = self.0.store.paused_after(after, PAGE).await?;
        let mut approvals = Vec::new();
        for (_, id, turn) in &paused {
            let records = match self
                .0
                .store
                .turn_records(*id, *turn, ResultText::Abridged)
                .await
            {
                Err(StoreError::Unreadable(_)) => continue,
                records => records?,
            };
            let turn = Progress::of_last(&records);
            approvals.extend(turn.and_then(|turn| WaitingApproval::of(*id, turn)));
        }
        let last = paused.last().filter(|_| paused.len() == PAGE as usize);
        Ok((
            approvals,
            last.map(|(expires_at, id, _)| cursor::encode(&(expires_at, id))),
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
}
