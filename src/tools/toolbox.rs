//! Every tool of the server, and each agent's share of them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use globset::{Glob, GlobSet, GlobSetBuilder};
use hashlink::LruCache;
use parking_lot::{Mutex, RwLock};

use super::callable::Callable;
use super::dispatch::Dispatcher;
use super::embedded::Hook;
use super::output::ToolError;
use super::search;
use super::toolset::Toolset;
use crate::config::{ConfigError, Limits};
use crate::domain::{Caller, ToolSpec};

/// How many different shares of its tools an agent keeps ready.
const MAX_CACHED_SETS: usize = 64;

type Tools = Arc<[Arc<dyn Callable>]>;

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

/// The tools that MCP servers with `auth` have listed for one user.
#[derive(Default)]
pub struct UserTools {
    pub(super) tools: Vec<Arc<dyn Callable>>,
    /// For each server that gave no list, how its tools' names start, and why it gave none.
    pub(super) unlisted: Vec<(String, ToolError)>,
}

/// The tools that match an agent's globs.
pub struct Selection {
    toolbox: Arc<Toolbox>,
    globs: GlobSet,
    built_in_only: bool,
    /// As of this version of the MCP servers' tools.
    matching: Mutex<Option<(u64, Tools)>>,
    /// By the addresses of their tools, which they keep alive.
    sets: Mutex<LruCache<Vec<usize>, Arc<Toolset>>>,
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
            matching: Mutex::default(),
            sets: Mutex::new(LruCache::new(MAX_CACHED_SETS)),
        })
    }

    /// The tools that this caller may use. Callers with the same tools get the same set, so that
    /// schemas are encoded once.
    pub fn for_caller(&self, caller: &Caller, own: UserTools) -> Arc<Toolset> {
        let matching = self.matching();
        let is_chosen = |tool: &&Arc<dyn Callable>| {
            let name = &tool.spec().name;
            self.globs.is_match(name) && matching.iter().all(|other| other.spec().name != *name)
        };
        let all = matching.iter().chain(own.tools.iter().filter(is_chosen));
        let tools: Vec<_> = all.filter(|tool| tool.permits(caller)).collect();
        let build = |unlisted| {
            let tools = tools.iter().copied().cloned().collect();
            Arc::new(Toolset::new(
                self.toolbox.dispatcher.clone(),
                tools,
                unlisted,
            ))
        };
        if !own.unlisted.is_empty() {
            return build(own.unlisted);
        }
        let addresses = tools.iter().map(|tool| Arc::as_ptr(tool).addr());
        let (key, mut sets) = (addresses.collect::<Vec<_>>(), self.sets.lock());
        if let Some(set) = sets.get(&key) {
            return set.clone();
        }
        let set = build(Vec::new());
        sets.insert(key, set.clone());
        set
    }

    fn matching(&self) -> Tools {
        let toolbox = &self.toolbox;
        let mcp_tools = toolbox.mcp_tools.read();
        let mut current = self.matching.lock();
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
        let set = Tools::from(chosen);
        self.sets.lock().clear();
        *current = Some((mcp_tools.version, set.clone()));
        set
    }
}
