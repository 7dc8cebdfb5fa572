//! The bodies of the admin API.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::view::timestamp;
use crate::conversations::WaitingApproval;
use crate::domain::{Citation, User};
use crate::store::KnowledgeDocument;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalList {
    pub approvals: Vec<ListedApproval>,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedApproval {
    /// As tools get it.
    conversation_id: Uuid,
    turn_id: Uuid,
    agent_id: String,
    /// `null` for a visitor.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    user: Option<User>,
    call_id: String,
    tool: String,
    /// JSON text: exactly what will run.
    arguments: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// `user` or `backend`.
    approver: &'static str,
    /// Epoch milliseconds.
    expires_at: i64,
}

impl From<WaitingApproval> for ListedApproval {
    fn from(waiting: WaitingApproval) -> Self {
        Self {
            conversation_id: waiting.conversation.0,
            turn_id: waiting.turn_id,
            agent_id: waiting.agent_id,
            user: waiting.caller.as_user(),
            call_id: waiting.call.id,
            tool: waiting.call.name,
            arguments: waiting.call.arguments,
            description: waiting.approval.description,
            approver: if waiting.approval.by_backend {
                "backend"
            } else {
                "user"
            },
            expires_at: waiting.expires_at,
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub struct BackendDecision {
    pub call_id: String,
    pub approved: bool,
    /// Who decided. History shows it as `decidedBy`.
    #[schemars(length(max = 256))]
    pub by: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DocumentList {
    pub documents: Vec<ListedDocument>,
    pub next_cursor: Option<String>,
    /// With `query`: what a user of the org would find.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hits: Option<Vec<Citation>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedDocument {
    name: String,
    /// Bytes of the file that was sent.
    size: u64,
    /// RFC 3339.
    updated_at: String,
}

impl From<KnowledgeDocument> for ListedDocument {
    fn from(document: KnowledgeDocument) -> Self {
        Self {
            name: document.name,
            size: document.size,
            updated_at: timestamp(document.updated_at),
        }
    }
}
