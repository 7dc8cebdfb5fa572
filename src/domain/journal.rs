//! A conversation is a journal that only grows. The model's history, the client's events and the
//! state of a running turn are all read from it, so they cannot disagree.
//!
//! These types are the storage format: change them only in ways that old journals still fit. They
//! refuse unknown fields, so that a replica never acts on half of what a newer one wrote.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::value::{json_weight, tree_overhead};
use super::{
    CallStatus, Caller, ClientTools, Decision, FileHandle, ImageRef, Parts, Position, Question,
    Replacement, Reply, Stop, Usage, shorten,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub position: Position,
    /// Where the user's message that began this turn stands.
    pub turn: Position,
    /// Epoch milliseconds, rising strictly within a conversation.
    pub at: i64,
    pub entry: Entry,
}

/// `call` is an index into the calls of the turn's latest reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Entry {
    User(Box<UserMessage>),
    Reply(Box<Reply>),
    Paused {
        call: usize,
        question: Question,
        expires_at: i64,
    },
    Answered(Box<Answer>),
    /// Saved before the calls run, so that a call which must not repeat never does.
    Started {
        calls: Vec<usize>,
    },
    /// What a running or deferred call has reported of itself.
    Progress {
        call: usize,
        message: String,
    },
    Result(Box<ToolResult>),
    /// Stands in for everything before `covers`, except that turn's own user message.
    Summary {
        text: String,
        covers: Position,
        covers_turn: Position,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
    },
    /// Another runner took the turn. Tokens that were not saved are void.
    Resumed {
        /// False when the last runner handed it over in an orderly shutdown.
        crashed: bool,
    },
    /// The model step starts over in the same runner. Tokens that were not saved are void.
    Retried,
    End(Outcome),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UserMessage {
    pub request_id: String,
    pub agent_id: String,
    pub caller: Caller,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImageRef>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileHandle>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    /// What the model is told beside the text. It is stored so that the prompt never shifts.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supports: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// The JSON Schema that the answer must fit, as JSON text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<String>,
    /// What the model reads in place of `text`, if that holds the tag of `info`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escaped_text: Option<String>,
    /// What the model is told last: the time, the verified user and the contexts.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub info: String,
    /// The backend's instructions, as the model is told them whenever they have changed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub instructions: String,
    /// The client's `context`, as JSON text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_tools: Option<ClientTools>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Replacement>,
}

impl UserMessage {
    pub fn new(caller: Caller, text: String) -> Self {
        Self {
            caller,
            text,
            request_id: String::new(),
            agent_id: String::new(),
            images: Vec::new(),
            files: Vec::new(),
            skipped: Vec::new(),
            note: String::new(),
            citations: Vec::new(),
            supports: Vec::new(),
            model: None,
            skill: None,
            idempotency_key: None,
            output_schema: None,
            escaped_text: None,
            info: String::new(),
            instructions: String::new(),
            context: None,
            client_tools: None,
            replaces: None,
        }
    }

    pub fn text_for_model(&self) -> &str {
        self.escaped_text.as_ref().unwrap_or(&self.text)
    }

    fn weight(&self) -> usize {
        let optional = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        let tools = self.client_tools.as_ref();
        let images = self.images.iter().map(|image| image.name().len());
        self.text.len()
            + self.note.len()
            + self.info.len()
            + self.instructions.len()
            + optional(&self.escaped_text)
            + optional(&self.context)
            + optional(&self.output_schema)
            + tools.map_or(0, |tools| tools.json().len())
            + images.sum::<usize>()
    }
}

/// An attachment that was left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub field: Field,
    pub index: usize,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Images,
    Files,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub call: usize,
    pub decision: Decision,
    /// `None` when the question expired, its turn was cancelled, or a deferred tool replied.
    pub by: Option<Caller>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolResult {
    pub call: usize,
    pub content: String,
    pub is_error: bool,
    /// What an error means for the call, where that is more than "failed". See [`Self::status`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_status: Option<CallStatus>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<ImageRef>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
    /// The tools that this call's search found. Later steps offer them to the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub found_tools: Vec<String>,
    /// The turn's directive, if it changed since the last result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub directive: Option<Directive>,
}

impl ToolResult {
    pub fn new(call: usize, status: CallStatus, content: String) -> Self {
        let is_plain = matches!(status, CallStatus::Done | CallStatus::Failed);
        Self {
            call,
            content,
            is_error: status != CallStatus::Done,
            error_status: (!is_plain).then_some(status),
            ..Self::default()
        }
    }

