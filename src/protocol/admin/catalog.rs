//! The operator's list of conversations.

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use crate::domain::{TurnStatus, User};
use crate::protocol::view::timestamp;
use crate::store::CatalogEntry;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConversationList {
    pub conversations: Vec<ConversationOverview>,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConversationOverview {
    /// As tools get it.
    conversation_id: Uuid,
    title: String,
    agent_id: String,
    /// `{id, org?}`, or `null` for a visitor.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    user: Option<User>,
    /// RFC 3339.
    started_at: String,
    /// RFC 3339.
    updated_at: String,
    message_count: u64,
    /// It is left out of its user's list.
    hidden: bool,
    /// The status of the turn that has not ended, else the worst of any turn.
    outcome: TurnStatus,
    ratings: RatingCounts,
}

#[derive(Serialize, JsonSchema)]
struct RatingCounts {
    up: u64,
    down: u64,
}

impl From<&CatalogEntry> for ConversationOverview {
    fn from(entry: &CatalogEntry) -> Self {
        Self {
            conversation_id: entry.id.0,
            title: entry.title.clone(),
            agent_id: entry.agent.clone(),
            user: entry.user.clone().into_user(),
            started_at: timestamp(entry.started_at),
            updated_at: timestamp(entry.updated_at),
            message_count: entry.message_count,
            hidden: entry.hidden,
            outcome: entry.status,
            ratings: RatingCounts {
                up: entry.ups,
                down: entry.downs,
            },
        }
    }
}
