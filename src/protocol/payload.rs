//! The `data` of each event. Fields marked `turnwire.v1` are absent on plain sockets.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::error::ClientError;
use crate::domain::{CallStatus, Citation, FieldError, InteractionKind, Usage};

/// The protocol repeats the request's id inside `data`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub struct Addressed<'a, T> {
    pub request_id: &'a str,
    #[serde(flatten)]
    pub rest: T,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Nested<T> {
    pub data: T,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Empty {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Pong {
    pub timestamp: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Status {
    pub status: u16,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Token<'a> {
    pub token: &'a str,
    pub data: TokenData<'a>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenData<'a> {
    pub request_id: &'a str,
    pub token: &'a str,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Chunk<'a> {
    pub node: &'a str,
    pub state: ChunkState<'a>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChunkState<'a> {
    pub raw_response: ToolActivity<'a>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ToolActivity<'a> {
    ToolCall {
        name: &'a str,
        /// `turnwire.v1`: what to show in place of the name.
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<&'a str>,
        /// JSON text.
        arguments: &'a str,
        /// `turnwire.v1`
        #[serde(skip_serializing_if = "Option::is_none")]
        call_id: Option<&'a str>,
    },
    ToolResult {
        name: &'a str,
        is_error: bool,
        /// Cut to 500 characters.
        result: Cow<'a, str>,
        /// `turnwire.v1`
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<CallStatus>,
        /// `turnwire.v1`
        #[serde(skip_serializing_if = "Option::is_none")]
        call_id: Option<&'a str>,
    },
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approval<'a> {
    /// The tool's name.
    pub tool_id: &'a str,
    pub action_description: String,
    /// `turnwire.v1`: `backend` when only the app may decide, and the user just waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approver: Option<&'static str>,
    /// `turnwire.v1`
    #[serde(flatten)]
    pub detail: Option<PauseDetail<'a>>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PauseDetail<'a> {
    pub call_id: &'a str,
    /// JSON text: exactly what will run.
    pub arguments: &'a str,
    /// Epoch milliseconds.
    pub expires_at: i64,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InteractionPrompt<'a> {
    pub interaction_id: Uuid,
    pub kind: InteractionKind,
    pub spec: &'a Value,
    pub reason: &'a str,
    /// `turnwire.v1`
    #[serde(flatten)]
    pub detail: Option<PauseDetail<'a>>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InteractionErrors {
    pub interaction_id: Uuid,
    pub kind: InteractionKind,
    pub errors: Vec<FieldError>,
    pub message: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resolution<'a> {
    pub call_id: &'a str,
    pub decision: Verdict,
    /// A `sub`, `local` or `visitor`. Absent when the question expired or its turn was cancelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<&'a str>,
    /// Epoch milliseconds.
    pub decided_at: i64,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    Submitted,
    Declined,
    Expired,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OtpInvalid {
    pub error: &'static str,
    pub attempts_remaining: u32,
    pub message: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finished<'a> {
    pub status: u16,
    pub data: TurnResult<'a>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TurnResult<'a> {
    pub message_id: Uuid,
    pub response: Response<'a>,
    pub needs_escalation: bool,
    #[serde(flatten)]
    pub extras: TurnExtras<'a>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct TurnExtras<'a> {
    /// The answer, which fits the turn's `outputSchema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    pub output: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<TokenUsage>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<&'a Citation>,
    /// The last directive that a tool wrote, such as `{type:"send_file", files:[…]}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directive: Option<Map<String, Value>>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Response<'a> {
    /// One for each model step that had text.
    pub response_parts: Vec<Cow<'a, str>>,
    /// `length` or `refused`, when the model did not finish as it meant to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenUsage {
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl From<Usage> for TokenUsage {
    fn from(usage: Usage) -> Self {
        Self {
            prompt_tokens: usage.prompt_tokens,
            completion_tokens: usage.completion_tokens,
            cost_usd: usage.cost_usd,
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErrorData<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<&'a str>,
    pub error: &'a ClientError,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<ErrorDetails>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErrorDetails {
    pub retry_after_ms: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConversationRef {
    pub conversation_id: Uuid,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClientToolCall<'a> {
    pub name: &'a str,
    #[serde(flatten)]
    pub detail: PauseDetail<'a>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolProgress<'a> {
    pub call_id: &'a str,
    pub message: &'a str,
}
