//! Language models behind one interface.
//!
//! `request` writes a [`Prompt`] in a provider's terms, `stream` reads the answer back into ours,
//! and `remote` joins the two with retries.

mod demo;
mod endpoint;
mod error;
mod prompt;
mod quirks;
mod refusal;
mod remote;
mod replay;
mod request;
mod schema;
mod stream;
#[cfg(test)]
mod tests;
mod tool_specs;
mod vendor;

use std::sync::Arc;

pub use error::{InvalidModel, ModelError, ModelErrorKind};
pub use prompt::{Errand, Image, ImageData, Message, Prompt, PromptSource, attachment_line};
pub use tool_specs::ToolSpecs;

use crate::config::{DEMO_MODEL, ModelConfig};
use crate::domain::{Channel, Reply};
use crate::http_client::HttpClient;
use remote::Remote;

/// Where a reply's text goes as it arrives.
type Tokens<'a> = &'a mut (dyn FnMut(Channel, &str) + Send + 'a);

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
        let name = |remote: &Remote| remote.vendor().name(remote.config().provider);
        self.remote.as_ref().map_or("turnwire", name)
    }

    /// How many tools of ours one request may offer.
    #[allow(dead_code)]
    pub fn max_tools(&self) -> usize {
        self.remote.as_ref().map_or(usize::MAX, Remote::max_tools)
    }

    /// How many images one request may hold.
    #[allow(dead_code)]
    pub fn max_images(&self) -> usize {
        self.remote
            .as_ref()
            .map_or(usize::MAX, |remote| remote.vendor().max_images())
    }

    /// The size of the model's context, if it is known.
    #[allow(dead_code)]
    pub fn context_tokens(&self) -> Option<usize> {
        self.config()?.context_tokens
    }

    pub fn is_demo(&self) -> bool {
        self.remote.is_none()
    }

    /// Whether it calls the provider's own server with no key, which cannot work.
    pub fn lacks_key(&self) -> bool {
        self.remote.as_ref().is_some_and(Remote::lacks_key)
    }

    /// Asks for one step. The text goes to `tokens` alone, never as an empty string, and the
    /// reply's `parts` stay empty. Dropping the future cancels the request.
    pub async fn reply(
        &self,
        prompt: &impl PromptSource,
        tokens: &mut (dyn FnMut(Channel, &str) + Send),
    ) -> Result<Reply, ModelError> {
        match &self.remote {
            Some(remote) => remote.reply(prompt, tokens).await,
            None => Ok(prompt.lend(|prompt| demo::reply(prompt, tokens))),
        }
    }

    fn config(&self) -> Option<&ModelConfig> {
        self.remote.as_ref().map(Remote::config)
    }
}
