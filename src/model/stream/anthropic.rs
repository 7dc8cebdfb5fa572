//! The events of Anthropic Messages.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::builder::ReplyBuilder;
use super::fields::{Raw, Text};
use super::reader::{EventError, EventReader, Flow};
use super::usage::update;
use crate::domain::Channel;
use crate::model::error::AttemptError;
use crate::model::replay::{ReplayKind, ReplyOffset};

/// What a block costs against the reply's limit, so that their number is bounded too.
const BLOCK_WEIGHT: usize = 4096;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    index: Option<i64>,
    delta: Option<Content<'a>>,
    content_block: Raw<'a>,
    message: Raw<'a>,
    usage: Raw<'a>,
    error: Raw<'a>,
}

/// The fields of every kind of block and delta.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Content<'a> {
    r#type: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    data: Raw<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: Raw<'a>,
    partial_json: Text<'a>,
    stop_reason: Text<'a>,
    stop_details: Raw<'a>,
}

#[derive(Deserialize)]
struct StopDetails {
    explanation: String,
}

#[derive(Deserialize)]
struct Start<'a> {
    #[serde(borrow, default)]
    usage: Raw<'a>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheWrites>,
    output_tokens: Option<u64>,
    cost: Option<f64>,
}

#[derive(Deserialize)]
struct CacheWrites {
    ephemeral_1h_input_tokens: Option<u64>,
}

enum Block {
    Thinking {
        text: String,
        signature: String,
    },
    Redacted {
        data: String,
    },
    /// Its place among the builder's calls, and whether the start event gave its whole input.
    Call {
        at: usize,
        is_preset: bool,
    },
    /// A call or result of a tool that Anthropic runs, and the input that was streamed for it.
    ServerTool {
        block: Map<String, Value>,
        input: String,
    },
    Other,
}

#[derive(Default)]
pub struct Anthropic {
    blocks: Vec<(Option<i64>, ReplyOffset, Block)>,
    uncached_tokens: u64,
}

impl EventReader for Anthropic {
    fn event(&mut self, data: &str, builder: &mut ReplyBuilder) -> Result<Flow, EventError> {
        let event: Event = match serde_json::from_str(data) {
            Err(error) if error.is_data() && is_of_a_new_type(data) => return Ok(Flow::More),
            event => event?,
        };
        if event.error.json().is_some() {
            return Err(EventError::reported(data));
        }
        let delta = event.delta.unwrap_or_default();
        match &*event.r#type {
            "content_block_delta" if !delta.text.is_empty() => {
                builder.token(Channel::Text, &delta.text)?;
                return Ok(Flow::after_token(data, Channel::Text, &delta.text));
            }
            "content_block_delta" => self.extend(event.index, &delta, builder)?,
            "content_block_start" => {
                self.start(
                    event.index,
                    event.content_block.json().unwrap_or("{}"),
                    builder,
                )?;
            }
            "message_start" => {
                let start = event.message.parse::<Start>();
                self.count(start.map(|start| start.usage).unwrap_or_default(), builder);
            }
            "message_delta" => {
                self.count(event.usage, builder);
                if &*delta.stop_reason == "model_context_window_exceeded" && builder.is_empty() {
                    return Err(EventError::reported(&delta.stop_reason));
                }
                builder.finish_with(&delta.stop_reason);
                if let Some(details) = delta.stop_details.parse::<StopDetails>() {
                    builder.explanation = details.explanation;
                }
            }
            "message_stop" => {
                builder.stop.get_or_insert_default();
                return Ok(Flow::End);
            }
            "error" => return Err(EventError::reported(data)),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(&mut self, builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        for (_, offset, block) in self.blocks.drain(..) {
            let block = match block {
                Block::Thinking { text, signature }
                    if !(text.is_empty() && signature.is_empty()) =>
                {
                    json!({"type": "thinking", "thinking": text, "signature": signature})
                }
                Block::Redacted { data } => json!({"type": "redacted_thinking", "data": data}),
                Block::ServerTool { mut block, input } => {
                    if let Ok(input) = serde_json::from_str(&input) {
                        block.insert("input".into(), input);
                    }
                    builder.add_replay_item(
                        ReplayKind::ServerTool,
                        offset,
                        Value::from(block).to_string(),
                    );
                    continue;
                }
                _ => continue,
            };
            builder.add_replay_item(ReplayKind::Reasoning, offset, block.to_string());
        }
        Ok(())
    }
}

impl Anthropic {
    fn start(
        &mut self,
        index: Option<i64>,
        json: &str,
        builder: &mut ReplyBuilder,
    ) -> Result<(), EventError> {
        let content: &Content = &serde_json::from_str(json)?;
        let offset = builder.offset();
        let block = match &*content.r#type {
            "thinking" => Block::Thinking {
                text: String::new(),
                signature: String::new(),
            },
            "redacted_thinking" => {
                let data = content.data.text_or_json()?.to_owned();
                builder.reserve(data.len())?;
                Block::Redacted { data }
            }
            "tool_use" => {
                if let Some(&mut Block::Call { at, .. }) = self.block(index)
                    && index.is_some()
                    && (builder.calls[at].id.is_empty() || builder.calls[at].id == *content.id)
                {
                    return Ok(builder.extend_call(at, &content.id, &content.name, "")?);
                }
                let (at, input) = (builder.open_call()?, content.input.text_or_json()?);
                builder.extend_call(at, &content.id, &content.name, &input)?;
                Block::Call {
                    at,
                    is_preset: !input.is_empty(),
                }
            }
            kind if kind.ends_with("_tool_use") || kind.ends_with("_tool_result") => {
                builder.reserve(json.len())?;
                Block::ServerTool {
                    block: serde_json::from_str(json)?,
                    input: String::new(),
                }
            }
            _ => Block::Other,
        };
        builder.reserve(BLOCK_WEIGHT)?;
        self.blocks.push((index, offset, block));
        builder.token(Channel::Text, &content.text)?;
        self.extend(index, content, builder)
    }

