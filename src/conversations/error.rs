//! Why the application API refuses a request.

use crate::quotas::QuotaError;
use crate::store::StoreError;
use crate::turn::TurnError;
use crate::workspace::FileError;

#[derive(Debug, thiserror::Error)]
pub enum ConversationError {
    #[error("{0}")]
    Invalid(String),
    #[error("No agent of this id is open to you.")]
    NoAgent,
    #[error("There is no such session.")]
    NoSession,
    #[error("There is no such conversation.")]
    NoConversation,
    #[error("This turn has no such step. It has ended {0}, counted from 0.")]
    NoStep(usize),
    #[error("This call no longer waits: it was answered or cancelled, or it has expired.")]
    CallOver,
    #[error(transparent)]
    Turn(#[from] TurnError),
    #[error(transparent)]
    Quota(#[from] QuotaError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl ConversationError {
    pub fn bad_cursor() -> Self {
        Self::Invalid("`cursor` is not one that this server gave.".to_owned())
    }
}
