//! `context_url`: asks the app's backend, once a turn, what the model should know.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use url::Url;
use uuid::Uuid;

use crate::auth::Signer;
use crate::domain::{User, byte_size, replace_lone_surrogates};
use crate::http_client::{self, HttpClient};

const MAX_REPLY_BYTES: usize = 64 << 10;

pub struct ContextClient {
    http: Arc<HttpClient>,
    signer: Option<Signer>,
    timeout: Duration,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ContextRequest<'a> {
    pub agent_id: &'a str,
    pub conversation_id: Uuid,
    pub user: Option<User>,
    pub context: Option<&'a RawValue>,
}

/// A key that we do not know would be lost without a word, so it is refused.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BackendContext {
    pub instructions: Option<String>,
    pub context: Option<Box<RawValue>>,
}

impl ContextClient {
    pub fn new(http: Arc<HttpClient>, signer: Option<Signer>, timeout: Duration) -> Self {
        Self {
            http,
            signer,
            timeout,
        }
    }

    /// The error is for the operator.
    pub(super) async fn fetch(
        &self,
        url: &Url,
        request: &ContextRequest<'_>,
    ) -> Result<BackendContext, String> {
        let body = serde_json::to_string(request).map_err(|error| error.to_string())?;
        let client = self.http.get().await.map_err(|error| error.to_string())?;
        let mut post = client.post(url.clone()).timeout(self.timeout);
        if let Some(signer) = &self.signer {
            post = signer.sign_request(post, &body);
        }
        let sending = post
            .header(CONTENT_TYPE, "application/json")
            .body(body)
            .send();
        let mut response = sending.await.map_err(http_client::cause)?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()));
        }
        let mut reply = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(http_client::cause)? {
            reply.extend_from_slice(&chunk);
            if reply.len() > MAX_REPLY_BYTES {
                return Err(format!(
                    "its reply is over {}",
                    byte_size(MAX_REPLY_BYTES as u64)
                ));
            }
        }
        if reply.is_empty() {
            return Ok(BackendContext::default());
        }
        let (reply, ..) = encoding_rs::UTF_8.decode(&reply);
        serde_json::from_str(&replace_lone_surrogates(&reply))
            .map_err(|error| format!("its reply must be {{instructions?, context?}}: {error}"))
    }
}
