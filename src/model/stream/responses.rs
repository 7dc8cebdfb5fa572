//! The events of OpenAI Responses.

use serde::Deserialize;
use serde_json::json;

use super::builder::ReplyBuilder;
use super::fields::{Raw, Text};
use super::reader::{EventError, EventReader, Flow};
use super::usage;
use crate::domain::Channel;
use crate::model::error::AttemptError;
use crate::model::replay::{ReplayKind, ReplyOffset};

/// What an item costs against the reply's limit, so that their number is bounded too.
const ITEM_WEIGHT: usize = 4096;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    delta: Raw<'a>,
    output_index: Option<i64>,
    item_id: Text<'a>,
    arguments: Raw<'a>,
    item: Raw<'a>,
    response: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    r#type: Text<'a>,
    id: Text<'a>,
    call_id: Text<'a>,
    name: Text<'a>,
    arguments: Raw<'a>,
    content: Raw<'a>,
    summary: Raw<'a>,
    encrypted_content: Text<'a>,
    phase: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    text: Text<'a>,
    refusal: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Response<'a> {
    status: Text<'a>,
    output: Option<Vec<Raw<'a>>>,
    usage: Raw<'a>,
    error: Raw<'a>,
    incomplete_details: Option<Incomplete<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Incomplete<'a> {
    reason: Text<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum ItemKind {
    Message,
    Reasoning,
    Call,
    /// A call of a tool that OpenAI runs, such as its web search.
    ServerTool,
}

/// An output item that has begun. A call's `offset.calls` is also its position among the builder's calls.
struct OpenItem {
    kind: ItemKind,
    index: Option<i64>,
    id: String,
    offset: ReplyOffset,
    /// The reasoning item or the message's phase, to send back.
    replay: Option<String>,
}

#[derive(Default)]
pub struct Responses {
    items: Vec<OpenItem>,
    /// How much text there was when the last message ended.
    settled_text: usize,
    has_refused: bool,
}

impl EventReader for Responses {
    fn event(&mut self, data: &str, builder: &mut ReplyBuilder) -> Result<Flow, EventError> {
        let event: Event = serde_json::from_str(data)?;
        if event.error.json().is_some() || &*event.r#type == "error" {
            return Err(EventError::reported(data));
        }
        let (index, delta) = (event.output_index, event.delta);
        match event.r#type.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" => builder.token(Channel::Text, &delta.text_or_json()?)?,
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                builder.token(Channel::Reasoning, &delta.text_or_json()?)?;
            }
            "reasoning_summary_part.done" => builder.token(Channel::Reasoning, "\n\n")?,
            "refusal.delta" => self.refuse(&delta.text_or_json()?, builder)?,
            "function_call_arguments.delta" => {
                let at = self
                    .open(ItemKind::Call, index, &event.item_id, builder)?
                    .offset
                    .calls;
                builder.extend_call(at, "", "", &delta.text_or_json()?)?;
            }
            "function_call_arguments.done" => {
                let item = Item {
                    id: event.item_id,
                    arguments: event.arguments,
                    ..Item::default()
                };
                self.call(index, &item, builder)?;
            }
            "output_item.added" => self.item(index, event.item, false, builder)?,
            "output_item.done" => self.item(index, event.item, true, builder)?,
            end @ ("completed" | "incomplete" | "failed") => {
                self.end(end, event.response, builder)?;
                return Ok(Flow::End);
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(&mut self, builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        for open in self.items.drain(..) {
            let kind = match open.kind {
                ItemKind::Message => ReplayKind::Phase,
                ItemKind::ServerTool => ReplayKind::ServerTool,
                ItemKind::Reasoning | ItemKind::Call => ReplayKind::Reasoning,
            };
            if let Some(json) = open.replay {
                builder.add_replay_item(kind, open.offset, json);
            }
        }
        Ok(())
    }
}

