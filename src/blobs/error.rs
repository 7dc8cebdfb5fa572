//! Why a blob could not be read or written.

/// The text is for the operator's log, never for a client.
#[derive(Debug, thiserror::Error)]
pub enum BlobError {
    #[error(transparent)]
    Store(#[from] object_store::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("expected s3://BUCKET/PREFIX or file:///FOLDER")]
    Url,
}

impl BlobError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Store(object_store::Error::NotFound { .. }))
    }
}
