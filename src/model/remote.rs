//! A model on a server: one request, and what to do when it fails.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Method;

use super::endpoint::{Endpoint, api_key};
use super::error::Failure;
use super::quirks::Quirks;
use super::request::{self, Body, Request};
use super::stream::{self, Deadline, Draft};
use super::vendor::Vendor;
use super::{InvalidModel, ModelError, PromptSource, Tokens, replay};
use crate::config::ModelConfig;
use crate::domain::Reply;
use crate::http_client::{self, HttpClient};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
/// The smallest body limit that proxies have by default.
const LARGE_REQUEST_BYTES: usize = 1 << 20;

pub struct Remote {
    config: ModelConfig,
    endpoint: Endpoint,
    http: Arc<HttpClient>,
    quirks: Mutex<Quirks>,
}

impl Remote {
    pub fn new(config: ModelConfig, http: Arc<HttpClient>) -> Result<Self, InvalidModel> {
        request::check_extra(&config)?;
        let endpoint = Endpoint::new(&config)?;
        Ok(Self {
            quirks: Mutex::new(Quirks::guess(&config, &endpoint.url)),
            config,
            endpoint,
            http,
        })
    }

    pub fn config(&self) -> &ModelConfig {
        &self.config
    }

    pub fn vendor(&self) -> Vendor {
        Vendor::at(&self.endpoint.url)
    }

    pub fn max_tools(&self) -> usize {
        let extra = self
            .config
            .extra
            .get("tools")
            .and_then(|tools| tools.as_array());
        let limit = self.vendor().max_tools(self.config.provider);
        limit.saturating_sub(extra.map_or(0, Vec::len))
    }

    pub fn lacks_key(&self) -> bool {
        let has_header = |name: &&str| self.endpoint.headers.contains_key(*name);
        self.config.url.is_none()
            && api_key(&self.config).is_none()
            && !["authorization", "x-api-key"].iter().any(has_header)
    }

    pub async fn reply(
        &self,
        source: &impl PromptSource,
        tokens: Tokens<'_>,
    ) -> Result<Reply, ModelError> {
        let known = *self.quirks.lock();
        let (mut quirks, mut retries) = (known, 0);
        loop {
            let mut draft = Draft::new(&mut *tokens);
            let (body, replay_format, has_images) = source.lend(|prompt| {
                let replay_format = replay::format(&self.config, prompt);
                let request = Request {
                    config: &self.config,
                    prompt,
                    quirks,
                    replay_format: &replay_format,
                };
                (
                    request.write(),
                    replay_format,
                    prompt.images().next().is_some(),
                )
            });
            let Err(mut failure) = self.attempt(body, &mut draft).await else {
                // Only success proves a lesson: a refusal may merely quote what a user wrote.
                if quirks.lasting() != known {
                    *self.quirks.lock() = quirks.lasting();
                }
                return Ok(draft.into_reply(&replay_format, self.config.prices));
            };
            let mut lesson = None;
            if let Failure::Refused(refusal) = &mut failure {
                if has_images {
                    refusal.suspect_images(&self.config.id);
                }
                lesson = quirks.after(refusal, known, self.config.provider);
            }
            match (draft.has_spoken(), lesson, self.backoff(&failure, retries)) {
                (false, Some(lesson), _) => quirks = lesson,
                (false, None, Some(wait)) => {
                    let error = failure.explain(&self.endpoint.redactor);
                    tracing::warn!(model = self.config.id, ?wait, %error, "retrying the model");
                    retries += 1;
                    tokio::time::sleep(wait).await;
                }
                _ => return Err(failure.explain(&self.endpoint.redactor)),
            }
        }
    }

    /// Takes the body, so that no open stream holds a copy of its history.
    async fn attempt(&self, body: Body, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let client = self.http.get().await;
        let client = client.map_err(|error| Failure::Unreachable(error.to_string()))?;
        let config = &self.config;
        let is_large = body.image_bytes() > LARGE_REQUEST_BYTES;
        let mut request = reqwest::Request::new(Method::POST, self.endpoint.url.clone());
        *request.headers_mut() = self.endpoint.headers.clone();
        *request.body_mut() = Some(body.into());

        let mut deadline = Deadline::new(config.first_byte_timeout, config.silence_timeout);
        let response = deadline.limit(client.execute(request)).await?;
        let response = response.map_err(|error| match is_large && !error.is_connect() {
            true => Failure::UploadCut,
            false => Failure::Unreachable(http_client::cause(error)),
        })?;
        stream::read(response, config.provider, deadline, draft).await
    }

    /// How long to wait before another try, if there is to be one.
    fn backoff(&self, failure: &Failure, retries: u32) -> Option<Duration> {
        if retries >= self.config.retries || !failure.may_pass() {
            return None;
        }
        if let Failure::Refused(refusal) = failure
            && let Some(wait) = refusal.wait
        {
            return (wait <= MAX_RETRY_AFTER).then_some(wait);
        }
        let wait = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(retries));
        Some(wait.min(MAX_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0))
    }
}
