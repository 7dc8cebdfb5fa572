//! All that one request is written from, and the choices that the three APIs share.

use std::borrow::Cow;

use serde_json::Value;

use super::body::Body;
use crate::config::{ModelConfig, Provider};
use crate::domain::ToolCall;
use crate::model::prompt::{Message, Prompt};
use crate::model::quirks::{Quirk, Quirks};
use crate::model::replay::{Replay, ReplayItem};
use crate::model::vendor::Vendor;

/// Room for the JSON around one message, and for its escapes.
const MESSAGE_OVERHEAD: usize = 128;
/// Without this, a model that is told of attached files makes up what they hold.
const NO_TOOLS: &str =
    "You have no tools, so you cannot open or send files. Say so if you are asked to.";
pub const CACHE_CONTROL: &str = r#"{"type":"ephemeral"}"#;

pub struct Request<'a> {
    pub config: &'a ModelConfig,
    pub vendor: Vendor,
    pub quirks: &'a Quirks,
    pub prompt: &'a Prompt<'a>,
    pub system: Cow<'a, str>,
    pub replay: Replay<'a>,
    /// Definitions, separated by commas.
    pub our_tools: Cow<'a, str>,
    /// Those in the operator's `extra`, such as a vendor's web search.
    pub extra_tools: &'a [Value],
}

/// How many tools of ours one request may offer.
pub fn max_tools(config: &ModelConfig, vendor: Vendor) -> usize {
    vendor
        .max_tools(config.provider)
        .saturating_sub(extra_tools(config).len())
}

fn extra_tools(config: &ModelConfig) -> &[Value] {
    let tools = config.extra.get("tools").and_then(Value::as_array);
    tools.map_or(&[], Vec::as_slice)
}

impl<'a> Request<'a> {
    pub fn new(
        config: &'a ModelConfig,
        vendor: Vendor,
        quirks: &'a Quirks,
        prompt: &'a Prompt<'a>,
    ) -> Self {
        let ignores_choice = vendor == Vendor::Ollama || quirks.has(Quirk::IgnoresToolChoice);
        // Anthropic refuses calls in the history of a request that lists no tools.
        let must_hide = ignores_choice && !prompt.may_call_tools && vendor != Vendor::Anthropic;
        let is_omitted = config.extra.get("tools").is_some_and(Value::is_null);
        let (our_tools, extra_tools) = match must_hide || is_omitted {
            true => Default::default(),
            false => {
                let offer = quirks.tool_offer(max_tools(config, vendor));
                (
                    prompt.tools.offered_json(offer, config.provider),
                    extra_tools(config),
                )
            }
        };
        let system = match quirks.has(Quirk::NoTools) && prompt.tools.names().next().is_some() {
            true => format!("{}\n\n{NO_TOOLS}", prompt.system).into(),
            false => prompt.system.into(),
        };
        Self {
            replay: Replay::new(config, prompt, quirks.has(Quirk::StaleReasoning)),
            config,
            vendor,
            quirks,
            prompt,
            system,
            our_tools,
            extra_tools,
        }
    }

    /// Starts one of our fields, unless the operator's extra fields replace or remove it.
    pub fn field(&self, body: &mut Body, name: &str) -> bool {
        let is_ours = !self.config.extra.contains_key(name);
        if is_ours {
            body.key(name);
        }
        is_ours
    }

    /// Whether an extra field goes into this request as it is.
    pub fn takes_extra(&self, name: &str) -> bool {
        match name {
            "tools" => false,
            "tool_choice" => self.has_tools() && self.prompt.may_call_tools,
            "parallel_tool_calls" => self.has_tools(),
            // With a thinking budget, the calls in progress must start with the thinking left out.
            "thinking" if self.config.extra[name]["type"] == "enabled" => {
                !self.turn_lacks_thinking()
            }
            _ => true,
        }
    }

    /// Whether a step of the turn in progress goes back without its signed thinking.
    fn turn_lacks_thinking(&self) -> bool {
        let newest_first = self.prompt.messages.iter().rev();
        let mut turn = newest_first.take_while(|message| !matches!(message, Message::User { .. }));
        turn.any(|message| match message {
            _ if self.quirks.has(Quirk::StaleReasoning) => true,
            Message::Assistant(reply) => {
                reply.provider_data.is_some() && self.replay_items(message).is_empty()
            }
            _ => false,
        })
    }

    pub fn has_tools(&self) -> bool {
        !self.our_tools.is_empty() || !self.extra_tools.is_empty()
    }

    /// Whether to mark what Claude should cache. Other models cache without being asked.
    pub fn marks_cache(&self) -> bool {
        let id = &self.config.id;
        let is_claude = self.config.provider == Provider::Anthropic
            || id.starts_with("anthropic/")
            || self.vendor == Vendor::OpenRouter && id.contains("claude");
        is_claude
            && !self.quirks.has(Quirk::NoCacheControl)
            && !self.config.extra.contains_key("cache_control")
    }

    /// `message` is one of the prompt's.
    pub fn replay_items(&self, message: &Message<'a>) -> &[ReplayItem<'a>] {
        let index = self.prompt.messages.element_offset(message);
        index.map_or(&[], |index| self.replay.items_of(index))
    }

    /// A call's name and arguments as they are sent.
    pub fn sent_call(&self, call: &'a ToolCall) -> (Cow<'a, str>, Cow<'a, str>) {
        self.prompt.tools.renames().to_model(call)
    }

    pub fn size_guess(&self) -> usize {
        let sizes = self.prompt.messages.iter().map(|message| match message {
            Message::User { text, note, .. } => text.len() + note.len(),
            Message::Assistant(reply) => reply.parts.len(),
            Message::Result { call, content, .. } => call.arguments.len() + content.len(),
        });
        let messages: usize = sizes.map(|size| size + size / 16 + MESSAGE_OVERHEAD).sum();
        messages + self.system.len() + self.our_tools.len() + 4 * MESSAGE_OVERHEAD
    }
}
