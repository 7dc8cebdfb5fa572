//! What checking a caller gives: an identity, or the reason that there is none.

use std::time::Duration;

use crate::domain::{Caller, now_ms};

#[derive(Debug, Clone)]
pub struct Identity {
    pub caller: Caller,
    /// Epoch milliseconds.
    pub expires_at: Option<i64>,
}

impl Identity {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|at| at <= now_ms())
    }

    /// `wait`, or the time until the token expires if that is shorter.
    pub fn cap_at_expiry(&self, wait: Duration) -> Duration {
        let left = |at: i64| u64::try_from(at.saturating_sub(now_ms())).unwrap_or(0);
        let left = self.expires_at.map(left).map(Duration::from_millis);
        left.map_or(wait, |left| left.min(wait))
    }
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
