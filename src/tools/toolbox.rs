//! Every tool of the server, and each agent's share of them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use globset::{Glob, GlobSet, GlobSetBuilder};
use parking_lot::{Mutex, RwLock};

use super::callable::Callable;
use super::dispatch::Dispatcher;
use super::embedded::Hook;
use super::search;
use super::toolset::Toolset;
use crate::config::{ConfigError, Limits};
use crate::domain::ToolSpec;

pub struct Toolbox {
    built_in: Vec<Arc<dyn Callable>>,
    host: Vec<Arc<dyn Callable>>,
    mcp_tools: RwLock<McpTools>,
    dispatcher: Arc<Dispatcher>,
}

/// The tools of MCP servers, which come and go while we run.
#[derive(Default)]
struct McpTools {
    version: u64,
    by_server: BTreeMap<String, Vec<Arc<dyn Callable>>>,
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

/// The tools that match an agent's globs.
pub struct Selection {
    toolbox: Arc<Toolbox>,
    globs: GlobSet,
    built_in_only: bool,
    current: Mutex<Option<(u64, Arc<Toolset>)>>,
}

impl Selection {
    pub fn new(
        toolbox: Arc<Toolbox>,
        patterns: &[String],
        built_in_only: bool,
    ) -> Result<Self, globset::Error> {
        let mut globs = GlobSetBuilder::new();
        for pattern in patterns {
            globs.add(Glob::new(pattern)?);
        }
        Ok(Self {
            toolbox,
            globs: globs.build()?,
            built_in_only,
            current: Mutex::default(),
        })
    }

    /// The same set until an MCP server changes its tools, so that schemas are encoded once.
    pub fn current(&self) -> Arc<Toolset> {
        let toolbox = &self.toolbox;
        let mcp_tools = toolbox.mcp_tools.read();
        let mut current = self.current.lock();
        if let Some((_, set)) = current.as_ref().filter(|(v, _)| *v == mcp_tools.version) {
            return set.clone();
        }
        let others = toolbox
            .host
            .iter()
            .chain(mcp_tools.by_server.values().flatten());
        let others = others.filter(|_| !self.built_in_only);
        let (mut chosen, mut names) = (Vec::new(), HashSet::new());
        for tool in toolbox.built_in.iter().chain(others) {
            let name = &tool.spec().name;
            if self.globs.is_match(name) && names.insert(name) {
                chosen.push(tool.clone());
            }
        }
        let set = Arc::new(Toolset::new(toolbox.dispatcher.clone(), chosen));
        *current = Some((mcp_tools.version, set.clone()));
        set
    }
}
