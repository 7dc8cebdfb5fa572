//! What Ollama's own API tells of a model, and its compatible APIs do not.

use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::endpoint::Endpoint;
use crate::http_client::HttpClient;

const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct OllamaModel<'a> {
    pub http: &'a HttpClient,
    pub endpoint: &'a Endpoint,
    pub id: &'a str,
}

#[derive(Deserialize)]
struct LoadedModels {
    models: Vec<LoadedModel>,
}

#[derive(Deserialize)]
struct LoadedModel {
    name: String,
    context_length: usize,
}

#[derive(Deserialize)]
struct Details {
    capabilities: Vec<String>,
}

impl OllamaModel<'_> {
    /// The context with which the model is loaded. It is not known until a request loads the model.
    pub async fn context_tokens(self) -> Option<usize> {
        let request = self
            .http
            .get()
            .await
            .ok()?
            .get(self.endpoint.beside("../api/ps"));
        let loaded: LoadedModels = self.send(request).await?;
        let untagged = |name: &str| name.trim_end_matches(":latest").to_ascii_lowercase();
        let mut models = loaded.models.iter();
        let model = models.find(|model| untagged(&model.name) == untagged(self.id))?;
        Some(model.context_length).filter(|tokens| *tokens > 0)
    }

    /// Ollama drops the images of such a model without a word, and the model makes up what they show.
    pub async fn lacks_vision(self) -> bool {
        let Ok(client) = self.http.get().await else {
            return false;
        };
        let request = client
            .post(self.endpoint.beside("../api/show"))
            .json(&json!({"model": self.id}));
        let details = self.send::<Details>(request).await;
        details.is_some_and(|details| !details.capabilities.iter().any(|name| name == "vision"))
    }

    async fn send<T: DeserializeOwned>(self, request: reqwest::RequestBuilder) -> Option<T> {
        let request = request
            .headers(self.endpoint.headers.clone())
            .timeout(TIMEOUT);
        Box::pin(async { request.send().await.ok()?.json().await.ok() }).await
    }
}
