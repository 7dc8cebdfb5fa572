//! The frames of `turnwire.v1` that this client uses. Unknown fields and events are ignored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    #[serde(flatten)]
    pub action: &'a Action<'a>,
    pub request_id: &'a str,
}

#[derive(Serialize)]
#[serde(
    tag = "action",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Action<'a> {
    Ping,
    CreateConversationSession {
        agent_id: &'a str,
        conversation_id: Option<&'a str>,
        supports: &'a [&'a str],
    },
    ListConversations {
        limit: u32,
    },
    GetConversationMessages {
        session_id: &'a str,
        limit: u32,
    },
    SendMessage {
        session_id: &'a str,
        idempotency_key: &'a str,
        context: Option<&'a RawValue>,
        #[serde(flatten)]
        draft: &'a Draft,
    },
    Subscribe {
        session_id: &'a str,
        turn_id: Option<&'a str>,
        after_seq: Option<u64>,
    },
    Cancel {
        session_id: &'a str,
    },
    #[serde(rename = "confirm_tool_action")]
    Confirm {
        session_id: &'a str,
        call_id: &'a str,
        approved: bool,
    },
    SubmitInteraction {
        session_id: &'a str,
        interaction_id: &'a str,
        declined: bool,
        values: Option<&'a FormValues>,
    },
}

/// A message, with the files that have been uploaded for it.
#[derive(Default, Serialize)]
pub struct Draft {
    pub message: String,
    pub files: Vec<FileLink>,
    pub images: Vec<FileLink>,
    pub skill: Option<String>,
    /// The turn that this message takes the place of.
    pub replaces: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileLink {
    pub name: String,
    pub mime_type: Option<String>,
    pub url: String,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum FormValues {
    Identity(BTreeMap<String, String>),
    Choices { answers: Vec<Picked> },
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Picked {
    pub header: String,
    pub options: Vec<String>,
    pub other: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Frame {
    #[serde(flatten)]
    pub event: Event,
    pub request_id: Option<String>,
    /// Set on the events of a turn, as `seq` is.
    pub turn_id: Option<String>,
    pub seq: Option<u64>,
    #[serde(skip)]
    pub raw: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Pong,
    /// What `data` holds depends on the action that it answers.
    ImmediateResponse {
        data: Value,
    },
    StreamToken {
        token: String,
    },
    StreamReasoning,
    StreamReset,
    StreamChunk {
        data: Chunk,
    },
    WriteConfirmationRequired {
        data: Nested<Approval>,
    },
    InteractionRequired {
        data: Nested<Form>,
    },
    ToolProgress {
        data: ToolProgress,
    },
    InteractionInvalid {
        data: Nested<FormErrors>,
    },
    PauseResolved {
        data: Resolution,
    },
    EventualResponse {
        data: Nested<Finished>,
    },
    Cancelled,
    ConversationDeleted {
        data: DeletedConversation,
    },
    Error {
        error: ServerError,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct Nested<T> {
    pub data: T,
}

#[derive(Debug, Deserialize)]
pub struct ServerError {
    pub code: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionInfo {
    pub session_id: String,
    pub conversation_id: String,
    pub agent_name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletedConversation {
    pub conversation_id: String,
}

#[derive(Deserialize)]
pub struct Conversations {
    pub conversations: Vec<Conversation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    pub conversation_id: String,
    pub title: String,
}

#[derive(Deserialize)]
pub struct History {
    /// Newest first.
    pub messages: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(tag = "direction", content = "content", rename_all = "snake_case")]
pub enum Message {
    Inbound { text: String },
    Outbound { text: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscribed {
    pub active_turn_id: Option<String>,
}

#[derive(Deserialize)]
pub struct Accepted {
    #[serde(default)]
    pub skipped: Vec<Skipped>,
}

#[derive(Deserialize)]
pub struct Skipped {
    pub reason: String,
}

#[derive(Deserialize)]
pub struct Chunk {
    pub state: ChunkState,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChunkState {
    pub raw_response: ToolActivity,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ToolActivity {
    ToolCall {
        name: String,
        arguments: String,
    },
    ToolResult {
        name: String,
        is_error: bool,
        result: String,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub tool_id: String,
    pub call_id: String,
    /// JSON text: exactly what will run.
    pub arguments: String,
    pub action_description: String,
    /// Set when only the app may decide.
    pub approver: Option<String>,
}

#[derive(Deserialize)]
pub struct ToolProgress {
    pub message: String,
}

/// A page of history, of which only the turns' ids are wanted.
#[derive(Deserialize)]
pub struct Turns {
    pub messages: Vec<OfTurn>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfTurn {
    pub turn_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Form {
    pub interaction_id: String,
    pub reason: String,
    #[serde(flatten)]
    pub spec: FormSpec,
}

#[derive(Deserialize)]
#[serde(tag = "kind", content = "spec", rename_all = "snake_case")]
pub enum FormSpec {
    IdentityIntake { fields: Vec<Field> },
    Choices { questions: Vec<MultipleChoice> },
}

#[derive(Deserialize)]
pub struct Field {
    pub key: String,
    pub required: bool,
    pub label: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MultipleChoice {
    pub question: String,
    pub header: String,
    pub options: Vec<Choice>,
    pub multi_select: bool,
}

#[derive(Deserialize)]
pub struct Choice {
    pub label: String,
    pub description: Option<String>,
}

#[derive(Deserialize)]
pub struct FormErrors {
    pub errors: Vec<FieldError>,
}

#[derive(Deserialize)]
pub struct FieldError {
    pub field: String,
    pub message: String,
}

#[derive(Deserialize)]
pub struct Resolution {
    pub decision: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Finished {
    pub response: Response,
    #[serde(default)]
    pub citations: Vec<Citation>,
    /// A host's tool may put anything here.
    pub directive: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    pub response_parts: Vec<String>,
    pub stop_reason: Option<String>,
}

#[derive(Deserialize)]
pub struct Citation {
    pub title: String,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Directive {
    SendFile { files: Vec<FileLink> },
}

impl Finished {
    pub fn sent_files(&self) -> Vec<FileLink> {
        match self.directive.as_ref().map(Directive::deserialize) {
            Some(Ok(Directive::SendFile { files })) => files,
            _ => Vec::new(),
        }
    }
}
