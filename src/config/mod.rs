//! Settings: flags, the environment and `turnwire.toml`, checked once at the start.

mod agent;
mod allow;
mod checks;
mod error;
mod file;
mod http_tool;
mod limits;
mod mcp;
mod model;
mod model_table;
mod openapi;
mod secret;
mod settings;
mod tool_rules;
mod units;
mod values;
mod webhooks;

use std::collections::BTreeMap;
use std::path::Path;

pub use agent::AgentConfig;
pub use allow::Allow;
pub use error::ConfigError;
pub use http_tool::HttpToolConfig;
pub use limits::Limits;
pub use mcp::{McpServerConfig, McpTransport};
pub use model::{DEMO_MODEL, ModelConfig, Prices, Provider};
pub use openapi::{OpenApiConfig, SpecLocation};
pub use secret::Secret;
pub use settings::{LogFormat, Settings, with_environment};
pub use tool_rules::{Approver, FileForm, ToolRules, UserAuth};
pub use units::{address, seconds};
pub use webhooks::WebhookConfig;

/// Everything that the server was told, checked and joined.
#[derive(Debug)]
pub struct Config {
    pub settings: Settings,
    /// Empty when `turnwire.toml` names no agent.
    pub agents: BTreeMap<String, AgentConfig>,
    pub tools: BTreeMap<String, HttpToolConfig>,
    pub openapi: BTreeMap<String, OpenApiConfig>,
    pub mcp_servers: BTreeMap<String, McpServerConfig>,
    pub webhooks: Option<WebhookConfig>,
    /// Every model that a setting names, by that name.
    pub models: BTreeMap<String, ModelConfig>,
    /// Serves the agents that name no model.
    pub default_model: String,
    pub jwt_secret: Option<Secret>,
    pub tool_secret: Option<Secret>,
    pub admin_token: Option<Secret>,
    pub metrics_token: Option<Secret>,
}

impl Config {
    pub fn load(settings: Settings) -> Result<Self, ConfigError> {
        let file = file::ConfigFile::read(settings.config.as_deref())?;
        let default_model = file.default_model(&settings)?;
        let mcp_servers = settings.mcp_config.as_deref().map(mcp::read);
        let folder = settings.config.as_deref().and_then(Path::parent);
        let folder = folder.unwrap_or(Path::new(""));
        let config = Self {
            models: file.resolve_models(&settings, &default_model)?,
            default_model,
            agents: file.agents,
            webhooks: file.webhooks,
            tools: (file.tools.into_iter())
                .map(|(name, table)| table.resolve(&name).map(|tool| (name, tool)))
                .collect::<Result<_, _>>()?,
            openapi: (file.openapi.into_iter())
                .map(|(name, table)| table.resolve(&name, folder).map(|api| (name, api)))
                .collect::<Result<_, _>>()?,
            mcp_servers: mcp_servers.transpose()?.unwrap_or_default(),
            jwt_secret: Secret::from_env("TURNWIRE_JWT_SECRET"),
            tool_secret: Secret::from_env("TURNWIRE_TOOL_SECRET"),
            admin_token: Secret::from_env("TURNWIRE_ADMIN_TOKEN"),
            metrics_token: Secret::from_env("TURNWIRE_METRICS_TOKEN"),
            settings,
        };
        config.check()?;
        Ok(config)
    }

    /// The claims that some setting uses. Only these are kept of a token, and stored with a message.
    pub fn claim_names(&self) -> Vec<String> {
        let of_agents = self.agents.values().flat_map(|agent| {
            let listed = agent.claims.iter().map(String::as_str);
            listed.chain(agent.allow.claim_names())
        });
        let of_apis = self.openapi.values();
        let of_apis = of_apis.flat_map(|api| api.per_tool.values().chain([&api.for_all_tools]));
        let of_servers = self.mcp_servers.values();
        let of_servers = of_servers.flat_map(|s| s.per_tool.values().chain([&s.for_all_tools]));
        let rules = self.tools.values().map(|tool| &tool.rules);
        let rules = rules.chain(of_apis).chain(of_servers);
        let of_tools = rules
            .flat_map(|rules| &rules.allow)
            .flat_map(Allow::claim_names);
        let names = of_agents.chain(of_tools).chain(["zoneinfo"]);
        names.map(str::to_owned).collect()
    }

    pub fn checks_tokens(&self) -> bool {
        self.jwt_secret.is_some() || self.settings.jwks_url.is_some()
    }

    /// Whether every caller is the one local user.
    pub fn is_local(&self) -> bool {
        !self.checks_tokens() && !self.settings.allow_anonymous
    }
}

/// How a program on this machine reaches a server that listens on `address`.
pub fn local_url(mut address: std::net::SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    format!("http://{address}")
}
