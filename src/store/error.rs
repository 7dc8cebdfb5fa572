//! Why a read or a write failed.

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("another writer came first")]
    Conflict,
    #[error("the conversation no longer exists")]
    Gone,
    /// A row that this version cannot decode. The database itself is healthy.
    #[error("an entry is damaged, or was written by a newer turnwire; upgrade this replica ({0})")]
    Unreadable(String),
    /// The text is for the operator's log, never for a client.
    #[error("{0}")]
    Failed(String),
}

impl StoreError {
    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}