    pub fn status(&self) -> CallStatus {
        match self.is_error {
            true => self.error_status.unwrap_or(CallStatus::Failed),
            false => CallStatus::Done,
        }
    }
}

/// What the client is asked to do when the turn ends.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Directive {
    pub fields: Map<String, Value>,
    /// Added to `fields.files` at delivery, when their URLs are made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileHandle>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Citation {
    pub id: String,
    pub title: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    pub snippet: String,
    pub score: f32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    Cancelled,
    Failed(Failure),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    /// Plain words for the end user. They name no setting.
    pub message: String,
    /// What went wrong and which setting mends it. Only the log and the local user get this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

impl Entry {
    pub fn progress(call: usize, message: &str) -> Self {
        const MAX_CHARS: usize = 500;
        let message = shorten(message, MAX_CHARS, "…").into_owned();
        Self::Progress { call, message }
    }

    /// What a step had said when it was cut short.
    pub fn interrupted(parts: Parts) -> Self {
        Self::Reply(Box::new(Reply {
            parts,
            stop: Stop::Interrupted,
            ..Reply::default()
        }))
    }
}

impl ToolResult {
    /// The start of the text, which is all that clients are shown.
    pub fn preview(&self) -> Cow<'_, str> {
        const PREVIEW_CHARS: usize = 500;
        shorten(&self.content, PREVIEW_CHARS, "")
    }
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Cancelled => "cancelled",
            Self::Failed(_) => "failed",
        }
    }

    /// A failure that the end user can understand and act on.
    pub fn failed(message: impl ToString) -> Self {
        Self::Failed(Failure {
            message: message.to_string(),
            cause: None,
        })
    }

    /// A failure whose `cause` is the operator's business.
    pub fn failed_because(message: impl ToString, cause: impl ToString) -> Self {
        Self::Failed(Failure {
            message: message.to_string(),
            cause: Some(cause.to_string()),
        })
    }
}

impl Directive {
    /// About the length of its fields as JSON.
    pub fn weight(&self) -> usize {
        json_weight(&self.fields)
    }
}

impl Record {
    /// About how many bytes this takes in memory.
    pub fn memory(&self) -> usize {
        const OVERHEAD: usize = 300;
        let beside_text = match &self.entry {
            Entry::Result(result) => {
                let fields = result.directive.iter().flat_map(|d| d.fields.values());
                fields.map(tree_overhead).sum()
            }
            Entry::Reply(reply) => {
                let kept = reply.provider_data.iter().map(|kept| &kept.data);
                let kept = kept.map(|data| tree_overhead(data) + data.to_string().len());
                reply.parts.overhead() + kept.sum::<usize>()
            }
            _ => 0,
        };
        OVERHEAD + self.weight() + beside_text
    }

    /// About how many bytes this takes in the store.
    pub fn weight(&self) -> usize {
        const OVERHEAD: usize = 24;
        OVERHEAD
            + match &self.entry {
                Entry::User(user) => user.weight(),
                Entry::Reply(reply) => {
                    let calls = reply.calls.iter();
                    let calls = calls.map(|call| OVERHEAD + call.name.len() + call.arguments.len());
                    reply.parts.len() + calls.sum::<usize>()
                }
                Entry::Result(result) => {
                    let citations = result
                        .citations
                        .iter()
                        .map(|c| c.title.len() + c.snippet.len());
                    result.content.len()
                        + citations.sum::<usize>()
                        + result.directive.as_ref().map_or(0, Directive::weight)
                }
                Entry::Summary { text, .. } | Entry::Progress { message: text, .. } => text.len(),
                Entry::Answered(answer) => match &answer.decision {
                    Decision::Returned { result, .. } => result.len(),
                    _ => 0,
                },
                _ => 0,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Channel;

    #[test]
    fn a_reply_of_many_short_runs_counts_for_what_they_take_in_memory() {
        let runs = [Channel::Text, Channel::Reasoning].map(|channel| (channel, "a".to_owned()));
        let parts = Parts::from(Vec::from_iter(runs.into_iter().cycle().take(1000)));
        let record = Record {
            position: 1,
            turn: 0,
            at: 0,
            entry: Entry::interrupted(parts),
        };
        assert!(record.memory() > 1000 * size_of::<String>());
    }
}
