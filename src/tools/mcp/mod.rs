//! The tools of MCP servers. Each server has one task that keeps it connected and its tools current.

mod connection;
mod failure;
mod http;
mod listing;
mod names;
mod results;
mod server;
mod stdio;
mod supervisor;
mod tool;
mod wire;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use connection::Connector;
use server::Server;
use supervisor::Supervisor;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::toolbox::Toolbox;
use crate::config::{ConfigError, Limits, McpServerConfig};

pub struct McpServers {
    servers: Vec<Arc<Server>>,
    /// Past this, no turn waits for a server that has yet to answer.
    startup_deadline: Instant,
    tasks: TaskTracker,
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
        let (tasks, stop) = (TaskTracker::new(), CancellationToken::new());
        let mut servers = Vec::new();
        for (name, config) in configs {
            let prefix = names::sanitize(name);
            if !prefixes.insert(prefix.clone()) {
                let problem =
                    format!("another server's tools also start with {prefix}; rename one");
                return Err(ConfigError::new(format!("mcpServers.{name}"), problem));
            }
            let connector = Connector::new(name, config.transport.clone(), limits, tasks.clone())?;
            servers.push(Arc::new(Server::new(name, config.clone(), connector)));
        }
        for server in &servers {
            let supervisor = Supervisor {
                server: server.clone(),
                toolbox: toolbox.clone(),
                stop: stop.clone(),
            };
            tasks.spawn(supervisor.run());
        }
        tasks.close();
        Ok(Self {
            servers,
            startup_deadline: Instant::now() + limits.mcp_wait,
            tasks,
            stop,
        })
    }

    /// Called before each turn. Just after the start, it waits until each server has listed its
    /// tools or failed once. Later it renews the lists that have gone stale.
    pub async fn refresh_tools(&self) {
        for server in self.servers.iter().filter(|server| server.is_starting()) {
            if Instant::now() < self.startup_deadline {
                let _ = timeout_at(self.startup_deadline, server.first_attempt()).await;
            }
        }
        futures_util::future::join_all(self.servers.iter().map(|server| server.refresh_if_stale()))
            .await;
    }

    /// Returns when the child processes have ended.
    pub async fn shut_down(&self) {
        self.stop.cancel();
        self.tasks.wait().await;
    }
}

impl Drop for McpServers {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
