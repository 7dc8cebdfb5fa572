//! A model on a server: one request, and what to do when it fails.

use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Method;

use super::check;
use super::context_size::{ContextSize, PromptSize};
use super::endpoint::{Endpoint, api_key};
use super::error::{AttemptError, InvalidModel, ModelError};
use super::ollama::OllamaModel;
use super::prompt::{Prompt, PromptSource};
use super::provider_error::Cause;
use super::quirks::{Adaptation, Quirk, Quirks};
use super::renames::Renames;
use super::request::{self, Body, Request};
use super::retry::Retries;
use super::sink::TokenSink;
use super::stream::{self, Deadline, ReplyBuilder};
use super::vendor::Vendor;
use crate::config::ModelConfig;
use crate::domain::{Reply, Stop};
use crate::http_client::{self, HttpClient};

/// The smallest body limit that proxies have by default.
const LARGE_REQUEST_BYTES: usize = 1 << 20;

pub struct Remote {
    pub config: ModelConfig,
    pub context: ContextSize,
    endpoint: Endpoint,
    http: Arc<HttpClient>,
    learned: Mutex<Learned>,
}

/// What is known of the server so far.
#[derive(Clone)]
struct Learned {
    vendor: Vendor,
    quirks: Quirks,
    max_images: usize,
}

/// What is needed of a prompt once it has been sent.
struct Sent {
    replay_format: String,
    renames: Arc<Renames>,
    images: usize,
    size: PromptSize,
    may_call_tools: bool,
    has_client_tools: bool,
}

impl Remote {
    pub fn new(config: ModelConfig, http: Arc<HttpClient>) -> Result<Self, InvalidModel> {
        request::check_extra(&config)?;
        let endpoint = Endpoint::new(&config)?;
        let vendor = Vendor::at(&endpoint.url);
        let learned = Learned {
            vendor,
            quirks: Quirks::guess(&config, vendor),
            max_images: vendor.max_images(),
        };
        Ok(Self {
            learned: Mutex::new(learned),
            context: ContextSize::new(config.context_tokens),
            config,
            endpoint,
            http,
        })
    }

    pub fn vendor(&self) -> Vendor {
        self.learned.lock().vendor
    }

    pub fn max_tools(&self) -> usize {
        request::max_tools(&self.config, self.vendor())
    }

    pub fn max_images(&self) -> usize {
        self.learned.lock().max_images
    }

    pub fn remember_max_images(&self, limit: usize) {
        tracing::info!(
            model = self.config.id,
            limit,
            "the model takes fewer images; the oldest are left out"
        );
        self.learned.lock().max_images = limit;
    }

    pub fn lacks_key(&self) -> bool {
        self.config.url.is_none() && !self.has_key()
    }

    fn has_key(&self) -> bool {
        let has_header = |name: &&str| self.endpoint.headers.contains_key(*name);
        api_key(&self.config).is_some() || ["authorization", "x-api-key"].iter().any(has_header)
    }

    /// A server on this machine that needs no key usually has one model, which answers to any id.
    pub async fn find_mistake(&self) -> Option<String> {
        let is_local =
            http_client::is_loopback(&self.endpoint.url) && self.vendor() != Vendor::Ollama;
        if self.lacks_key() || is_local && !self.has_key() {
            return None;
        }
        check::find_mistake(self.http.get().await.ok()?, &self.endpoint, &self.config.id).await
    }

    pub async fn reply(
        &self,
        source: &impl PromptSource,
        retries: &mut Retries,
        sink: &TokenSink,
    ) -> Result<Reply, ModelError> {
        let explain = |error: &AttemptError| error.explain(&self.endpoint.redactor);
        let checked = async {
            self.context.check_fit(source, self.ollama()).await?;
            match self.ollama() {
                Some(_) => {
                    self.check_vision(source.with_prompt(|prompt| prompt.images().count()))
                        .await
                }
                None => Ok(()),
            }
        };
        checked.await.map_err(|error| explain(&error))?;
        let mut quirks = self.learned.lock().quirks.clone();
        let (mut adaptations, mut first_refusal) = (Vec::new(), None);
        loop {
            let mut builder = ReplyBuilder::new(sink.clone());
            let (body, sent) = source.with_prompt(|prompt| self.write(prompt, &quirks));
            source.release();
            let Err(mut error) = self.attempt(body, &sent, &mut builder).await else {
                let voids_replay = quirks.has(Quirk::StaleReasoning);
                let mut reply =
                    builder.into_reply(&sent.replay_format, voids_replay, self.config.prices);
                reply
                    .calls
                    .iter_mut()
                    .for_each(|call| sent.renames.restore(call));
                if !sent.may_call_tools
                    && !reply.calls.is_empty()
                    && !quirks.has(Quirk::IgnoresToolChoice)
                {
                    adaptations.push(Adaptation::Set(Quirk::IgnoresToolChoice, true));
                }
                // Only success proves an adaptation: an error may merely quote what a user wrote.
                self.remember(&adaptations, &sent);
                return Ok(reply);
            };
            if let AttemptError::IsOllama = error {
                self.learned.lock().vendor = Vendor::Ollama;
                let checked = self.check_vision(sent.images).await;
                checked.map_err(|error| explain(&error))?;
                if source.restore().await {
                    continue;
                }
                return Err(explain(&error));
            }
            if let AttemptError::Provider(refusal) = &mut error {
                refusal.set_images_sent(sent.images, &self.config.id);
                let adapt = |prompt: &Prompt| {
                    quirks.adaptation(refusal, &adaptations, self.config.provider, prompt)
                };
                if !builder.has_streamed()
                    && refusal.may_be_adapted_to()
                    && source.restore().await
                    && let Some(adaptation) = source.with_prompt(adapt)
                {
                    quirks.apply(&adaptation);
                    adaptations.push(adaptation);
                    first_refusal.get_or_insert(error);
                    continue;
                }
                // A refusal of our own change would blame a setting that nobody made.
                if refusal.cause() == Cause::Request
                    && let Some(first) = first_refusal.take()
                {
                    error = first;
                }
            }
            let usage = builder.counts.usage(self.config.prices);
            let has_output = builder.has_streamed() || !builder.calls.is_empty();
            let was_paid = has_output || usage.is_some();
            // Clients that cannot take text back would show the answer twice.
            let retry_in = (!builder.has_text())
                .then(|| retries.next(&error, self.config.retries, has_output))
                .flatten();
            let error = ModelError {
                usage,
                retry_in,
                ..explain(&error)
            };
            match retry_in {
                Some(wait) if !was_paid => {
                    tracing::warn!(model = self.config.id, ?wait, %error, "retrying the model");
                    source.release();
                    tokio::time::sleep(wait).await;
                    if !source.restore().await {
                        return Err(error);
                    }
                }
                _ => return Err(error),
            }
        }
    }

