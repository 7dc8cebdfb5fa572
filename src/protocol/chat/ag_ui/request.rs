//! AG-UI's run input. The protocol wants unknown fields ignored, and unusable parts skipped.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::conversations::{CallAnswer, ChatAnswer, ChatMessage, Intent};
use crate::domain::{ClientTools, Content};
use crate::intake::MessageInput;
use crate::protocol::action::{ClientTool, client_tools, result_text, small};
use crate::protocol::chat::body::{ChatBody, RawMessage};
use crate::protocol::chat::input::{
    add_attachment, add_text, check_message_id, parts, tool_result,
};
use crate::protocol::decode::{check_id, fields};
use crate::protocol::error::ClientError;

const MAX_RESUME_ENTRIES: usize = 128;

pub struct Request {
    pub run: Run,
    /// The user's message, if no assistant's follows it.
    pub message: Option<ChatMessage>,
    /// From `resume`, and from the tool messages at the end.
    pub answers: Vec<ChatAnswer>,
}

/// What a response echoes.
pub struct Run {
    pub thread_id: String,
    pub run_id: String,
    /// Clients from before 1.0 name no version, and fail on what 1.0 added.
    pub names_version: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgUiRequest")]
pub struct Fields {
    /// The client's own id for the thread.
    thread_id: String,
    /// A repeat gets the first run's turn and starts none.
    run_id: String,
    protocol_version: Option<String>,
    /// Only the user's message or the tool messages at the end are read.
    #[serde(rename = "messages")]
    #[schemars(with = "Vec<InputMessage>")]
    _messages: Vec<IgnoredAny>,
    /// Tools that the client runs.
    #[serde(default, deserialize_with = "client_tools")]
    #[schemars(with = "Option<Vec<ClientTool>>")]
    tools: Option<ClientTools>,
    /// What the model and HTTP tools should know of the client. It grants nothing.
    #[serde(default, deserialize_with = "small")]
    context: Option<Vec<ContextEntry>>,
    #[schemars(with = "Option<Options>")]
    forwarded_props: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "small")]
    resume: Option<Vec<Resume>>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct ContextEntry {
    description: String,
    value: Value,
}

/// What we read of `forwardedProps`.
#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
struct Options {
    model: Option<String>,
    skill: Option<String>,
    /// The id of the message that this one replaces, for an edit that has a new id.
    replaces: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct Resume {
    interrupt_id: String,
    status: ResumeStatus,
    /// `{approved: boolean}`
    #[serde(default)]
    payload: Value,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum ResumeStatus {
    Resolved,
    Cancelled,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "AgUiRequestMessage")]
struct InputMessage<'a> {
    id: String,
    role: Role,
    /// Text, or a list of parts.
    #[serde(borrow)]
    #[schemars(with = "Option<Value>")]
    content: Option<&'a RawValue>,
    tool_call_id: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Role {
    User,
    Assistant,
    Tool,
    System,
    Developer,
    Reasoning,
    Activity,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Parts<'a>(#[serde(borrow, deserialize_with = "parts")] Vec<Part<'a>>);

/// The fields that we read of any kind of part. Those after `metadata` are of the old `binary` part.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    r#type: String,
    text: Option<String>,
    #[serde(borrow)]
    source: Option<Source<'a>>,
    metadata: Option<&'a RawValue>,
    mime_type: Option<String>,
    filename: Option<String>,
    url: Option<String>,
    data: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source<'a> {
    r#type: String,
    #[serde(default, borrow)]
    value: Cow<'a, str>,
    mime_type: Option<String>,
}

/// The protocol has no field for a file's name. Clients put it in a part's `metadata`.
#[derive(Deserialize)]
struct Named {
    filename: Option<String>,
    name: Option<String>,
}

impl Request {
    pub fn decode(body: ChatBody) -> Result<Self, ClientError> {
        let mut fields: Fields = body.decode_fields()?;
        check_id("runId", Some(&fields.run_id))?;
        if fields.run_id.is_empty() {
            return Err(ClientError::invalid("`runId` is blank."));
        }
        let run = Run {
            thread_id: std::mem::take(&mut fields.thread_id),
            run_id: fields.run_id.clone(),
            names_version: fields.protocol_version.is_some(),
        };
        let mut answers = resume_answers(fields.resume.take().unwrap_or_default())?;
        let (mut message, mut last_first) = (None, body.messages());
        for raw in last_first.by_ref() {
            let raw = raw?;
            let input: InputMessage = raw.decode()?;
            match input.role {
                Role::Tool => answers.push(input.into_result(&raw)?),
                Role::User => {
                    message = Some(fields.with_message(input, &raw)?);
                    break;
                }
                Role::Assistant => break,
                Role::System | Role::Developer | Role::Reasoning | Role::Activity => {}
            }
        }
        if let Some(message) = &mut message {
            message.answers = last_first.map_while(earlier_result).flatten().collect();
        }
        Ok(Self {
            run,
            message,
            answers,
        })
    }
}

