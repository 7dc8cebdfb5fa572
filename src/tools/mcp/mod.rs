//! The tools of MCP servers. Each server has one task that keeps it connected and its tools current.

mod connection;
mod names;
mod results;
mod server;
mod tool;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use connection::Connector;
use server::Server;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::toolbox::Toolbox;
use crate::config::{ConfigError, Limits, McpServerConfig};

pub struct McpServers {
    servers: Vec<Arc<Server>>,
    /// Past this, no turn waits for a server that has yet to answer.
    patience_ends: Instant,
    keepers: TaskTracker,
    stop: CancellationToken,
}

impl McpServers {
    /// Returns at once; the servers come up in the background.
    pub fn start(
        configs: &BTreeMap<String, McpServerConfig>,
        toolbox: &Arc<Toolbox>,
        limits: &Limits,
    ) -> Result<Self, ConfigError> {
        let mut prefixes = HashSet::new();
        let mut servers = Vec::new();
        for (name, config) in configs {
            let prefix = names::sanitize(name);
            if !prefixes.insert(prefix.clone()) {
                let problem =
                    format!("another server's tools also start with {prefix}; rename one");
                return Err(ConfigError::new(format!("mcpServers.{name}"), problem));
            }
            let connector = Connector::new(name, config.transport.clone(), limits)?;
            servers.push(Arc::new(Server::new(name, config.clone(), connector)));
        }
        let (keepers, stop) = (TaskTracker::new(), CancellationToken::new());
        for server in &servers {
            keepers.spawn(server.clone().keep(toolbox.clone(), stop.clone()));
        }
        keepers.close();
        Ok(Self {
            servers,
            patience_ends: Instant::now() + limits.mcp_wait,
            keepers,
            stop,
        })
    }

    /// Waits until each server has listed its tools or failed once, but only just after the start.
    pub async fn first_connections(&self) {
        for server in self.servers.iter().filter(|server| server.is_starting()) {
            if Instant::now() < self.patience_ends {
                let _ = timeout_at(self.patience_ends, server.first_attempt()).await;
            }
        }
    }

    /// Returns when the child processes have ended.
    pub async fn shut_down(&self) {
        self.stop.cancel();
        self.keepers.wait().await;
    }
}

impl Drop for McpServers {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
