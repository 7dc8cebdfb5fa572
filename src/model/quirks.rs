//! Where a server departs from the API that it speaks: guessed from its name, then learned from
//! its errors.

use std::collections::BTreeMap;

use super::prompt::Prompt;
use super::provider_error::ProviderError;
use super::tool_specs::{ToolFix, ToolOffer, ToolSpecs};
use super::vendor::Vendor;
use crate::config::{ModelConfig, Provider};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    NoStreamOptions,
    /// Wants `max_completion_tokens` for `max_tokens`.
    MaxCompletionTokens,
    /// Takes tools only with `reasoning_effort: "none"`.
    ToolsWithoutReasoning,
    NoTools,
    /// Calls tools despite `tool_choice: "none"`, so a last step must be offered none.
    IgnoresToolChoice,
    /// Refuses a tool's schema, without saying whose.
    MinimalSchemas,
    /// Wants `reasoning_content` back.
    EchoReasoning,
    /// Wants a thought signature even on calls that another model made.
    SignedCalls,
    /// Wants call ids of nine letters and digits.
    ShortIds,
    /// Takes a user message only at the start or after an assistant message.
    AlternatingRoles,
    NoCacheControl,
    /// Refuses the `max_tokens` that we choose when none is set.
    SmallOutput,
    NoEncryptedReasoning,
    /// Refuses the signed reasoning in this prompt, as after a change of account. That says nothing
    /// of other conversations, so the reply records it and the model does not.
    StaleReasoning,
    /// Refuses structured output. The client's schema may be the cause, so this is not remembered.
    NoOutputFormat,
}

const NO_TOOLS: &[&str] = &[
    "does not support tools",
    "support tool use",
    "support function calling",
    "tool calling` is not supported",
    "tool calling is not supported",
    "function calling is not",
    "tools is not supported",
    "tools are not supported",
    "enable-auto-tool-choice",
    "requires --jinja",
];
const BAD_OUTPUT_FORMAT: &[&str] = &[
    "format",
    "schema",
    "output_config",
    "json",
    "grammar",
    "structured",
];
const BAD_SCHEMA: &[&str] = &[
    "json schema",
    "json-schema",
    "input_schema",
    "invalid schema",
    "function.parameters",
    "function_declarations",
    "parse grammar",
];

