//! `turnwire.toml`: agents, models, HTTP tools, APIs and webhooks.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::allow::Allow;
use super::http_tool::HttpToolTable;
use super::openapi::OpenApiTable;
use super::values::{headers, some_url};
use super::webhooks::WebhookConfig;
use super::{ConfigError, DEMO_MODEL, ModelConfig, Prices, Provider, Secret, Settings};

const DEFAULT_PATH: &str = "turnwire.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConfigFile {
    pub agents: BTreeMap<String, AgentConfig>,
    pub tools: BTreeMap<String, HttpToolTable>,
    pub openapi: BTreeMap<String, OpenApiTable>,
    pub webhooks: Option<WebhookConfig>,
    models: BTreeMap<String, ModelTable>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    pub name: String,
    pub instructions: String,
    /// Read at each turn, in place of `instructions`.
    pub instructions_file: Option<PathBuf>,
    /// The claims of a user's token that the model and tools are told.
    pub claims: Vec<String>,
    /// Asked once a turn for the app's own instructions and context.
    #[serde(deserialize_with = "some_url")]
    pub context_url: Option<Url>,
    pub allow: Allow,
    /// Globs over tool names.
    pub tools: Vec<String>,
    pub public: bool,
    pub model: Option<String>,
    /// Further models that a client may pick.
    pub models: Vec<String>,
    pub fallback_model: Option<String>,
    /// Fields added to this agent's model requests.
    pub extra: Map<String, Value>,
    pub max_steps: usize,
    pub max_output_tokens: Option<u32>,
    pub max_history_tokens: usize,
}

/// The errors hold the key that is wrong, and why.
impl AgentConfig {
    /// A relative path starts at the `folder` of `turnwire.toml`.
    fn locate_files(&mut self, folder: &Path) -> Result<(), (&'static str, String)> {
        const KEY: &str = "instructions_file";
        let Some(path) = &mut self.instructions_file else {
            return Ok(());
        };
        if self.instructions != Self::default().instructions {
            return Err((KEY, "cannot be set together with `instructions`".to_owned()));
        }
        *path = folder.join(&path);
        let read = std::fs::read(&path);
        read.map(drop)
            .map_err(|error| (KEY, format!("{}: {error}", path.display())))
    }

    fn check_access(&self) -> Result<(), (&'static str, String)> {
        match self.public && !self.allow.is_empty() {
            true => Err((
                "allow",
                "lets in no visitor, so it cannot go with `public = true`".to_owned(),
            )),
            false => Ok(()),
        }
    }
}

impl Default for AgentConfig {
    fn default() -> Self {
        Self {
            name: "Assistant".to_owned(),
            instructions: "You are a helpful assistant.".to_owned(),
            instructions_file: None,
            claims: Vec::new(),
            context_url: None,
            allow: Allow::default(),
            tools: vec!["*".to_owned()],
            public: false,
            model: None,
            models: Vec::new(),
            fallback_model: None,
            extra: Map::new(),
            max_steps: 30,
            max_output_tokens: None,
            max_history_tokens: 100_000,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ModelTable {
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

impl ConfigFile {
    pub fn read(named: Option<&Path>) -> Result<Self, ConfigError> {
        let path = named.unwrap_or(Path::new(DEFAULT_PATH));
        if named.is_none() && !path.exists() {
            return Ok(Self::default());
        }
        let text = std::fs::read_to_string(path)
            .map_err(|error| ConfigError::new(format!("--config {}", path.display()), error))?;
        // The parser's own message quotes the line, and the line may hold a secret.
        let explain = |key: String, error: &toml::de::Error| {
            let before = text.get(..error.span().map_or(0, |span| span.start));
            let line = before.unwrap_or_default().matches('\n').count() + 1;
            let place = format!("{}, line {line}{key}", path.display());
            ConfigError::new(place, without_value(error.message()))
        };
        let parsed = toml::Deserializer::parse(&text).map_err(|e| explain(String::new(), &e))?;
        let mut file: Self = serde_path_to_error::deserialize(parsed)
            .map_err(|error| explain(format!(", {}", error.path()), error.inner()))?;
        for (id, agent) in &mut file.agents {
            let checked = agent
                .locate_files(path.parent().unwrap_or(path))
                .and_then(|()| agent.check_access());
            checked.map_err(|(key, problem)| {
                ConfigError::new(format!("agents.{id}.{key}"), problem)
            })?;
        }
        Ok(file)
    }

    pub fn default_model(&self, settings: &Settings) -> Result<String, ConfigError> {
        let own_models = self.agents.values().map(|agent| agent.model.as_ref());
        let own_models: Option<Vec<_>> = own_models.collect();
        let named = settings.model.as_ref();
        match named.or(own_models.and_then(|models| models.first().copied())) {
            Some(model) => Ok(model.clone()),
            None if settings.model_url.is_some() => {
                Err(ConfigError::new("--model", "is needed with --model-url"))
            }
            None if settings.listen.ip().is_loopback() => Ok(DEMO_MODEL.to_owned()),
            None => Err(ConfigError::new(
                "--model",
                "is needed on an address other than loopback; `--model demo` serves the built-in one",
            )),
        }
    }

    pub fn resolve_models(
        &self,
        settings: &Settings,
        default_model: &String,
    ) -> Result<BTreeMap<String, ModelConfig>, ConfigError> {
        let of_agents = self.agents.values().flat_map(|agent| {
            let own = agent.model.iter().chain(&agent.fallback_model);
            own.chain(&agent.models)
        });
        let names = of_agents
            .chain([default_model])
            .chain(&settings.title_model);
        names
            .map(|name| {
                let table = self.models.get(name).cloned().unwrap_or_default();
                Ok((name.clone(), table.resolve(name, settings)?))
            })
            .collect()
    }
}

impl ModelTable {
    fn resolve(mut self, name: &str, settings: &Settings) -> Result<ModelConfig, ConfigError> {
        let own_url = self.url.as_ref().or(settings.model_url.as_ref());
        let inherited = settings.provider.unwrap_or(Provider::default_at(own_url));
        let provider = self.provider.unwrap_or(inherited);
        let is_servers =
            provider == inherited || settings.provider.is_none() && provider == Provider::Openai;
        // The server's key goes only to the server's own model URL.
        let inherits = self.url.is_none() && is_servers;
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

/// serde quotes a string that stands where something else should, and it may be a secret.
fn without_value(message: &str) -> String {
    let quoted = message.strip_prefix("invalid type: string ");
    match quoted.and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, wanted)) => format!("expected {wanted}, not a string"),
        None => message.to_owned(),
    }
}
