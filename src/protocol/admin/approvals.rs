//! The approvals that wait, and their decisions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::conversations::WaitingApproval;
use crate::domain::User;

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
    #[serde(flatten)]
    request: ApprovalRequest,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalRequest {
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
            agent_id: waiting.agent_id.clone(),
            user: waiting.caller.as_user(),
            request: waiting.into(),
        }
    }
}

impl From<WaitingApproval> for ApprovalRequest {
    fn from(waiting: WaitingApproval) -> Self {
        Self {
            approver: waiting.approval.approver(),
            call_id: waiting.call.id,
            tool: waiting.call.name,
            arguments: waiting.call.arguments,
            description: waiting.approval.description,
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
