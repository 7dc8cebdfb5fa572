//! Language models behind one interface.
//!
//! `request` writes a [`Prompt`] in a provider's terms, `stream` reads the answer back into ours,
//! and `remote` joins the two with retries.

mod calls;
mod check;
mod context_size;
mod demo;
mod endpoint;
mod error;
mod limits;
mod ollama;
mod prompt;
mod provider_error;
mod quirks;
mod remote;
mod renames;
mod replay;
mod request;
mod retry;
mod schema;
mod sink;
mod stream;
#[cfg(test)]
mod tests;
mod tokens;
mod tool_specs;
mod vendor;

use std::sync::Arc;

pub use calls::new_call_id;
pub use error::{InvalidModel, ModelError, ModelErrorKind};
pub use prompt::{
    Image, ImageData, Message, OutputFormat, Prompt, PromptSource, TextPrompt, attachment_line,
    reply_tokens,
};
pub use retry::Retries;
pub use schema::inline_schema;
pub use sink::TokenSink;
pub use tokens::{BYTES_PER_TOKEN, TOKENS_PER_IMAGE, TOKENS_PER_MESSAGE, estimate_tokens};
pub use tool_specs::ToolSpecs;

use crate::config::{DEMO_MODEL, ModelConfig};
use crate::domain::{Reply, Usage};
use crate::http_client::HttpClient;
use remote::Remote;

pub struct Model {
    /// `None` is the demo model.
    remote: Option<Remote>,
}

impl Model {
    pub fn new(config: ModelConfig, http: Arc<HttpClient>) -> Result<Self, InvalidModel> {
        let is_demo = config.id == DEMO_MODEL && config.url.is_none();
        let remote = (!is_demo).then(|| Remote::new(config, http)).transpose()?;
        Ok(Self { remote })
    }

    pub fn id(&self) -> &str {
        self.config().map_or(DEMO_MODEL, |config| &config.id)
    }

    /// OpenTelemetry's `gen_ai.provider.name`.
    pub fn provider_name(&self) -> &'static str {
        let name = |remote: &Remote| remote.vendor().name(remote.config.provider);
        self.remote.as_ref().map_or("turnwire", name)
    }

    /// How many tools of ours one request may offer.
    pub fn max_tools(&self) -> usize {
        self.remote.as_ref().map_or(usize::MAX, Remote::max_tools)
    }

    /// How many images one request may hold.
    pub fn max_images(&self) -> usize {
        self.remote.as_ref().map_or(usize::MAX, Remote::max_images)
    }

    /// Keeps a limit that the provider named, once a request within it has worked.
    pub fn remember_max_images(&self, limit: usize) {
        if let Some(remote) = &self.remote {
            remote.remember_max_images(limit);
        }
    }

    /// How many tokens a prompt may have and still leave room for the reply, if that is known.
    pub fn max_prompt_tokens(&self) -> Option<usize> {
        let remote = self.remote.as_ref()?;
        let context = remote.context.tokens()?;
        Some(context - remote.config.reply_room(context))
    }

    /// Asks the server whether the key and the model's id are right, and says what is not.
    pub async fn find_mistake(&self) -> Option<String> {
        self.remote.as_ref()?.find_mistake().await
    }

    pub fn is_demo(&self) -> bool {
        self.remote.is_none()
    }

    /// Whether the model is on the provider's own server with no key, which cannot work.
    pub fn lacks_key(&self) -> bool {
        self.remote.as_ref().is_some_and(Remote::lacks_key)
    }

    /// Asks for one step. The text goes to `sink` alone, and the reply's `parts` stay empty.
    /// Dropping the future cancels the request, and `sink` gets nothing after that.
    pub async fn reply(
        &self,
        prompt: &impl PromptSource,
        retries: &mut Retries,
        sink: &TokenSink,
    ) -> Result<Reply, ModelError> {
        match &self.remote {
            Some(remote) => remote.reply(prompt, retries, sink).await,
            None => Ok(prompt.with_prompt(|prompt| demo::reply(prompt, sink))),
        }
    }

    /// These counts, with their cost if the model has prices.
    pub fn priced(&self, prompt: u64, completion: u64) -> Usage {
        let counts = stream::TokenCounts {
            prompt,
            completion,
            ..Default::default()
        };
        let prices = self.config().and_then(|config| config.prices);
        counts.usage(prices).unwrap_or_default()
    }

    fn config(&self) -> Option<&ModelConfig> {
        self.remote.as_ref().map(|remote| &remote.config)
    }
}