impl Responses {
    fn item(
        &mut self,
        index: Option<i64>,
        raw: Raw,
        is_done: bool,
        builder: &mut ReplyBuilder,
    ) -> Result<(), EventError> {
        let item: Item = serde_json::from_str(raw.json().unwrap_or("{}"))?;
        match &*item.r#type {
            "function_call" => self.call(index, &item, builder)?,
            "reasoning" => {
                let open = self.open(ItemKind::Reasoning, index, &item.id, builder)?;
                // With nothing stored, an item that is only an id could not be found again.
                let is_whole = !item.encrypted_content.is_empty() || item.content.json().is_some();
                if is_done && is_whole && open.replay.is_none() {
                    let json = reasoning_item(&item);
                    builder.reserve(json.len())?;
                    open.replay = Some(json);
                }
            }
            "message" => {
                let open = self.open(ItemKind::Message, index, &item.id, builder)?;
                if !item.phase.is_empty() && open.replay.is_none() {
                    builder.reserve(item.phase.len())?;
                    open.replay = Some(json!(*item.phase).to_string());
                }
                let was_streamed =
                    builder.offset().text_bytes > open.offset.text_bytes.min(self.settled_text);
                if is_done {
                    let parts = item.content.parse::<Vec<Part>>().filter(|_| !was_streamed);
                    for part in parts.unwrap_or_default() {
                        builder.token(Channel::Text, &part.text)?;
                        self.refuse(&part.refusal, builder)?;
                    }
                    self.settled_text = builder.offset().text_bytes;
                }
            }
            kind if kind.ends_with("_call") => {
                let open = self.open(ItemKind::ServerTool, index, &item.id, builder)?;
                if let Some(json) = raw.json().filter(|_| is_done && open.replay.is_none()) {
                    builder.reserve(json.len())?;
                    open.replay = Some(json.to_owned());
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whole arguments replace the pieces that came before.
    fn call(
        &mut self,
        index: Option<i64>,
        item: &Item,
        builder: &mut ReplyBuilder,
    ) -> Result<(), EventError> {
        let has_id = |id: &str| !item.call_id.is_empty() && id == &*item.call_id;
        let at = match builder.calls.iter().position(|call| has_id(&call.id)) {
            Some(at) if index.is_none() => at,
            _ => {
                let id = if item.id.is_empty() {
                    &item.call_id
                } else {
                    &item.id
                };
                self.open(ItemKind::Call, index, id, builder)?.offset.calls
            }
        };
        let arguments = item.arguments.text_or_json()?;
        if !arguments.is_empty() {
            builder.clear_arguments(at);
        }
        Ok(builder.extend_call(at, &item.call_id, &item.name, &arguments)?)
    }

    /// Finds an item by its index, else by its id, else as the newest of its kind; or begins it.
    fn open(
        &mut self,
        kind: ItemKind,
        index: Option<i64>,
        id: &str,
        builder: &mut ReplyBuilder,
    ) -> Result<&mut OpenItem, EventError> {
        let is_it = |open: &OpenItem| match (open.index, index) {
            _ if open.kind != kind => false,
            (Some(own), Some(index)) => own == index,
            _ => id.is_empty() || open.id.is_empty() || open.id == id,
        };
        let at = match self.items.iter().rposition(is_it) {
            Some(at) => at,
            None => {
                builder.reserve(ITEM_WEIGHT + id.len())?;
                let offset = builder.offset();
                if kind == ItemKind::Call {
                    builder.open_call()?;
                }
                self.items.push(OpenItem {
                    kind,
                    index,
                    id: id.to_owned(),
                    offset,
                    replay: None,
                });
                self.items.len() - 1
            }
        };
        Ok(&mut self.items[at])
    }

    fn refuse(&mut self, text: &str, builder: &mut ReplyBuilder) -> Result<(), EventError> {
        self.has_refused |= !text.is_empty();
        Ok(builder.token(Channel::Text, text)?)
    }

    fn end(
        &mut self,
        how: &str,
        response: Raw,
        builder: &mut ReplyBuilder,
    ) -> Result<(), EventError> {
        let response: Response = serde_json::from_str(response.json().unwrap_or("{}"))?;
        let ended = |way: &str| how == way || &*response.status == way;
        if ended("failed") || response.error.json().is_some() {
            return Err(EventError::reported(
                response.error.json().unwrap_or_default(),
            ));
        }
        // The last event lists every item again, with ids and indexes that gateways do not keep.
        // It counts for the kinds of item that nothing before it delivered.
        let (had_text, had_calls) = (builder.offset().text_bytes > 0, !builder.calls.is_empty());
        let had_reasoning = (self.items.iter())
            .any(|open| open.kind == ItemKind::Reasoning && open.replay.is_some());
        for (index, item) in (0..).zip(response.output.iter().flatten()) {
            let is_missing = match &*item.parse::<Item>().unwrap_or_default().r#type {
                "message" => !had_text,
                "function_call" => !had_calls,
                "reasoning" => !had_reasoning,
                _ => false,
            };
            if is_missing {
                self.item(Some(index), *item, true, builder)?;
            }
        }
        usage::read(response.usage, &mut builder.counts);
        let reason = response
            .incomplete_details
            .as_ref()
            .map(|details| &*details.reason);
        builder.finish_with(match reason.filter(|reason| !reason.is_empty()) {
            _ if self.has_refused => "refusal",
            Some(reason) => reason,
            None if ended("incomplete") => "incomplete",
            None if ended("cancelled") => "cancelled",
            None => "stop",
        });
        Ok(())
    }
}

/// Only the fields that the API takes as input.
fn reasoning_item(item: &Item) -> String {
    let summary = item
        .summary
        .parse::<serde_json::Value>()
        .unwrap_or(json!([]));
    let mut json = json!({"type": "reasoning", "id": *item.id, "summary": summary});
    if !item.encrypted_content.is_empty() {
        json["encrypted_content"] = json!(*item.encrypted_content);
    }
    if let Some(content) = item.content.parse() {
        json["content"] = content;
    }
    json.to_string()
}