    fn write(&self, prompt: &Prompt, quirks: &Quirks) -> (Body, Sent) {
        let vendor = self.vendor();
        let request = Request::new(&self.config, vendor, quirks, prompt);
        let body = request::write(&request);
        let sent = Sent {
            replay_format: request.replay.next_format,
            renames: prompt.tools.renames().clone(),
            images: prompt.images().count(),
            size: PromptSize::of(prompt, vendor, &self.endpoint),
            may_call_tools: prompt.may_call_tools,
            has_client_tools: prompt.tools.is_partly_from_client(),
        };
        (body, sent)
    }

    /// Takes the body, so that no open stream holds a copy of its history.
    async fn attempt(
        &self,
        body: Body,
        sent: &Sent,
        builder: &mut ReplyBuilder,
    ) -> Result<(), AttemptError> {
        let client = self.http.get().await;
        let client = client.map_err(|error| AttemptError::Unreachable(error.to_string()))?;
        let config = &self.config;
        let is_large = body.image_bytes() > LARGE_REQUEST_BYTES;
        let mut request = reqwest::Request::new(Method::POST, self.endpoint.url.clone());
        *request.headers_mut() = self.endpoint.headers.clone();
        *request.body_mut() = Some(body.into());

        let mut deadline = Deadline::new(config.first_byte_timeout, config.silence_timeout);
        let response = deadline.limit(client.execute(request)).await?;
        let response = response.map_err(|error| match (error.is_connect(), is_large) {
            (true, _) => AttemptError::Unreachable(http_client::cause(error)),
            (false, true) => AttemptError::UploadCut,
            (false, false) => AttemptError::HungUp(http_client::cause(error)),
        })?;
        builder.stops_for_ollama = sent.images > 0 && self.vendor() == Vendor::Unknown;
        stream::read(response, config.provider, deadline, builder).await?;
        // llama.cpp calls a cut answer complete on the Responses API.
        let limit = config.max_output_tokens.map(u64::from);
        if builder.stop == Some(Stop::Finished) && limit == Some(builder.counts.completion) {
            builder.stop = Some(Stop::Length);
        }
        if builder.is_from_ollama && self.vendor() == Vendor::Unknown {
            self.learned.lock().vendor = Vendor::Ollama;
            self.check_vision(sent.images).await?;
        }
        let read = builder.counts.prompt as usize;
        self.context
            .check_not_cut(sent.size, read, self.ollama())
            .await?;
        builder.check_stop()
    }

    fn ollama(&self) -> Option<OllamaModel<'_>> {
        (self.vendor() == Vendor::Ollama).then_some(OllamaModel {
            http: &self.http,
            endpoint: &self.endpoint,
            id: &self.config.id,
        })
    }

    async fn check_vision(&self, images: usize) -> Result<(), AttemptError> {
        match self.ollama() {
            Some(ollama) if images > 0 && ollama.lacks_vision().await => {
                Err(AttemptError::NoVision)
            }
            _ => Ok(()),
        }
    }

    fn remember(&self, adaptations: &[Adaptation], sent: &Sent) {
        // One client's faulty tool must not change anybody else's requests.
        let may_be_clients_fault =
            sent.has_client_tools && adaptations.iter().any(Adaptation::changes_tools);
        for adaptation in adaptations {
            let model = &self.config.id;
            if may_be_clients_fault {
                tracing::warn!(
                    model,
                    ?adaptation,
                    "adapted one request, which had a client's tools"
                );
                continue;
            }
            match adaptation.loss() {
                Some(loss) => {
                    tracing::warn!(model, ?adaptation, "adapted to the model's server: {loss}")
                }
                None => tracing::info!(model, ?adaptation, "adapted to the model's server"),
            }
            if adaptation.is_lasting() {
                self.learned.lock().quirks.apply(adaptation);
            }
        }
    }
}
