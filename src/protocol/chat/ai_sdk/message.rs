//! A stored message as the AI SDK's `UIMessage`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::chunk::{Metadata, Output, answer_id, json_or_text};
use crate::domain::{Channel, Progress};
use crate::protocol::chat::call::{CallOutcome, ShownCall};
use crate::protocol::chat::history::HistoryMessage;
use crate::protocol::view::View;
use crate::workspace::FileLink;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ChatMessage")]
pub struct Message {
    id: String,
    role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata>,
    parts: Vec<Part>,
}

#[derive(Serialize, JsonSchema)]
#[serde(
    tag = "type",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
#[schemars(inline)]
enum Part {
    StepStart,
    Text {
        text: String,
    },
    Reasoning {
        text: String,
    },
    File {
        url: String,
        media_type: String,
        filename: String,
    },
    #[serde(untagged)]
    Tool(Box<ToolPart>),
    #[serde(untagged)]
    Output(Output),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
struct ToolPart {
    /// `tool-NAME`
    r#type: String,
    tool_call_id: String,
    input: Value,
    provider_executed: bool,
    #[serde(flatten)]
    state: ToolState,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "state", rename_all_fields = "camelCase")]
#[schemars(inline)]
enum ToolState {
    #[serde(rename = "output-available")]
    Available { output: Value },
    #[serde(rename = "output-error")]
    Error { error_text: String },
    #[serde(rename = "output-denied")]
    Denied { approval: Denial },
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Denial {
    id: String,
    approved: bool,
}

impl HistoryMessage for Message {
    fn of_user(id: String, text: &str, attachments: Vec<FileLink>) -> Self {
        let files = attachments.into_iter().map(|file| Part::File {
            media_type: file.mime_type.unwrap_or("image/*").to_owned(),
            filename: file.name.to_owned(),
            url: file.url,
        });
        let has_text = !text.is_empty() || files.len() == 0;
        let text = has_text.then(|| Part::Text {
            text: text.to_owned(),
        });
        Self {
            id,
            role: "user",
            metadata: None,
            parts: files.chain(text).collect(),
        }
    }

    fn of_answer(view: View<'_>, turn: Progress<'_>) -> Vec<Self> {
        let (conversation, mut parts) = (view.conversation(), Vec::new());
        for (record, reply, calls) in turn.accepted_steps() {
            parts.push(Part::StepStart);
            parts.extend(reply.parts.runs().map(|(channel, text)| match channel {
                Channel::Text => Part::Text {
                    text: text.to_owned(),
                },
                Channel::Reasoning => Part::Reasoning {
                    text: text.to_owned(),
                },
            }));
            parts.extend(calls.iter().filter(|call| call.has_begun()).map(|call| {
                let shown = ShownCall::new(conversation, record.turn, record.position, call);
                tool_part(shown, CallOutcome::of(call))
            }));
        }
        // A message needs a part, and a turn may have failed before its first.
        if parts.is_empty() {
            parts.push(Part::StepStart);
        }
        parts.extend(Output::all_of(view, turn).into_iter().map(Part::Output));
        vec![Self {
            id: answer_id(conversation, turn.first().position),
            role: "assistant",
            metadata: Some(Metadata::of(view, turn)),
            parts,
        }]
    }
}

fn tool_part(call: ShownCall, outcome: CallOutcome) -> Part {
    let state = match outcome {
        CallOutcome::Output(text) => ToolState::Available {
            output: json_or_text(text),
        },
        CallOutcome::Error(text) => ToolState::Error {
            error_text: text.to_owned(),
        },
        CallOutcome::Denied(_) => ToolState::Denied {
            approval: Denial {
                id: call.id.clone(),
                approved: false,
            },
        },
    };
    Part::Tool(Box::new(ToolPart {
        r#type: format!("tool-{}", call.name),
        tool_call_id: call.id,
        input: json_or_text(&call.arguments),
        provider_executed: true,
        state,
    }))
}
