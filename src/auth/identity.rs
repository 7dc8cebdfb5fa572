//! What checking a caller gives: an identity, or the reason that there is none.

use crate::domain::Caller;

#[derive(Debug, Clone)]
pub struct Identity {
    pub caller: Caller,
    /// Epoch milliseconds.
    pub expires_at: Option<i64>,
}

#[derive(Debug, thiserror::Error)]
pub enum AuthError {
    #[error("A token is needed: send it as `Authorization: Bearer` or as `?token=`.")]
    Missing,
    #[error("The token was refused: {0}.")]
    Invalid(String),
    /// The token may well be good, so the client must not sign its user out.
    #[error("Tokens cannot be checked right now. Try again.")]
    KeysUnavailable,
}

pub(super) fn invalid(reason: &str) -> AuthError {
    AuthError::Invalid(reason.to_owned())
}