    fn extend(
        &mut self,
        index: Option<i64>,
        delta: &Content,
        builder: &mut ReplyBuilder,
    ) -> Result<(), EventError> {
        builder.token(Channel::Reasoning, &delta.thinking)?;
        match self.block(index) {
            Some(Block::Thinking { text, signature }) => {
                text.push_str(&delta.thinking);
                if *signature != *delta.signature {
                    builder.reserve(delta.signature.len())?;
                    signature.push_str(&delta.signature);
                }
            }
            Some(Block::ServerTool { input, .. }) => {
                builder.reserve(delta.partial_json.len())?;
                input.push_str(&delta.partial_json);
            }
            Some(Block::Call { at, is_preset }) if !delta.partial_json.is_empty() => {
                if std::mem::take(is_preset) {
                    builder.clear_arguments(*at);
                }
                builder.extend_call(*at, "", "", &delta.partial_json)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The newest block of that index, or the newest of all where there is no index to go by.
    fn block(&mut self, index: Option<i64>) -> Option<&mut Block> {
        let mut blocks = self.blocks.iter_mut().rev();
        let found = blocks.find(|(own, ..)| index.is_none() || own.is_none() || *own == index);
        found.map(|(.., block)| block)
    }

    fn count(&mut self, usage: Raw, builder: &mut ReplyBuilder) {
        let Some(usage) = usage.parse::<Usage>() else {
            return;
        };
        let counts = &mut builder.counts;
        update(&mut self.uncached_tokens, usage.input_tokens);
        update(&mut counts.cache_read, usage.cache_read_input_tokens);
        update(&mut counts.cache_written, usage.cache_creation_input_tokens);
        let for_1h = usage
            .cache_creation
            .and_then(|writes| writes.ephemeral_1h_input_tokens);
        update(&mut counts.cache_written_for_1h, for_1h);
        update(&mut counts.completion, usage.output_tokens);
        let cached = counts.cache_read.saturating_add(counts.cache_written);
        counts.prompt = self.uncached_tokens.saturating_add(cached);
        counts.cost_usd = usage.cost.or(counts.cost_usd);
    }
}

/// An event of a type that we do not know may give our fields other shapes.
fn is_of_a_new_type(data: &str) -> bool {
    let event: Value = serde_json::from_str(data).unwrap_or_default();
    let known = [
        "content_block_start",
        "content_block_delta",
        "message_delta",
        "error",
    ];
    event["type"]
        .as_str()
        .is_some_and(|kind| !known.contains(&kind))
}
