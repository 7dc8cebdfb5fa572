//! The two forms of the socket's protocol, and what each can do.

use super::action::Action;
use super::error::{ClientError, Code};

/// The subprotocol that a socket asks for to speak [`Dialect::V1`].
pub const SUBPROTOCOL: &str = "turnwire.v1";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// smooth-operator's frames exactly. Its clients may drop a frame with a field that they do
    /// not know, cannot take tokens back, and take any error for the end of their turn.
    Plain,
    /// Adds positions, replay and detail.
    V1,
}

impl Dialect {
    /// The value of a field that only `turnwire.v1` has.
    pub fn v1_only<T>(self, value: impl FnOnce() -> T) -> Option<T> {
        (self == Self::V1).then(value)
    }

    /// Only `turnwire.v1` frames say which conversation they belong to.
    pub fn has_parallel_turns(self) -> bool {
        self == Self::V1
    }

    pub fn check(self, action: &Action) -> Result<(), ClientError> {
        match (self, action) {
            (
                Self::Plain,
                Action::Subscribe(_)
                | Action::Unsubscribe(_)
                | Action::RenewToken(_)
                | Action::RateTurn(_)
                | Action::DeleteConversation(_),
            ) => Err(ClientError::new(
                Code::UnsupportedAction,
                format!("This action needs the WebSocket subprotocol `{SUBPROTOCOL}`."),
            )),
            _ => Ok(()),
        }
    }
}
