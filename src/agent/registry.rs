//! The configured agents, each with its models and tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::{AgentConfig, Config, ConfigError};
use crate::domain::Caller;
use crate::http_client::HttpClient;
use crate::model::Model;
use crate::tools::{Selection, Toolbox, Toolset, UserTools};

const DEFAULT: &str = "default";

pub struct AgentRegistry(BTreeMap<String, Arc<AgentDefinition>>);

pub struct AgentDefinition {
    pub config: AgentConfig,
    /// The agent's own model, then those that a client may pick, by name.
    models: Vec<(String, Model)>,
    pub fallback: Option<Model>,
    tools: Selection,
    visitor_tools: Selection,
}

impl AgentRegistry {
    pub fn new(
        config: &Config,
        toolbox: &Arc<Toolbox>,
        http: &Arc<HttpClient>,
    ) -> Result<Self, ConfigError> {
        let implicit = config.agents.is_empty();
        let mut agents = config.agents.clone();
        if implicit {
            agents.insert(
                DEFAULT.to_owned(),
                AgentConfig {
                    public: true,
                    ..AgentConfig::default()
                },
            );
        }
        if config.settings.allow_anonymous && !agents.values().any(|agent| agent.public) {
            tracing::warn!("--allow-anonymous opens nothing until an agent has `public = true`");
        }
        for (name, model) in &config.models {
            if let Ok(model) = Model::new(model.clone(), http.clone()) {
                tokio::spawn(warn_of_wrong_key_or_id(name.clone(), model));
            }
        }
        let definitions = agents.into_iter().map(|(id, agent)| {
            let setting = |key| format!("agents.{id}.{key}");
            for (key, value) in [
                ("max_steps", agent.max_steps),
                ("max_history_tokens", agent.max_history_tokens),
            ] {
                if value == 0 {
                    return Err(ConfigError::new(setting(key), "must be above 0"));
                }
            }
            let model = |name: &String| {
                let mut model = config.models[name].clone();
                model.extra.extend(agent.extra.clone());
                model.max_output_tokens = agent.max_output_tokens.or(model.max_output_tokens);
                Model::new(model, http.clone())
                    .map_err(|e| ConfigError::new(format!("models.{name}"), e))
            };
            let select = |built_in_only| {
                Selection::new(toolbox.clone(), &agent.tools, built_in_only)
                    .map_err(|error| ConfigError::new(setting("tools"), error))
            };
            let own = agent.model.as_ref().unwrap_or(&config.default_model);
            let names = [own]
                .into_iter()
                .chain(agent.models.iter().filter(|name| *name != own));
            let definition = AgentDefinition {
                models: names
                    .map(|name| Ok((name.clone(), model(name)?)))
                    .collect::<Result<_, _>>()?,
                fallback: agent.fallback_model.as_ref().map(model).transpose()?,
                tools: select(false)?,
                // Nobody has said that the host's tools are fit for strangers.
                visitor_tools: select(implicit)?,
                config: agent,
            };
            definition.warn_of_mistakes(&id, toolbox);
            Ok((id, Arc::new(definition)))
        });
        definitions.collect::<Result<_, _>>().map(Self)
    }

    pub fn serves_demo(&self) -> bool {
        let mut models = self
            .0
            .values()
            .filter_map(|definition| definition.model(None));
        models.any(Model::is_demo)
    }

    /// The id of the agent that serves a client's `agentId`: that one, else `default`, else the only one.
    pub fn resolve<'a>(&'a self, asked: &'a str) -> &'a str {
        let only = || self.0.keys().next().filter(|_| self.0.len() == 1);
        let named = |id| self.0.get_key_value(id).map(|(id, _)| id);
        named(asked)
            .or(named(DEFAULT))
            .or_else(only)
            .map_or(asked, String::as_str)
    }

    /// The agent of exactly this id, if it is open to the caller.
    pub fn get(&self, id: &str, caller: &Caller) -> Option<&Arc<AgentDefinition>> {
        let agent = self.0.get(id)?;
        let is_open = agent.config.public || !caller.is_visitor();
        (is_open && agent.config.allow.permits(caller)).then_some(agent)
    }
}

impl AgentDefinition {
    /// Says at the start what would otherwise show only in a user's turn.
    fn warn_of_mistakes(&self, agent: &str, toolbox: &Toolbox) {
        for (model, _) in self.models.iter().filter(|(_, model)| model.lacks_key()) {
            tracing::warn!(
                agent,
                model,
                "the model has no key; set TURNWIRE_API_KEY, or --model-url for a local model"
            );
        }
        for tool in self
            .config
            .tools
            .iter()
            .filter(|t| toolbox.never_matches(t))
        {
            tracing::warn!(agent, tool, "the agent lists a tool that does not exist");
        }
    }

    /// The model of this name if the agent lists it; with no name, the agent's own.
    pub fn model(&self, name: Option<&str>) -> Option<&Model> {
        let mut models = self.models.iter();
        let found = models.find(|(listed, _)| name.is_none_or(|name| name == listed));
        found.map(|(_, model)| model)
    }

    pub fn model_names(&self) -> Vec<&str> {
        self.models.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// `caller` has all of its stored claims, which `allow` is checked against.
    pub fn tools(&self, caller: &Caller, own: UserTools) -> Arc<Toolset> {
        match caller.is_visitor() {
            true => self.visitor_tools.for_caller(caller, own),
            false => self.tools.for_caller(caller, own),
        }
    }
}

async fn warn_of_wrong_key_or_id(name: String, model: Model) {
    if let Some(mistake) = model.find_mistake().await {
        tracing::warn!(model = name, "{mistake}");
    }
}
