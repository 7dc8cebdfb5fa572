//! The tools that one agent offers to one caller.

use std::collections::HashSet;
use std::sync::Arc;

use globset::{Glob, GlobSet, GlobSetBuilder};
use hashlink::LruCache;
use parking_lot::Mutex;

use super::callable::Callable;
use super::output::ToolError;
use super::toolbox::Toolbox;
use super::toolset::Toolset;
use crate::domain::Caller;

/// How many different subsets of its tools an agent keeps ready.
const MAX_CACHED_SETS: usize = 64;

type Tools = Arc<[Arc<dyn Callable>]>;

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
