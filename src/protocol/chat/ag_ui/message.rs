//! Stored messages in AG-UI's form, under the ids that the events gave them.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::domain::{Citation, Progress, Skipped};
use crate::protocol::chat::call::{CallOutcome, ShownCall};
use crate::protocol::chat::history::HistoryMessage;
use crate::protocol::chat::outputs::Outputs;
use crate::protocol::error::ClientError;
use crate::protocol::view::View;
use crate::workspace::FileLink;

#[derive(Serialize, JsonSchema)]
#[serde(
    tag = "role",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
#[schemars(rename = "AgUiMessage")]
pub enum Message {
    User {
        id: String,
        content: UserContent,
    },
    Reasoning {
        id: String,
        content: String,
    },
    Assistant {
        id: String,
        #[serde(skip_serializing_if = "String::is_empty")]
        content: String,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall>,
    },
    Tool {
        id: String,
        tool_call_id: String,
        content: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    Activity {
        id: String,
        #[serde(flatten)]
        activity: Activity,
    },
}

/// What an assistant's message has no place for.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "activityType", content = "content", rename_all = "lowercase")]
#[schemars(inline)]
pub enum Activity {
    Sources {
        sources: Vec<Citation>,
    },
    /// Its `files` are those that the turn has sent.
    Directive(Map<String, Value>),
    Skipped {
        skipped: Vec<Skipped>,
    },
    Error(ClientError),
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum UserContent {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
#[schemars(inline)]
pub enum Part {
    Text { text: String },
    Image { source: Source, metadata: Named },
    Document { source: Source, metadata: Named },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub struct Source {
    r#type: &'static str,
    value: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Named {
    filename: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct ToolCall {
    id: String,
    r#type: &'static str,
    function: Function,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Function {
    name: String,
    arguments: String,
}

pub(super) fn reasoning_id(reply_id: &str) -> String {
    format!("{reply_id}-reasoning")
}

pub(super) fn result_id(call: &ShownCall) -> String {
    format!("{}-result", call.id)
}

impl Activity {
    /// Those of a turn that has ended, each with its message's id.
    pub(super) fn all_of(view: View<'_>, turn: Progress<'_>) -> Vec<(String, Self)> {
        let outputs = Outputs::of(view, turn);
        let sources = Vec::from_iter(outputs.citations.into_iter().cloned());
        let skipped = outputs.skipped.to_vec();
        let all = [
            (
                "sources",
                (!sources.is_empty()).then_some(Self::Sources { sources }),
            ),
            ("directive", outputs.directive.map(Self::Directive)),
            (
                "skipped",
                (!skipped.is_empty()).then_some(Self::Skipped { skipped }),
            ),
            ("error", view.failure(turn).map(Self::Error)),
        ];
        let id = |name| view.conversation().part_id(turn.first().position, name);
        let present = all
            .into_iter()
            .filter_map(|(name, activity)| Some((id(name), activity?)));
        present.collect()
    }
}

impl HistoryMessage for Message {
    fn of_user(id: String, text: &str, attachments: Vec<FileLink>) -> Self {
        let text = text.to_owned();
        if attachments.is_empty() {
            let content = UserContent::Text(text);
            return Self::User { id, content };
        }
        let files = attachments.into_iter().map(|file| {
            let metadata = Named {
                filename: file.name.to_owned(),
            };
            let source = Source {
                r#type: "url",
                value: file.url,
                mime_type: file.mime_type.map(str::to_owned),
            };
            match file
                .mime_type
                .is_none_or(|known| known.starts_with("image/"))
            {
                true => Part::Image { source, metadata },
                false => Part::Document { source, metadata },
            }
        });
        let text = (!text.is_empty()).then_some(Part::Text { text });
        let content = UserContent::Parts(text.into_iter().chain(files).collect());
        Self::User { id, content }
    }

    fn of_answer(view: View<'_>, turn: Progress<'_>) -> Vec<Self> {
        let (conversation, mut messages) = (view.conversation(), Vec::new());
        for (record, reply, calls) in turn.accepted_steps() {
            let id = conversation.entry_id(record.position).to_string();
            let content = reply.parts.reasoning().into_owned();
            if !content.is_empty() {
                let id = reasoning_id(&id);
                messages.push(Self::Reasoning { id, content });
            }
            let begun = calls.iter().filter(|call| call.has_begun());
            let (tool_calls, results): (Vec<_>, Vec<_>) = begun
                .map(|call| {
                    let shown = ShownCall::new(conversation, record.turn, record.position, call);
                    call_and_result(shown, &CallOutcome::of(call))
                })
                .unzip();
            let content = reply.parts.text().into_owned();
            if !content.is_empty() || !tool_calls.is_empty() {
                messages.push(Self::Assistant {
                    id,
                    content,
                    tool_calls,
                });
            }
            messages.extend(results);
        }
        if turn.outcome().is_some() {
            let activities = Activity::all_of(view, turn).into_iter();
            messages.extend(activities.map(|(id, activity)| Self::Activity { id, activity }));
        }
        messages
    }
}

fn call_and_result(call: ShownCall, outcome: &CallOutcome) -> (ToolCall, Message) {
    let content = outcome.text().to_owned();
    let result = Message::Tool {
        id: result_id(&call),
        tool_call_id: call.id.clone(),
        error: (!matches!(outcome, CallOutcome::Output(_))).then(|| content.clone()),
        content,
    };
    let ShownCall {
        id,
        name,
        arguments,
        ..
    } = call;
    let function = Function { name, arguments };
    (
        ToolCall {
            id,
            r#type: "function",
            function,
        },
        result,
    )
}
