//! Every tool of the server.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use parking_lot::RwLock;

use super::callable::Callable;
use super::dispatch::Dispatcher;
use super::embedded::Hook;
use super::search;
use crate::config::{ConfigError, Limits};
use crate::domain::ToolSpec;

pub struct Toolbox {
    pub(super) built_in: Vec<Arc<dyn Callable>>,
    /// Embedded, HTTP and OpenAPI tools.
    pub(super) host: Vec<Arc<dyn Callable>>,
    pub(super) mcp_tools: RwLock<McpTools>,
    pub(super) dispatcher: Arc<Dispatcher>,
}

/// The tools of MCP servers, which come and go while we run.
#[derive(Default)]
pub(super) struct McpTools {
    pub version: u64,
    pub by_server: BTreeMap<String, Vec<Arc<dyn Callable>>>,
}

impl Toolbox {
    pub fn new(
        built_in: Vec<Arc<dyn Callable>>,
        host: Vec<Arc<dyn Callable>>,
        hooks: Vec<Arc<dyn Hook>>,
        limits: &Limits,
    ) -> Result<Self, ConfigError> {
        let mut names = HashSet::new();
        for name in built_in.iter().chain(&host).map(|tool| &tool.spec().name) {
            let problem = if !ToolSpec::is_valid_name(name) {
                "a tool's name is 1 to 64 letters, digits, `_` or `-`"
            } else if !names.insert(name) {
                "another tool, perhaps a built-in one, has this name"
            } else {
                continue;
            };
            return Err(ConfigError::new(format!("tools.{name}"), problem));
        }
        Ok(Self {
            built_in,
            host,
            mcp_tools: RwLock::default(),
            dispatcher: Arc::new(Dispatcher::new(hooks, limits)),
        })
    }

    /// Whether this entry of an agent's `tools` is a plain name that no tool has or can get.
    /// An MCP server may yet bring any name with `__` in it.
    pub fn never_matches(&self, pattern: &str) -> bool {
        let mut fixed = self.built_in.iter().chain(&self.host);
        globset::escape(pattern) == pattern
            && !pattern.contains("__")
            && fixed.all(|tool| tool.spec().name != pattern)
    }

    /// Whether the server has a tool of this name, whoever may use it.
    pub fn has(&self, name: &str) -> bool {
        let mcp_tools = self.mcp_tools.read();
        let mut all =
            (self.built_in.iter().chain(&self.host)).chain(mcp_tools.by_server.values().flatten());
        name == search::NAME || all.any(|tool| tool.spec().name == name)
    }

    /// Replaces the tools of one MCP server. Turns that start from now on see the new ones.
    pub fn set_mcp_tools(&self, server: &str, tools: Vec<Arc<dyn Callable>>) {
        let mut mcp_tools = self.mcp_tools.write();
        mcp_tools.version += 1;
        mcp_tools.by_server.insert(server.to_owned(), tools);
    }
}
