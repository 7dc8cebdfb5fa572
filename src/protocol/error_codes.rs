//! Where errors meet the wire: the code of each, and what only the operator may read.

use super::error::{ClientError, Code};
use crate::auth::AuthError;
use crate::conversations::{AnswerError, ConversationError};
use crate::fairness::Busy;
use crate::intake::IntakeError;
use crate::quotas::QuotaError;
use crate::store::StoreError;
use crate::telemetry::METRICS;
use crate::turn::TurnError;
use crate::workspace::FileError;

const STORAGE_FAILED: &str = "The server's storage failed. Try again.";

impl From<ConversationError> for ClientError {
    fn from(error: ConversationError) -> Self {
        let code = match error {
            ConversationError::Invalid(_) => Code::ValidationError,
            ConversationError::NoAgent => {
                let cause = "The server's turnwire.toml names its agents, and which are public.";
                return Self::new(Code::AgentNotAuthorized, error).because(Some(cause.to_owned()));
            }
            ConversationError::NoSession => Code::SessionNotFound,
            ConversationError::NoConversation => Code::ConversationNotFound,
            ConversationError::NoStep(_) => Code::TurnNotFound,
            ConversationError::CallOver => Code::NoPendingCall,
            ConversationError::Turn(error) => return error.into(),
            ConversationError::Quota(error) => return error.into(),
            ConversationError::File(error) => return error.into(),
            ConversationError::Store(error) => return error.into(),
        };
        Self::new(code, error)
    }
}

impl From<AnswerError> for ClientError {
    fn from(error: AnswerError) -> Self {
        let code = match error {
            AnswerError::NothingWaiting | AnswerError::NotShown { .. } => {
                Code::NoPendingConfirmation
            }
            AnswerError::BackendDecides => Code::Forbidden,
            AnswerError::OtherForm => Code::InteractionMismatch,
            AnswerError::NoValues => Code::ValidationError,
            AnswerError::InvalidValues { errors, .. } => {
                let named = errors
                    .iter()
                    .map(|each| format!("values.{}: {}", each.field, each.message));
                return Self::invalid(named.collect::<Vec<_>>().join("; "));
            }
            AnswerError::Store(error) => return error.into(),
        };
        Self::new(code, error)
    }
}

impl From<TurnError> for ClientError {
    fn from(error: TurnError) -> Self {
        let code = match error {
            TurnError::UnlistedModel(_)
            | TurnError::ToolNameTaken(_)
            | TurnError::TooLongToEdit(_)
            | TurnError::Intake(IntakeError::Invalid(_)) => Code::ValidationError,
            TurnError::AgentGone(_) => Code::AgentNotAuthorized,
            TurnError::NoSkill => Code::SkillNotFound,
            TurnError::Busy => Code::TurnInProgress,
            TurnError::NoTurn => Code::TurnNotFound,
            TurnError::NoModelKey | TurnError::NoInstructions(_) => Code::LlmUnavailable,
            TurnError::ShuttingDown => Code::ShuttingDown,
            TurnError::Quota(error) => return error.into(),
            TurnError::Intake(IntakeError::File(error)) => return error.into(),
            TurnError::Store(error) => return error.into(),
        };
        Self::new(code, &error).because(error.cause())
    }
}

impl From<StoreError> for ClientError {
    fn from(error: StoreError) -> Self {
        let message = match error {
            StoreError::Gone => return ConversationError::NoSession.into(),
            StoreError::Unreadable(_) => {
                "This conversation needs a newer version of the server. Connect again."
            }
            StoreError::Conflict | StoreError::Failed(_) => {
                METRICS.storage_errors.inc();
                STORAGE_FAILED
            }
        };
        Self::new(Code::StorageError, message).because(Some(error.to_string()))
    }
}

impl From<FileError> for ClientError {
    fn from(error: FileError) -> Self {
        let code = match error {
            FileError::NotFound(_) => Code::FileNotFound,
            FileError::TooLarge(_) => Code::TooLarge,
            FileError::Unusable(_) => Code::ValidationError,
            FileError::OverQuota { retry_after, .. } => {
                return Self::rate_limited(error, retry_after);
            }
            FileError::Gone => return ConversationError::NoSession.into(),
            FileError::Storage => return Self::new(Code::StorageError, STORAGE_FAILED),
        };
        Self::new(code, error)
    }
}

impl From<QuotaError> for ClientError {
    fn from(error: QuotaError) -> Self {
        match error {
            QuotaError::Store(error) => error.into(),
            QuotaError::Reached { retry_after, .. } => Self::rate_limited(error, retry_after),
        }
    }
}

impl From<Busy> for ClientError {
    fn from(busy: Busy) -> Self {
        Self::rate_limited(format!("Sorry, {busy}."), busy.deadline)
    }
}

impl From<AuthError> for ClientError {
    fn from(error: AuthError) -> Self {
        match error {
            AuthError::KeysUnavailable => Self::new(Code::StorageError, error),
            _ => Self::new(Code::Unauthenticated, error),
        }
    }
}
