//! What clients send.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::attachment::{File, Image};
use crate::domain::Attachments;
use crate::intake::MessageInput;

#[derive(Debug, JsonSchema)]
#[schemars(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Ping,
    CreateConversationSession(CreateSession),
    GetSession(OfSession),
    GetConversationMessages(GetMessages),
    ListConversations(ListConversations),
    RenameConversation(RenameConversation),
    SendMessage(Box<SendMessage>),
    Cancel(Cancel),
    #[schemars(rename = "confirm_tool_action")]
    Confirm(Confirm),
    SubmitInteraction(SubmitInteraction),
    VerifyOtp(VerifyOtp),
    Subscribe(Subscribe),
    Unsubscribe(OfSession),
    DeleteConversation(OfConversation),
    RenewToken(RenewToken),
}

impl Action {
    /// The session that the action names, if it names one.
    pub fn session_id(&self) -> Option<&str> {
        match self {
            Self::GetSession(OfSession { session_id })
            | Self::Unsubscribe(OfSession { session_id })
            | Self::GetConversationMessages(GetMessages { session_id, .. })
            | Self::Confirm(Confirm { session_id, .. })
            | Self::SubmitInteraction(SubmitInteraction { session_id, .. })
            | Self::VerifyOtp(VerifyOtp { session_id, .. })
            | Self::Subscribe(Subscribe { session_id, .. }) => Some(session_id),
            Self::SendMessage(send) => Some(&send.session_id),
            Self::Cancel(cancel) => cancel.session_id.as_deref(),
            _ => None,
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CreateSession {
    pub agent_id: String,
    /// Resumes this conversation. One that is unknown starts a new one.
    pub conversation_id: Option<String>,
    /// The forms that the client can show: `identity_form`, `choice_chips`.
    pub supports: Option<Vec<String>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OfSession {
    pub session_id: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OfConversation {
    pub conversation_id: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GetMessages {
    pub session_id: String,
    #[serde(default, deserialize_with = "page_size")]
    pub limit: Option<u64>,
    pub cursor: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ListConversations {
    #[serde(default, deserialize_with = "page_size")]
    pub limit: Option<u64>,
    pub cursor: Option<String>,
    pub query: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RenameConversation {
    pub conversation_id: String,
    pub title: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SendMessage {
    pub request_id: String,
    pub session_id: String,
    /// May be blank or absent when something is attached.
    pub message: Option<String>,
    pub stream: Option<bool>,
    pub model: Option<String>,
    pub skill: Option<String>,
    /// A repeat joins the first turn and starts none.
    pub idempotency_key: Option<String>,
    #[serde(default)]
    #[schemars(with = "Option<Vec<Image>>")]
    pub images: Attachments,
    #[serde(default)]
    #[schemars(with = "Option<Vec<File>>")]
    pub files: Attachments,
}

impl From<SendMessage> for MessageInput {
    fn from(send: SendMessage) -> Self {
        Self {
            request_id: send.request_id,
            text: send.message.unwrap_or_default(),
            images: send.images,
            files: send.files,
            model: send.model,
            skill: send.skill,
            idempotency_key: send.idempotency_key,
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cancel {
    /// Needed when this socket did not start the turn.
    pub session_id: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Confirm {
    pub session_id: String,
    pub approved: bool,
    /// Decides only this call.
    pub call_id: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubmitInteraction {
    pub session_id: String,
    pub interaction_id: Option<String>,
    pub kind: Option<String>,
    pub values: Option<Value>,
    pub declined: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VerifyOtp {
    pub session_id: String,
    pub code: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Subscribe {
    pub session_id: String,
    /// The turn to replay. Without it, the active turn is replayed from its start.
    pub turn_id: Option<String>,
    pub after_seq: Option<u64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct RenewToken {
    pub token: String,
}

/// Zero, or anything but a whole number, asks for the default.
fn page_size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    Ok(Value::deserialize(input)?.as_u64().filter(|size| *size > 0))
}
