//! `[agents.ID]`: an agent's instructions, models and tools, and who may use it.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::allow::Allow;
use super::values::some_url;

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
    pub(super) fn locate_files(&mut self, folder: &Path) -> Result<(), (&'static str, String)> {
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

    pub(super) fn check_access(&self) -> Result<(), (&'static str, String)> {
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