/// `None` ends the search. A faulty message of the history must not spoil the new one.
fn earlier_result(raw: Result<RawMessage, ClientError>) -> Option<Option<ChatAnswer>> {
    let raw = raw.ok()?;
    let message: InputMessage = raw.decode().ok()?;
    match message.role {
        Role::User | Role::Assistant => None,
        Role::Tool => Some(message.into_result(&raw).ok()),
        Role::System | Role::Developer | Role::Reasoning | Role::Activity => Some(None),
    }
}

fn resume_answers(entries: Vec<Resume>) -> Result<Vec<ChatAnswer>, ClientError> {
    if entries.len() > MAX_RESUME_ENTRIES {
        let problem = format!("`resume` is over the limit of {MAX_RESUME_ENTRIES} entries.");
        return Err(ClientError::invalid(problem));
    }
    let answers = entries.into_iter().enumerate().map(|(index, entry)| {
        let invalid = |problem| ClientError::invalid(format!("`resume[{index}].payload.{problem}"));
        let approved = match (entry.status, entry.payload["approved"].as_bool()) {
            (ResumeStatus::Cancelled, _) => false,
            (ResumeStatus::Resolved, Some(approved)) => approved,
            (ResumeStatus::Resolved, None) => {
                return Err(invalid("approved` must be true or false."));
            }
        };
        // To run the model's arguments would be to run what this user has not approved.
        if approved && !entry.payload["editedArgs"].is_null() {
            return Err(invalid(
                "editedArgs` is not taken. Deny the call, and say what to change.",
            ));
        }
        Ok(ChatAnswer {
            call_id: entry.interrupt_id,
            answer: CallAnswer::Approved(approved),
        })
    });
    answers.collect()
}

impl Fields {
    fn with_message(
        self,
        message: InputMessage,
        raw: &RawMessage,
    ) -> Result<ChatMessage, ClientError> {
        check_message_id(&message.id).map_err(|problem| raw.invalid(problem))?;
        let options: Options = match self.forwarded_props.as_deref().map(RawValue::get) {
            Some(json) if json.starts_with('{') => fields(json).map_err(|error| {
                ClientError::invalid(format!("forwardedProps.{}", error.message))
            })?,
            _ => Options::default(),
        };
        let mut input = MessageInput {
            request_id: self.run_id,
            model: options.model,
            skill: options.skill,
            context: context_object(self.context.unwrap_or_default()),
            tools: self.tools,
            ..MessageInput::default()
        };
        let content = message.content.map_or("null", RawValue::get);
        let invalid = |error: ClientError| raw.invalid(format!("content: {}", error.message));
        if content.starts_with('[') {
            let Parts(parts) = fields(content).map_err(invalid)?;
            parts.into_iter().for_each(|part| part.add_to(&mut input));
        } else {
            input.text = fields(content).map_err(invalid)?;
        }
        Ok(ChatMessage {
            id: message.id,
            intent: Intent::Run,
            replaces: options.replaces,
            answers: Vec::new(),
            input,
        })
    }
}

/// Each value under its description. A description that comes again gets a number.
fn context_object(entries: Vec<ContextEntry>) -> Option<Box<RawValue>> {
    let mut object = Map::new();
    for (index, ContextEntry { description, value }) in entries.into_iter().enumerate() {
        let key = match object.contains_key(&description) {
            true => format!("{description} ({})", index + 1),
            false => description,
        };
        object.insert(key, value);
    }
    serde_json::value::to_raw_value(&object)
        .ok()
        .filter(|_| !object.is_empty())
}

impl InputMessage<'_> {
    fn into_result(self, raw: &RawMessage) -> Result<ChatAnswer, ClientError> {
        let missing = || raw.invalid("`toolCallId` is missing.");
        let content = self.content.and_then(|content| result_text(content).ok());
        Ok(ChatAnswer {
            call_id: self.tool_call_id.ok_or_else(missing)?,
            answer: match self.error.filter(|error| !error.is_empty()) {
                Some(error) => tool_result("error", error, true)?,
                None => tool_result("content", content.unwrap_or_default(), false)?,
            },
        })
    }
}

impl Part<'_> {
    fn add_to(self, input: &mut MessageInput) {
        if self.r#type == "text" {
            return add_text(input, &self.text.unwrap_or_default());
        }
        let of_source = self
            .source
            .as_ref()
            .and_then(|source| source.mime_type.clone());
        let of_kind = if self.r#type == "image" {
            "image/*"
        } else {
            ""
        };
        let mime_type = of_source
            .or(self.mime_type)
            .unwrap_or_else(|| of_kind.to_owned());
        let source = self
            .source
            .as_ref()
            .map(|source| (&*source.r#type, &*source.value));
        let old_data = self.data.as_deref().map(|data| ("data", data));
        let content = match source
            .or(old_data)
            .or(self.url.as_deref().map(|url| ("url", url)))
        {
            Some(("data", base64)) => Content::inline(&mime_type, base64.as_bytes(), true),
            Some(("url", url)) => Content::from_url(url),
            _ => Err("the part needs a `source` of the type `data` or `url`".to_owned()),
        };
        let named = self
            .metadata
            .and_then(|json| serde_json::from_str::<Named>(json.get()).ok());
        let name = self
            .filename
            .or(named.and_then(|named| named.filename.or(named.name)));
        add_attachment(input, name, &mime_type, content);
    }
}
