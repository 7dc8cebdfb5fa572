//! `[models.NAME]`, and what it inherits from the flags and the environment.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::values::{headers, some_url};
use super::{ConfigError, ModelConfig, Prices, Provider, Secret, Settings};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ModelTable {
    id: Option<String>,
    provider: Option<Provider>,
    #[serde(deserialize_with = "some_url")]
    url: Option<Url>,
    api_key_env: Option<String>,
    #[serde(deserialize_with = "headers")]
    headers: BTreeMap<String, Secret>,
    extra: Map<String, Value>,
    /// Request fields of ours that this model refuses.
    omit: Vec<String>,
    max_output_tokens: Option<u32>,
    context_tokens: Option<NonZeroUsize>,
    prices: Option<Prices>,
}

impl ModelTable {
    pub fn resolve(mut self, name: &str, settings: &Settings) -> Result<ModelConfig, ConfigError> {
        let own_url = self.url.as_ref().or(settings.model_url.as_ref());
        let inherited = settings.provider.unwrap_or(Provider::default_at(own_url));
        let provider = self.provider.unwrap_or(inherited);
        let has_servers_api =
            provider == inherited || settings.provider.is_none() && provider == Provider::Openai;
        // The server's key goes only to the server's own model URL.
        let inherits = self.url.is_none() && has_servers_api;
        let url = match inherits {
            true => settings.model_url.clone(),
            false => self.url,
        };
        let vendor_key = match provider {
            Provider::Anthropic => "ANTHROPIC_API_KEY",
            Provider::Openai | Provider::OpenaiResponses => "OPENAI_API_KEY",
        };
        let api_key = match &self.api_key_env {
            Some(variable) => Some(Secret::from_env(variable).ok_or_else(|| {
                let setting = format!("models.{name}.api_key_env");
                ConfigError::new(setting, "names a variable that is not set")
            })?),
            None => Secret::from_env("TURNWIRE_API_KEY")
                .filter(|_| inherits)
                .or_else(|| Secret::from_env(vendor_key).filter(|_| url.is_none())),
        };
        if self.prices.is_some_and(|prices| !prices.are_valid()) {
            let setting = format!("models.{name}.prices");
            return Err(ConfigError::new(setting, "must be numbers of 0 or more"));
        }
        let omitted = self.omit.into_iter().map(|field| (field, Value::Null));
        self.extra.extend(omitted);
        Ok(ModelConfig {
            id: self.id.unwrap_or_else(|| name.to_owned()),
            provider,
            url,
            api_key,
            headers: self.headers,
            extra: self.extra,
            max_output_tokens: self.max_output_tokens,
            context_tokens: (self.context_tokens)
                .or(settings.context_tokens.filter(|_| inherits))
                .map(usize::from),
            prices: self.prices,
            first_byte_timeout: settings.limits.model_first_byte,
            silence_timeout: settings.limits.model_silence,
            retries: settings.limits.model_retries,
        })
    }
}
