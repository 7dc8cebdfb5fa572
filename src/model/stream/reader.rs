//! What the decoder needs of each API.

use super::builder::ReplyBuilder;
use crate::model::error::AttemptError;
use crate::model::provider_error::ProviderError;

/// Understands the events of one API.
pub trait EventReader: Send {
    /// Changes nothing when `data` is not whole JSON.
    fn event(&mut self, data: &str, builder: &mut ReplyBuilder) -> Result<Flow, EventError>;

    /// Called on `[DONE]`.
    fn done(&mut self, _: &mut ReplyBuilder) {}

    /// Moves what the reader still holds into the builder.
    fn finish(&mut self, builder: &mut ReplyBuilder) -> Result<(), AttemptError>;
}

/// Whether more events follow.
#[derive(PartialEq)]
pub enum Flow {
    More,
    End,
}

pub enum EventError {
    Json(serde_json::Error),
    Failed(AttemptError),
}

impl From<serde_json::Error> for EventError {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl From<AttemptError> for EventError {
    fn from(error: AttemptError) -> Self {
        Self::Failed(error)
    }
}

impl EventError {
    /// The provider reported this error inside the stream.
    pub fn reported(error: &str) -> Self {
        Self::Failed(ProviderError::in_stream(error.as_bytes()).into())
    }
}
