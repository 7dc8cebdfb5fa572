//! Why an action was refused.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use crate::domain::Caller;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    ValidationError,
    UnsupportedAction,
    Unauthenticated,
    Forbidden,
    OriginNotAllowed,
    AgentNotAuthorized,
    SessionNotFound,
    ConversationNotFound,
    TurnNotFound,
    FileNotFound,
    LinkExpired,
    SkillNotFound,
    TurnInProgress,
    NoPendingConfirmation,
    NoPendingInteraction,
    NoPendingCall,
    InteractionMismatch,
    TooLarge,
    RateLimited,
    ShuttingDown,
    LlmUnavailable,
    AgentError,
    StorageError,
}

#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct ClientError {
    pub code: Code,
    pub message: String,
    #[serde(skip)]
    pub retry_after: Option<Duration>,
    /// For the operator. See [`Self::for_reader`].
    #[serde(skip)]
    cause: Option<String>,
}

impl ClientError {
    pub fn new(code: Code, message: impl ToString) -> Self {
        Self {
            code,
            message: message.to_string(),
            retry_after: None,
            cause: None,
        }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(Code::ValidationError, message)
    }

    pub fn rate_limited(message: impl ToString, wait: Duration) -> Self {
        Self {
            retry_after: Some(wait),
            ..Self::new(Code::RateLimited, message)
        }
    }

    pub fn because(self, cause: Option<String>) -> Self {
        Self { cause, ..self }
    }

    /// The local user is the operator, and reads the cause. Anybody else gets an id, under which
    /// the log has the cause.
    pub fn for_reader(mut self, reader: Option<&Caller>) -> Self {
        if let Some(cause) = self.cause.take() {
            let id = Uuid::new_v4();
            match self.code {
                Code::StorageError => tracing::error!(error_id = %id, cause, "the store failed"),
                _ => tracing::warn!(error_id = %id, cause, "refused a request"),
            }
            self.message = explain(&self.message, Some(&cause), id, reader);
        }
        self
    }
}

/// The text of an error that the log has under `id`.
pub(super) fn explain(
    message: &str,
    cause: Option<&str>,
    id: Uuid,
    reader: Option<&Caller>,
) -> String {
    match (reader, cause) {
        (Some(Caller::Local), Some(cause)) => format!("{message} {cause}"),
        (Some(Caller::Local), None) => message.to_owned(),
        _ => format!("{message} (Error id: {id})"),
    }
}
