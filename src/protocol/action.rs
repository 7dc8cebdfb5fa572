//! What clients send.

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::attachment::{File, Image, WellFormed};
use crate::domain::{
    Attachments, ClientTools, Rating, ToolSpec, byte_size, numbers_and_brackets, tree_overhead,
};
use crate::intake::{MAX_CLIENT_TOOLS_BYTES, MessageInput};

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
    SubmitToolResult(SubmitToolResult),
    RateTurn(RateTurn),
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
            | Self::SubmitToolResult(SubmitToolResult { session_id, .. })
            | Self::RateTurn(RateTurn { session_id, .. })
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
#[serde(
    rename_all = "camelCase",
    bound(deserialize = "A: Deserialize<'de> + Default")
)]
#[schemars(rename = "SendMessage", bound = "A: Default")]
pub struct SendMessage<A = Attachments> {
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
    pub images: A,
    #[serde(default)]
    #[schemars(with = "Option<Vec<File>>")]
    pub files: A,
    /// What the model and HTTP tools should know of the client, such as the open page. It grants nothing.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub context: Option<Box<RawValue>>,
    /// Tools that the client runs, for this turn alone.
    #[serde(default, deserialize_with = "client_tools")]
    #[schemars(with = "Option<Vec<ClientTool>>")]
    pub tools: Option<ClientTools>,
    /// A turn's id. That turn and all later ones leave the conversation. Without `message` and
    /// attachments, that turn's own are used again.
    pub replaces: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ClientTool {
    name: String,
    description: Option<String>,
    /// The JSON Schema of the arguments.
    parameters: Option<Map<String, Value>>,
}

/// One in four bytes of the largest list. A real schema also holds names and descriptions.
const MAX_CLIENT_TOOLS_PARTS: usize = 30_000;

/// The list is measured before it is parsed, since a tree takes many times the memory of its text.
pub fn client_tools<'de, D: Deserializer<'de>>(input: D) -> Result<Option<ClientTools>, D::Error> {
    let json = Box::<RawValue>::deserialize(input)?;
    if json.get().len() > 2 * MAX_CLIENT_TOOLS_BYTES {
        let limit = byte_size(MAX_CLIENT_TOOLS_BYTES as u64);
        return Err(D::Error::custom(format!("over the limit of {limit}")));
    }
    if numbers_and_brackets(json.get()).count() > MAX_CLIENT_TOOLS_PARTS {
        return Err(D::Error::custom(format!(
            "over the limit of {MAX_CLIENT_TOOLS_PARTS} brackets and numbers"
        )));
    }
    let tools: Option<Vec<ClientTool>> =
        serde_json::from_str(json.get()).map_err(D::Error::custom)?;
    let none = || json!({"type": "object", "properties": {}});
    let specs = tools.into_iter().flatten().map(|tool| ToolSpec {
        description: tool.description.unwrap_or_else(|| tool.name.clone()),
        parameters: tool.parameters.map_or_else(none, Value::Object),
        name: tool.name,
    });
    Ok(ClientTools::new(&specs.collect::<Vec<_>>()))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubmitToolResult {
    pub session_id: String,
    pub call_id: String,
    /// Text, or any other JSON value.
    #[serde(deserialize_with = "result_text")]
    #[schemars(with = "Value")]
    pub result: String,
    pub is_error: Option<bool>,
}

/// For the fields that are parsed into a tree, which takes many times the memory of its text.
const MAX_TREE_BYTES: usize = 64 << 10;

pub(super) fn small<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    input: D,
) -> Result<T, D::Error> {
    let json = <&RawValue>::deserialize(input)?.get();
    if json.len() > MAX_TREE_BYTES {
        let limit = byte_size(MAX_TREE_BYTES as u64);
        return Err(D::Error::custom(format!("over the limit of {limit}")));
    }
    let mut parser = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut parser).map_err(D::Error::custom)
}

/// Many requests may wait at once, each with its tree. No form has more than a few dozen values.
pub fn form_values<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Value>, D::Error> {
    match small(input)? {
        Some(values) if tree_overhead(&values) > MAX_TREE_BYTES => {
            Err(D::Error::custom("far more values than a form has"))
        }
        values => Ok(values),
    }
}

/// A string as it is, and any other value as its JSON.
pub fn result_text<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let json = Box::<RawValue>::deserialize(input)?;
    Ok(serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()))
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RateTurn {
    pub session_id: String,
    pub turn_id: String,
    /// `null` takes a rating back.
    pub rating: Option<Rating>,
    pub comment: Option<String>,
}

impl From<SendMessage<WellFormed>> for SendMessage {
    fn from(send: SendMessage<WellFormed>) -> Self {
        Self {
            request_id: send.request_id,
            session_id: send.session_id,
            message: send.message,
            stream: send.stream,
            model: send.model,
            skill: send.skill,
            idempotency_key: send.idempotency_key,
            images: send.images.0,
            files: send.files.0,
            context: send.context,
            tools: send.tools,
            replaces: send.replaces,
        }
    }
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
            context: send.context,
            tools: send.tools,
            replaces: send.replaces,
            ..Self::default()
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
    #[serde(default, deserialize_with = "form_values")]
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