/// The words of an error that switch each quirk on, or off if it was on.
fn triggers(provider: Provider) -> &'static [(Quirk, &'static [&'static str])] {
    use Quirk::*;
    match provider {
        Provider::Openai => &[
            (NoStreamOptions, &["stream_options", "include_usage"]),
            (MaxCompletionTokens, &["max_completion_tokens"]),
            (ToolsWithoutReasoning, &["reasoning_effort"]),
            (EchoReasoning, &["reasoning_content"]),
            (NoCacheControl, &["cache_control"]),
            (SignedCalls, &["missing a thought_signature"]),
            (
                ShortIds,
                &["length of 9", "length 9", "].id'", "].tool_call_id'"],
            ),
            (
                AlternatingRoles,
                &["after role 'tool'", "must alternate", "successive user"],
            ),
            (
                StaleReasoning,
                &["signature", "reasoning_details", "encrypted"],
            ),
        ],
        Provider::Anthropic => &[
            (NoCacheControl, &["cache_control"]),
            (
                StaleReasoning,
                &[
                    "signature",
                    "`thinking`",
                    "thinking block",
                    "server_tool_use",
                    "srvtoolu_",
                ],
            ),
            (SmallOutput, &["max_tokens"]),
        ],
        Provider::OpenaiResponses => &[
            (
                NoEncryptedReasoning,
                &["encrypted content is not supported", "'include'"],
            ),
            (
                StaleReasoning,
                &["encrypted", "'reasoning'", "'rs_", "item with id"],
            ),
        ],
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Quirks {
    bits: u16,
    /// By the name that is sent.
    tools: BTreeMap<String, ToolFix>,
}

/// One change to a request that its server refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Adaptation {
    Set(Quirk, bool),
    Tool(String, ToolFix),
}

impl Quirks {
    pub fn guess(config: &ModelConfig, vendor: Vendor) -> Self {
        let id = config.id.to_ascii_lowercase();
        let reasons = ["o1", "o3", "o4", "gpt-5", "gpt-6"]
            .iter()
            .any(|name| id.starts_with(name));
        let is_openai = matches!(vendor, Vendor::OpenAi | Vendor::Azure) || reasons;
        let is_mistral = vendor == Vendor::Mistral || id.contains("stral") || id.contains("xtral");
        let is_google = matches!(vendor, Vendor::Gemini | Vendor::Vertex);
        let mut quirks = Self::default();
        for (quirk, holds) in [
            (Quirk::MaxCompletionTokens, is_openai && !is_mistral),
            (Quirk::EchoReasoning, vendor == Vendor::DeepSeek),
            (Quirk::SignedCalls, is_google && id.contains("gemini")),
            (Quirk::ShortIds, is_mistral),
            (Quirk::AlternatingRoles, is_mistral),
        ] {
            quirks.apply(&Adaptation::Set(quirk, holds));
        }
        quirks
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.bits & (1 << quirk as u16) != 0
    }

    pub fn apply(&mut self, adaptation: &Adaptation) {
        match adaptation {
            Adaptation::Set(quirk, true) => self.bits |= 1 << *quirk as u16,
            Adaptation::Set(quirk, false) => self.bits &= !(1 << *quirk as u16),
            Adaptation::Tool(name, fix) => _ = self.tools.insert(name.clone(), *fix),
        }
    }

    pub fn tool_offer(&self, limit: usize) -> ToolOffer<'_> {
        ToolOffer {
            fixes: &self.tools,
            minimal_schemas: self.has(Quirk::MinimalSchemas),
            limit: if self.has(Quirk::NoTools) { 0 } else { limit },
        }
    }

    /// What to try after `error`. No quirk among `tried` is switched again, so trying ends.
    pub fn adaptation(
        &self,
        error: &ProviderError,
        tried: &[Adaptation],
        provider: Provider,
        prompt: &Prompt,
    ) -> Option<Adaptation> {
        // This comes first, so that a client's schema is never taken for a fault of our tools.
        if prompt.output.is_some()
            && !self.has(Quirk::NoOutputFormat)
            && error.mentions(BAD_OUTPUT_FORMAT)
        {
            return Some(Adaptation::Set(Quirk::NoOutputFormat, true));
        }
        if let Some(name) = self.blamed_tool(error, prompt.tools) {
            let fix = match self.tools.contains_key(name) {
                true => ToolFix::LeftOut,
                false => ToolFix::MinimalSchema,
            };
            return Some(Adaptation::Tool(name.to_owned(), fix));
        }
        let is_untried = |quirk| {
            !tried
                .iter()
                .any(|tried| matches!(tried, Adaptation::Set(other, _) if *other == quirk))
        };
        // Such a model has its tools on Responses, which the operator should be told.
        let has_other_api = error.mentions(&["v1/responses"]);
        let of_tools = [
            (Quirk::NoTools, NO_TOOLS),
            (Quirk::MinimalSchemas, BAD_SCHEMA),
        ];
        let of_tools = of_tools
            .iter()
            .filter(|(quirk, _)| !self.has(*quirk) && !has_other_api);
        let mut triggers = triggers(provider).iter().chain(of_tools);
        let (quirk, _) =
            triggers.find(|(quirk, words)| is_untried(*quirk) && error.mentions(words))?;
        Some(Adaptation::Set(*quirk, !self.has(*quirk)))
    }

    /// Providers point at a tool by its place in the request, or by its name.
    fn blamed_tool<'a>(&self, error: &ProviderError, tools: &'a ToolSpecs) -> Option<&'a str> {
        let mut offered = tools.offered(self.tool_offer(usize::MAX));
        let index = ["function_declarations[", "tools[", "tools."]
            .into_iter()
            .find_map(|before| error.number_after(before));
        let blamed = match index {
            Some(index) => offered.nth(index),
            None => offered.find(|spec| {
                error.mentions(&[&format!(
                    "schema for function '{}'",
                    spec.name.to_ascii_lowercase()
                )])
            }),
        };
        blamed.map(|spec| spec.name.as_str())
    }
}

impl Adaptation {
    /// Whether it holds for every conversation.
    pub fn is_lasting(&self) -> bool {
        !matches!(
            self,
            Self::Set(Quirk::StaleReasoning | Quirk::NoOutputFormat, _)
        )
    }

    pub fn changes_tools(&self) -> bool {
        matches!(
            self,
            Self::Tool(..) | Self::Set(Quirk::MinimalSchemas | Quirk::NoTools, _)
        )
    }

    /// What the operator loses by it, if anything.
    pub fn loss(&self) -> Option<String> {
        Some(match self {
            Self::Set(Quirk::ToolsWithoutReasoning, true) => "reasoning is switched off, since the model takes tools only without it; `--provider openai-responses` has both".into(),
            Self::Set(Quirk::NoTools, true) => "the model takes no tools, so it cannot read or send files; choose a --model that takes them".into(),
            Self::Set(Quirk::SmallOutput, true) => "replies are limited to 4096 tokens; set `max_output_tokens`".into(),
            Self::Set(Quirk::NoCacheControl, true) => "prompts are not cached".into(),
            Self::Set(Quirk::NoStreamOptions, true) => "the server may report no usage".into(),
            Self::Set(Quirk::MinimalSchemas, true) => "tools are offered with minimal schemas".into(),
            Self::Tool(name, ToolFix::MinimalSchema) => format!("the tool {name} is offered with a minimal schema"),
            Self::Tool(name, ToolFix::LeftOut) => format!("the tool {name} is no longer offered"),
            Self::Set(..) => return None,
        })
    }
}
