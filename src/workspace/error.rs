//! What goes wrong with files, in words for a user or a model.

use crate::blobs::BlobError;
use crate::documents::DocumentError;
use crate::quotas::QuotaError;
use crate::store::StoreError;
use crate::telemetry::METRICS;

/// Why a file could not be read or saved. The text is fit for a user or a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// No file has this name.
    #[error("there is no file named {0:?}; list_files shows the names")]
    NotFound(String),
    /// The file, or the conversation with it, would pass a limit.
    #[error("{0}")]
    TooLarge(String),
    /// The bytes did not arrive, or are not what they should be.
    #[error("{0}")]
    Unusable(String),
    /// The caller has stored all that they may today.
    #[error("{message}")]
    OverQuota {
        /// Names the limit.
        message: String,
        /// The time until the limit starts anew.
        retry_after: std::time::Duration,
    },
    /// The conversation was deleted.
    #[error("the conversation no longer exists")]
    Gone,
    /// The database or the blob store failed. The cause is in the log.
    #[error("the server's storage failed; try again")]
    Storage,
}

impl FileError {
    pub(super) fn storage(cause: &dyn std::error::Error) -> Self {
        tracing::error!(%cause, "file storage failed");
        METRICS.storage_errors.inc();
        Self::Storage
    }
}

impl From<StoreError> for FileError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Gone => Self::Gone,
            _ => Self::storage(&error),
        }
    }
}

impl From<QuotaError> for FileError {
    fn from(error: QuotaError) -> Self {
        match error {
            QuotaError::Store(error) => error.into(),
            QuotaError::Reached { retry_after, .. } => Self::OverQuota {
                message: error.to_string(),
                retry_after,
            },
        }
    }
}

impl From<BlobError> for FileError {
    fn from(error: BlobError) -> Self {
        Self::storage(&error)
    }
}

impl From<std::io::Error> for FileError {
    fn from(error: std::io::Error) -> Self {
        Self::storage(&error)
    }
}

impl From<DocumentError> for FileError {
    fn from(error: DocumentError) -> Self {
        match error.is_server_fault() {
            true => Self::storage(&error),
            false => Self::Unusable(error.to_string()),
        }
    }
}
