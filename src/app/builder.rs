//! The builder that embedders call.

use std::path::PathBuf;
use std::sync::Arc;

use super::running::Server;
use super::wiring::{self, Extensions};
use crate::config::{ConfigError, Settings};
use crate::tools::{Hook, Tool};

/// A turnwire server with your own tools and hooks. See the [crate's example](crate).
#[derive(Default)]
pub struct App(Extensions);

impl App {
    /// The stock server, to add to.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tool. Agents whose `tools` globs match its name can call it.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.0.tools.push(Arc::new(tool));
        self
    }

    /// Adds a hook. Hooks run in the order in which they were added.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.0.hooks.push(Arc::new(hook));
        self
    }

    /// Parses documents with this program, such as a stock `turnwire`, in place of our own.
    pub fn worker(mut self, program: impl Into<PathBuf>) -> Self {
        self.0.worker = Some(program.into());
        self
    }

    /// Starts serving on the current runtime. Unless a [`worker`](Self::worker) is named, `main`
    /// must begin with [`run_worker_if_asked`](crate::run_worker_if_asked).
    pub async fn start(self, settings: Settings) -> Result<Server, ConfigError> {
        Box::pin(wiring::start(self.0, settings)).await
    }
}
