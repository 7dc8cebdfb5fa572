//! What the decoder needs of each API.

use std::ops::Range;

use super::builder::ReplyBuilder;
use crate::domain::Channel;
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
    /// More follow. This event held a token at these bytes, and means nothing else whenever it comes.
    Token(Channel, Range<usize>),
    End,
}

impl Flow {
    /// Only a token without escapes is a slice of its event, and so has a place in it.
    pub fn after_token(event: &str, channel: Channel, token: &str) -> Self {
        let first = token.as_bytes().first();
        match first.and_then(|first| event.as_bytes().element_offset(first)) {
            Some(start) => Self::Token(channel, start..start + token.len()),
            None => Self::More,
        }
    }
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
