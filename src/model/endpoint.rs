//! The URL and headers of a model's requests, worked out once.

use base64::Engine;
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::error::InvalidModel;
use super::vendor::Vendor;
use crate::config::{ModelConfig, Provider};
use crate::domain::BASE64;
use crate::redact::Redactor;

pub struct Endpoint {
    /// Holds no credentials.
    pub url: Url,
    pub headers: HeaderMap,
    pub redactor: Redactor,
}

impl Endpoint {
    pub fn new(config: &ModelConfig) -> Result<Self, InvalidModel> {
        let mut url = request_url(config)?;
        let mut secrets = Vec::new();
        let mut headers = HeaderMap::new();
        let mut set = |name: &str, value: &str, setting: &str| {
            let bad = |what| InvalidModel(format!("{setting} {what}"));
            let name = HeaderName::try_from(name).map_err(|_| bad("has an invalid name"))?;
            let mut value = HeaderValue::try_from(value.trim())
                .map_err(|_| bad("holds a character that no HTTP header may hold"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
            Ok(())
        };

        if let Some((user, password)) = take_login(&mut url) {
            let login = BASE64.encode(format!("{user}:{password}"));
            set("authorization", &format!("Basic {login}"), "--model-url")?;
            secrets.extend([user, password, login]);
        }
        if let Some(key) = api_key(config) {
            let (name, value) = match config.provider {
                Provider::Anthropic => ("x-api-key", key.to_owned()),
                _ if is_azure(&url) => ("api-key", key.to_owned()),
                _ => ("authorization", format!("Bearer {key}")),
            };
            set(name, &value, "the API key (TURNWIRE_API_KEY)")?;
            secrets.push(key.to_owned());
        }
        for (name, value) in &config.headers {
            set(name, &value.0, &format!("the model header {name:?}"))?;
            secrets.push(value.0.clone());
        }
        let query = url.query_pairs().filter(|(name, _)| name != "api-version");
        secrets.extend(query.map(|(_, value)| value.into_owned()));

        let mut default = |name: &'static str, value| {
            headers
                .entry(name)
                .or_insert(HeaderValue::from_static(value));
        };
        default("content-type", "application/json");
        default("accept", "text/event-stream");
        if config.provider == Provider::Anthropic {
            default("anthropic-version", "2023-06-01");
        }
        let redactor = Redactor::new(secrets);
        Ok(Self {
            url,
            headers,
            redactor,
        })
    }

    /// The URL of another route under the same base, such as `models`.
    pub fn beside(&self, route: &str) -> Url {
        let path = self.url.path();
        let base = ["/chat/completions", "/responses", "/messages"]
            .iter()
            .find_map(|own| path.strip_suffix(own));
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{route}", base.unwrap_or(path)));
        url
    }
}

pub fn api_key(config: &ModelConfig) -> Option<&str> {
    let key = config.api_key.as_ref()?.0.trim();
    (!key.is_empty()).then_some(key)
}

fn is_azure(url: &Url) -> bool {
    Vendor::at(url) == Vendor::Azure
}

/// Takes a base URL or the whole one, and keeps its query.
fn request_url(config: &ModelConfig) -> Result<Url, InvalidModel> {
    let (own, route) = match config.provider {
        Provider::Openai => ("https://api.openai.com/v1", "/chat/completions"),
        Provider::OpenaiResponses => ("https://api.openai.com/v1", "/responses"),
        Provider::Anthropic => ("https://api.anthropic.com/v1", "/messages"),
    };
    let url = config.url.clone().or_else(|| own.parse().ok());
    let mut url = url
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| InvalidModel("--model-url must start with http:// or https://".into()))?;
    let path = url.path().trim_end_matches('/');
    let path = match config.provider {
        _ if path.ends_with(route) => path.to_owned(),
        Provider::Anthropic if !path.ends_with("/v1") => format!("{path}/v1{route}"),
        _ if path.is_empty() && is_azure(&url) => format!("/openai/v1{route}"),
        _ => format!("{path}{route}"),
    };
    url.set_path(&path);
    url.set_fragment(None);
    Ok(url)
}

fn take_login(url: &mut Url) -> Option<(String, String)> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = (
        decode(url.username()),
        decode(url.password().unwrap_or_default()),
    );
    url.set_password(None).ok()?;
    url.set_username("").ok()?;
    (login != Default::default()).then_some(login)
}
