//! Which model to call, and how.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::Secret;

/// The id of the built-in model, which needs no account.
pub const DEMO_MODEL: &str = "demo";

/// The API that a model server speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// Chat Completions, and so every compatible server.
    Openai,
    /// OpenAI's Responses API.
    OpenaiResponses,
    /// Anthropic's Messages API.
    Anthropic,
}

impl Provider {
    /// The API to use when none is named. OpenAI's current models take tools only on Responses,
    /// while Chat Completions is the one that every other server has.
    pub(super) fn default_at(url: Option<&Url>) -> Self {
        let is_openai = |host: &str| host == "api.openai.com" || host.ends_with(".api.openai.com");
        match url {
            None => Self::OpenaiResponses,
            Some(url) if url.path().contains("/chat/completions") => Self::Openai,
            Some(url) if url.host_str().is_some_and(is_openai) => Self::OpenaiResponses,
            Some(_) => Self::Openai,
        }
    }
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    /// Defaults to `input`.
    pub cached_input: Option<f64>,
}

impl Prices {
    pub(super) fn are_valid(self) -> bool {
        let mut all = [self.input, self.output]
            .into_iter()
            .chain(self.cached_input);
        all.all(|price| price.is_finite() && price >= 0.0)
    }
}

#[derive(Debug, Clone)]
pub struct ModelConfig {
    pub id: String,
    pub provider: Provider,
    /// `None` is the provider's own.
    pub url: Option<Url>,
    pub api_key: Option<Secret>,
    pub headers: BTreeMap<String, Secret>,
    /// Fields added to every request. They win over ours, and `null` removes one of ours.
    pub extra: Map<String, Value>,
    pub max_output_tokens: Option<u32>,
    /// What a prompt and its reply may hold together.
    pub context_tokens: Option<usize>,
    pub prices: Option<Prices>,
    pub first_byte_timeout: Duration,
    pub silence_timeout: Duration,
    pub retries: u32,
}

impl ModelConfig {
    /// The tokens of a context of this size that are kept free for the reply.
    pub fn reply_room(&self, context_tokens: usize) -> usize {
        let wanted = self.max_output_tokens.map(|tokens| tokens as usize);
        wanted.unwrap_or(context_tokens / 5).min(context_tokens / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn responses_is_the_default_only_at_openai() {
        assert_eq!(Provider::default_at(None), Provider::OpenaiResponses);
        for (url, provider) in [
            ("https://eu.api.openai.com/v1", Provider::OpenaiResponses),
            (
                "https://api.openai.com/v1/chat/completions",
                Provider::Openai,
            ),
            ("http://localhost:11434/v1", Provider::Openai),
        ] {
            assert_eq!(Provider::default_at(url.parse().ok().as_ref()), provider);
        }
    }
}
