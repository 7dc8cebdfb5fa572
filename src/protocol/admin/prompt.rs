//! What a model was sent, in no vendor's terms.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::conversations::SentPrompt;
use crate::domain::{ToolCall, ToolSpec};
use crate::model::{Image, ImageData, Message};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepPrompt<'a> {
    turn_id: Uuid,
    step: usize,
    /// How many of the turn's steps have ended.
    steps: usize,
    model: Option<&'a str>,
    /// False for a step that an older version stored. Its instructions and tools are unknown, and
    /// its messages may have been shortened for the model.
    exact: bool,
    system: Option<&'a str>,
    /// Each is `{name, description, parameters}`.
    #[schemars(with = "Option<Vec<Map<String, Value>>>")]
    tools: Option<&'a [ToolSpec]>,
    may_call_tools: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    output_schema: Option<&'a RawValue>,
    messages: Vec<PromptMessage<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(
    tag = "role",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum PromptMessage<'a> {
    User {
        text: &'a str,
        images: Vec<PromptImage<'a>>,
        /// What the server added after the text and the images.
        note: Cow<'a, str>,
    },
    Assistant {
        text: Cow<'a, str>,
        tool_calls: Vec<PromptCall<'a>>,
    },
    Tool {
        call_id: &'a str,
        name: &'a str,
        text: &'a str,
        is_error: bool,
        images: Vec<PromptImage<'a>>,
    },
}

#[derive(Serialize, JsonSchema)]
struct PromptCall<'a> {
    id: &'a str,
    name: &'a str,
    /// JSON text.
    arguments: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum PromptImage<'a> {
    /// The image went as bytes of this type.
    MimeType(&'a str),
    Url(&'a str),
}

impl<'a> StepPrompt<'a> {
    pub fn new(sent: &'a SentPrompt) -> Self {
        let schema = sent.output_schema.as_deref();
        Self {
            turn_id: sent.turn_id,
            step: sent.step,
            steps: sent.steps,
            model: sent.model.as_deref(),
            exact: sent.system.is_some(),
            system: sent.system.as_deref(),
            tools: sent.tools.as_deref(),
            may_call_tools: sent.may_call_tools,
            output_schema: schema.and_then(|schema| serde_json::from_str(schema).ok()),
            messages: sent.history.messages().into_iter().map(message).collect(),
        }
    }
}

fn message(message: Message<'_>) -> PromptMessage<'_> {
    match message {
        Message::User { text, images, note } => PromptMessage::User {
            text,
            images: images.into_iter().map(image).collect(),
            note,
        },
        Message::Assistant(reply) => PromptMessage::Assistant {
            text: reply.parts.text(),
            tool_calls: reply.calls.iter().map(call).collect(),
        },
        Message::Result {
            call,
            content,
            is_error,
            images,
        } => PromptMessage::Tool {
            call_id: &call.id,
            name: &call.name,
            text: content,
            is_error,
            images: images.into_iter().map(image).collect(),
        },
    }
}

fn call(call: &ToolCall) -> PromptCall<'_> {
    PromptCall {
        id: &call.id,
        name: &call.name,
        arguments: &call.arguments,
    }
}

fn image(image: Image<'_>) -> PromptImage<'_> {
    match image.data {
        ImageData::Bytes { mime_type, .. } => PromptImage::MimeType(mime_type),
        ImageData::Link(url) => PromptImage::Url(url),
    }
}
