//! The AG-UI events that we send. An absent field is left out, never `null`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::message::{Activity, Message};
use crate::protocol::chat::stream::{ApprovalDetail, CallReport};
use crate::protocol::error::Code;

#[derive(Serialize, JsonSchema)]
#[serde(
    tag = "type",
    rename_all = "SCREAMING_SNAKE_CASE",
    rename_all_fields = "camelCase"
)]
#[schemars(rename = "AgUiEvent")]
pub enum Event<'a> {
    RunStarted {
        thread_id: &'a str,
        run_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        protocol_version: Option<&'static str>,
    },
    RunFinished {
        thread_id: &'a str,
        run_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        outcome: Option<RunOutcome<'a>>,
        /// Of the whole turn, in the run that ends it.
        #[serde(skip_serializing_if = "Option::is_none")]
        usage: Option<[Usage; 1]>,
    },
    RunError {
        message: &'a str,
        code: Code,
    },
    TextMessageStart {
        message_id: &'a str,
        role: &'static str,
    },
    TextMessageContent {
        message_id: &'a str,
        delta: &'a str,
    },
    TextMessageEnd {
        message_id: &'a str,
    },
    ReasoningStart {
        message_id: &'a str,
    },
    ReasoningMessageStart {
        message_id: &'a str,
        role: &'static str,
    },
    ReasoningMessageContent {
        message_id: &'a str,
        delta: &'a str,
    },
    ReasoningMessageEnd {
        message_id: &'a str,
    },
    ReasoningEnd {
        message_id: &'a str,
    },
    ToolCallStart {
        tool_call_id: &'a str,
        tool_call_name: &'a str,
        parent_message_id: &'a str,
    },
    ToolCallArgs {
        tool_call_id: &'a str,
        delta: &'a str,
    },
    ToolCallEnd {
        tool_call_id: &'a str,
    },
    ToolCallResult {
        message_id: &'a str,
        tool_call_id: &'a str,
        content: &'a str,
    },
    MessagesSnapshot {
        messages: Vec<Message>,
    },
    ActivitySnapshot {
        message_id: String,
        #[serde(flatten)]
        activity: Activity,
    },
    Custom(Custom<'a>),
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "name", content = "value", rename_all = "lowercase")]
#[schemars(inline)]
pub enum Custom<'a> {
    Progress(CallReport<'a>),
    /// A call waits for the app's backend.
    Approval(&'a ApprovalDetail),
}

#[derive(Serialize, JsonSchema)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
#[schemars(inline)]
pub enum RunOutcome<'a> {
    Success {
        #[serde(skip_serializing_if = "Option::is_none")]
        pending_tool_call_ids: Option<[&'a str; 1]>,
    },
    Interrupt {
        interrupts: [Interrupt<'a>; 1],
    },
    Cancelled,
}

/// It has no `expiresAt`, since a client refuses every further run once that has passed.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub struct Interrupt<'a> {
    pub id: &'a str,
    pub reason: &'static str,
    pub message: &'a str,
    pub tool_call_id: &'a str,
    pub response_schema: Value,
    pub metadata: &'a ApprovalDetail,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
}
