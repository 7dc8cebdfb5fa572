//! The chunks of OpenAI Chat Completions, and of the servers that imitate it.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::builder::ReplyBuilder;
use super::chat_calls::Calls;
use super::fields::{First, Raw, Text};
use super::finish_reason::stop_for;
use super::reader::{EventError, EventReader, Flow};
use super::think_tags::ThinkTags;
use super::usage;
use crate::domain::{Channel, Stop};
use crate::model::error::AttemptError;
use crate::model::replay::{ReplayKind, ReplyOffset};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Chunk<'a> {
    choices: Option<First<Choice<'a>>>,
    usage: Raw<'a>,
    system_fingerprint: Raw<'a>,
    error: Raw<'a>,
    /// Mistral's and older vLLM's errors have it at the top.
    message: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Choice<'a> {
    delta: Option<Delta<'a>>,
    finish_reason: Text<'a>,
    /// The provider's own reason, which OpenRouter may have turned into `stop`.
    native_finish_reason: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Delta<'a> {
    /// A string, or Mistral's list of parts.
    content: Raw<'a>,
    reasoning_content: Text<'a>,
    reasoning: Raw<'a>,
    refusal: Text<'a>,
    tool_calls: Raw<'a>,
    reasoning_details: Raw<'a>,
    extra_content: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ContentPart<'a> {
    text: Text<'a>,
    thinking: Raw<'a>,
}

#[derive(Default)]
pub struct Chat {
    calls: Calls,
    think_tags: ThinkTags,
    reasoning_details: Vec<Map<String, Value>>,
    has_refused: bool,
}

impl EventReader for Chat {
    fn event(&mut self, data: &str, builder: &mut ReplyBuilder) -> Result<Flow, EventError> {
        let chunk: Chunk = serde_json::from_str(data)?;
        let choice = chunk.choices.and_then(|first| first.0);
        if chunk.error.json().is_some() || choice.is_none() && chunk.message.json().is_some() {
            return Err(EventError::reported(data));
        }
        let choice = choice.unwrap_or_default();
        if let Some(error) = choice.error.json() {
            return Err(EventError::reported(error));
        }
        let delta = choice.delta.unwrap_or_default();
        let reasoning = delta
            .reasoning_content
            .or(delta.reasoning.parse().unwrap_or_default());
        if chunk.system_fingerprint.json() == Some(r#""fp_ollama""#) {
            builder.note_ollama()?;
        }
        builder.token(Channel::Reasoning, &reasoning)?;
        let rare = [
            chunk.usage,
            delta.tool_calls,
            delta.reasoning_details,
            delta.extra_content,
        ];
        if rare.iter().all(|field| field.json().is_none())
            && choice.finish_reason.is_empty()
            && delta.refusal.is_empty()
        {
            if delta.content.json().is_none() {
                return Ok(Flow::after_token(data, Channel::Reasoning, &reasoning));
            }
            if reasoning.is_empty()
                && self.think_tags.is_past()
                && let Some(text) = delta.content.parse::<Text>()
            {
                builder.token(Channel::Text, &text)?;
                return Ok(Flow::after_token(data, Channel::Text, &text));
            }
        }
        match delta.content.json() {
            Some(parts) if parts.starts_with('[') => {
                read_content(delta.content, Channel::Text, builder)?
            }
            _ => self
                .think_tags
                .content(&delta.content.text_or_json()?, builder)?,
        }
        builder.token(Channel::Text, &delta.refusal)?;
        self.has_refused |= !delta.refusal.is_empty();
        self.calls
            .read(delta.tool_calls, delta.extra_content, builder)?;
        if let Some(details) = delta.reasoning_details.parse::<Vec<_>>() {
            builder.reserve(details.iter().map(weigh_detail).sum())?;
            details
                .into_iter()
                .for_each(|detail| self.add_detail(detail));
        }
        usage::read(chunk.usage, &mut builder.counts);
        if !choice.finish_reason.is_empty() {
            builder.finish_with(&choice.finish_reason);
            let native: Text = choice.native_finish_reason.parse().unwrap_or_default();
            if matches!(stop_for(&native), Some(Stop::Length | Stop::Refused)) {
                builder.finish_with(&native);
            }
        }
        Ok(Flow::More)
    }

    fn done(&mut self, builder: &mut ReplyBuilder) {
        // Without a finish reason, a call that has no arguments yet may have been cut off.
        let last = builder.calls.last();
        if last.is_none_or(|call| !call.arguments.trim().is_empty()) {
            builder.stop.get_or_insert_default();
        }
    }

    fn finish(&mut self, builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        if self.has_refused {
            builder.stop = Some(Stop::Refused);
        }
        if !self.reasoning_details.is_empty() {
            let details = Value::from_iter(self.reasoning_details.drain(..));
            builder.add_replay_item(
                ReplayKind::Reasoning,
                ReplyOffset::default(),
                details.to_string(),
            );
        }
        self.calls.finish(builder);
        self.think_tags.finish(builder)
    }
}

impl Chat {
    /// OpenRouter streams the text of one detail in pieces, and wants it back whole.
    fn add_detail(&mut self, detail: Map<String, Value>) {
        let continues = |last: &&mut Map<String, Value>| {
            let is_signed = last
                .get("signature")
                .and_then(Value::as_str)
                .is_some_and(|s| !s.is_empty());
            let has_text = detail
                .get("text")
                .and_then(Value::as_str)
                .is_some_and(|s| !s.is_empty());
            ["type", "index"]
                .iter()
                .all(|name| last.get(*name) == detail.get(*name))
                && !detail.contains_key("data")
                && !(is_signed && has_text)
        };
        let Some(last) = self.reasoning_details.last_mut().filter(continues) else {
            return self.reasoning_details.push(detail);
        };
        for (name, value) in detail {
            match (last.get_mut(&name), value) {
                (Some(Value::String(text)), Value::String(more))
                    if name == "text" || name == "summary" =>
                {
                    text.push_str(&more);
                }
                (_, value) if value.is_null() || value == "" => {}
                (_, value) => _ = last.insert(name, value),
            }
        }
    }
}

/// About the bytes that a detail adds, and never none.
fn weigh_detail(detail: &Map<String, Value>) -> usize {
    let sizes = detail.iter().map(|(name, value)| match value {
        Value::String(text) => name.len() + text.len(),
        other => name.len() + other.to_string().len(),
    });
    sizes.sum::<usize>() + 1
}

fn read_content(
    content: Raw,
    channel: Channel,
    builder: &mut ReplyBuilder,
) -> Result<(), EventError> {
    let Some(parts) = content.json().filter(|json| json.starts_with('[')) else {
        return Ok(builder.token(channel, &content.text_or_json()?)?);
    };
    for part in serde_json::from_str::<Vec<ContentPart>>(parts)? {
        if channel == Channel::Text {
            read_content(part.thinking, Channel::Reasoning, builder)?;
        }
        builder.token(channel, &part.text)?;
    }
    Ok(())
}
