//! The events that the app's backend can ask to hear of. They are part of the storage format.

use serde::{Deserialize, Serialize};

use super::feedback::Rating;
use super::ids::{ConversationId, Position};
use super::reply::Usage;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum WebhookKind {
    #[serde(rename = "turn.ended")]
    TurnEnded,
    #[serde(rename = "approval.requested")]
    ApprovalRequested,
    #[serde(rename = "feedback.given")]
    FeedbackGiven,
}

/// Holds nothing that a user or a model wrote, since it may outlive its conversation.
#[derive(Debug, Serialize, Deserialize)]
pub struct WebhookEvent {
    pub conversation: ConversationId,
    pub turn: Position,
    pub agent: String,
    pub detail: WebhookDetail,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WebhookDetail {
    TurnEnded {
        outcome: String,
        usage: Option<Usage>,
    },
    ApprovalRequested {
        /// Where the pause stands.
        position: Position,
    },
    FeedbackGiven {
        /// `None` when the rating was taken back.
        rating: Option<Rating>,
    },
}

impl WebhookDetail {
    pub fn kind(&self) -> WebhookKind {
        match self {
            Self::TurnEnded { .. } => WebhookKind::TurnEnded,
            Self::ApprovalRequested { .. } => WebhookKind::ApprovalRequested,
            Self::FeedbackGiven { .. } => WebhookKind::FeedbackGiven,
        }
    }
}
