//! One MCP server, as its tools and its supervisor share it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::{Peer, RoleClient};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};

use super::connection::Connector;
use crate::config::McpServerConfig;
use crate::tools::output::ToolError;

/// How long a turn waits for a stale list to be replaced. After that it starts with the old one.
const REFRESH_WAIT: Duration = Duration::from_millis(300);

/// How the latest attempt to connect went.
pub enum Attempt {
    Pending,
    Connected(Peer<RoleClient>),
    Failed,
}

pub struct Server {
    pub name: String,
    pub config: McpServerConfig,
    pub connector: Connector,
    pub attempt: watch::Sender<Attempt>,
    /// Asks for a new listing of the tools. A server that fails to give one is connected anew.
    pub list_again: Arc<Notify>,
    /// Wakes those who wait for a listing.
    pub listed: Notify,
    /// When the list's `ttlMs` runs out.
    pub stale_at: Mutex<Option<Instant>>,
    /// Cuts the pause before the next attempt short.
    pub reconnect_now: Notify,
}

impl Server {
    pub fn new(name: &str, config: McpServerConfig, connector: Connector) -> Self {
        Self {
            name: name.to_owned(),
            config,
            connector,
            attempt: watch::Sender::new(Attempt::Pending),
            list_again: Arc::default(),
            listed: Notify::new(),
            stale_at: Mutex::default(),
            reconnect_now: Notify::new(),
        }
    }

    pub fn is_starting(&self) -> bool {
        matches!(*self.attempt.borrow(), Attempt::Pending)
    }

    pub async fn first_attempt(&self) {
        let mut attempts = self.attempt.subscribe();
        let _ = attempts.wait_for(|a| !matches!(a, Attempt::Pending)).await;
    }

    /// Lists the tools again if the list is stale. Only the turn that finds it so waits.
    pub async fn refresh_if_stale(&self) {
        let is_stale = self
            .stale_at
            .lock()
            .take_if(|at| *at <= Instant::now())
            .is_some();
        if is_stale {
            let listed = self.listed.notified();
            self.list_again.notify_one();
            let announces_changes = match &*self.attempt.borrow() {
                Attempt::Connected(peer) => announces_changes(peer),
                _ => return,
            };
            if !announces_changes {
                let _ = timeout(REFRESH_WAIT, listed).await;
            }
        }
    }

    /// The open connection, or else the one that the next attempt gives.
    pub async fn peer(&self) -> Result<Peer<RoleClient>, ToolError> {
        let open = |attempt: &Attempt| match attempt {
            Attempt::Connected(peer) if !peer.is_transport_closed() => Some(peer.clone()),
            _ => None,
        };
        let mut attempts = self.attempt.subscribe();
        if let Some(peer) = open(&attempts.borrow_and_update()) {
            return Ok(peer);
        }
        self.reconnect_now.notify_one();
        let _ = attempts.changed().await;
        open(&attempts.borrow()).ok_or_else(|| {
            let name = &self.name;
            ToolError::new(format!(
                "The MCP server {name:?} is down, so the call did not run."
            ))
            .not_run()
        })
    }
}

pub fn announces_changes(peer: &Peer<RoleClient>) -> bool {
    let tools = peer
        .peer_info()
        .and_then(|info| info.capabilities.tools.clone());
    tools.is_some_and(|tools| tools.list_changed == Some(true))
}
