//! Finds a wrong key or model id at the start, from the server's list of models. It spends no tokens.

use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::Response;
use serde::Deserialize;

use super::endpoint::Endpoint;
use super::error::AttemptError;
use super::provider_error::{Cause, ProviderError};
use super::vendor::Vendor;
use crate::http_client;

const TIMEOUT: Duration = Duration::from_secs(30);
const NAMES_SHOWN: usize = 10;
const NOT_IN_PATH: &AsciiSet = &CONTROLS.add(b'?').add(b'#').add(b'%');

#[derive(Deserialize)]
struct ModelList {
    data: Option<Vec<ListedModel>>,
}

#[derive(Deserialize)]
struct ListedModel {
    id: String,
}

/// What the operator must mend, if anything is certain or likely.
pub async fn find_mistake(
    client: &reqwest::Client,
    endpoint: &Endpoint,
    id: &str,
) -> Option<String> {
    let get = async |route: &str| {
        let request = client
            .get(endpoint.beside(route))
            .headers(endpoint.headers.clone());
        let response = request.timeout(TIMEOUT).send().await;
        response.map_err(|error| AttemptError::Unreachable(http_client::cause(error)))
    };
    let vendor = Vendor::at(&endpoint.url);
    // These vendors' lists leave out aliases, so they are asked for the one model.
    let asks_by_id = matches!(vendor, Vendor::OpenAi | Vendor::Anthropic);
    let route = match asks_by_id {
        true => format!("models/{}", utf8_percent_encode(id, NOT_IN_PATH)),
        false => "models".to_owned(),
    };
    let error = match get(&route).await {
        Err(unreachable) => unreachable,
        // Azure lists its models, but requests name a deployment.
        Ok(response) if response.status().is_success() => {
            match asks_by_id || vendor == Vendor::Azure {
                true => return None,
                false => return missing_from(response, id).await,
            }
        }
        Ok(response) => {
            let (status, headers) = (response.status(), response.headers().clone());
            let error =
                ProviderError::from_response(status, &headers, &response.bytes().await.ok()?);
            match error.cause() {
                // A restricted key may call models that it may not list.
                Cause::Key if !error.mentions(&["scope"]) => error.into(),
                Cause::NotFound if asks_by_id => error.into(),
                _ => return None,
            }
        }
    };
    Some(error.explain(&endpoint.redactor).cause)
}

async fn missing_from(list: Response, id: &str) -> Option<String> {
    let listed = list
        .json::<ModelList>()
        .await
        .ok()?
        .data
        .unwrap_or_default();
    // Gemini adds `models/`, Ollama `:latest`, and OpenRouter's ids take suffixes such as `:online`.
    let matches = |model: &ListedModel| {
        let name = model
            .id
            .trim_start_matches("models/")
            .trim_end_matches(":latest");
        model.id == id || name == id || id.rsplit_once(':').is_some_and(|(base, _)| base == name)
    };
    let names: Vec<_> = listed
        .iter()
        .take(NAMES_SHOWN)
        .map(|model| model.id.as_str())
        .collect();
    (!listed.iter().any(matches)).then(|| {
        format!("The model server does not list the model {id:?}. Check --model. Its first models are {names:?}.")
    })
}
