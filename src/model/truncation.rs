//! Some servers, Ollama above all, drop what does not fit their context and answer 200. This finds
//! out how large that context is, and notices a prompt that was cut.

use std::time::Duration;

use serde::Deserialize;

use super::endpoint::Endpoint;
use super::vendor::Vendor;

const PATIENCE: Duration = Duration::from_secs(3);
/// No server's context is smaller.
pub const MIN_CONTEXT_TOKENS: usize = 2048;
/// The default contexts of self-hosted servers are no larger.
const MAX_DEFAULT_CONTEXT_TOKENS: usize = 32 << 10;

/// Hosted vendors refuse a prompt that is too long, so their token counts are never questioned.
pub fn may_cut(vendor: Vendor, endpoint: &Endpoint) -> bool {
    vendor == Vendor::Ollama || vendor == Vendor::Unknown && endpoint.url.scheme() == "http"
}

/// Whether a server that reports `read` prompt tokens cannot have read a prompt of at least `sent`.
/// An unknown server may count in its own way, so it must be far off, at a likely context size.
pub fn was_cut(vendor: Vendor, sent: usize, read: usize) -> bool {
    match vendor {
        _ if read == 0 => false,
        Vendor::Ollama => read < sent - sent / 10,
        _ => {
            read < sent / 2 && (MIN_CONTEXT_TOKENS - 1..=MAX_DEFAULT_CONTEXT_TOKENS).contains(&read)
        }
    }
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

/// The context with which Ollama has loaded the model. It is not known until a request loads it.
pub async fn ollama_context(
    client: &reqwest::Client,
    endpoint: &Endpoint,
    id: &str,
) -> Option<usize> {
    let request = client
        .get(endpoint.beside("../api/ps"))
        .headers(endpoint.headers.clone());
    let response = request.timeout(PATIENCE).send().await.ok()?;
    let loaded: LoadedModels = response.json().await.ok()?;
    let untagged = |name: &str| name.trim_end_matches(":latest").to_ascii_lowercase();
    let model = loaded
        .models
        .iter()
        .find(|model| untagged(&model.name) == untagged(id))?;
    Some(model.context_length).filter(|tokens| *tokens > 0)
}
