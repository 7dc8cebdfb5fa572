//! Keeps one MCP server connected, and the toolbox's list of its tools current.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::{Peer, RoleClient};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, Connector};
use super::names::model_name;
use super::tool::McpTool;
use crate::config::McpServerConfig;
use crate::tools::callable::Callable;
use crate::tools::output::ToolError;
use crate::tools::toolbox::Toolbox;

/// `npx` and `uvx` may download the server first.
const CONNECT_TIME: Duration = Duration::from_secs(120);
const LIST_TIME: Duration = Duration::from_secs(60);
const MAX_LIST_PAGES: usize = 1000;
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// How the latest attempt to connect went.
enum Attempt {
    Pending,
    Connected(Peer<RoleClient>),
    Failed,
}

pub struct Server {
    pub name: String,
    pub config: McpServerConfig,
    pub connector: Connector,
    attempt: watch::Sender<Attempt>,
    /// Asks for a new listing of the tools. A server that fails to give one is connected anew.
    pub list_again: Arc<Notify>,
    /// Cuts the pause before the next attempt short.
    wanted: Notify,
}

impl Server {
    pub fn new(name: &str, config: McpServerConfig, connector: Connector) -> Self {
        Self {
            name: name.to_owned(),
            config,
            connector,
            attempt: watch::Sender::new(Attempt::Pending),
            list_again: Arc::default(),
            wanted: Notify::new(),
        }
    }

    pub fn is_starting(&self) -> bool {
        matches!(*self.attempt.borrow(), Attempt::Pending)
    }

    pub async fn first_attempt(&self) {
        let mut attempts = self.attempt.subscribe();
        let _ = attempts.wait_for(|a| !matches!(a, Attempt::Pending)).await;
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
        self.wanted.notify_one();
        let _ = attempts.changed().await;
        open(&attempts.borrow()).ok_or_else(|| {
            ToolError::new(format!(
                "The MCP server {:?} is down, so the call did not run.",
                self.name
            ))
        })
    }

    /// The tools stay listed while the server is down, so that waiting approvals and the
    /// provider's prompt cache outlast a restart.
    pub async fn keep(self: Arc<Self>, toolbox: Arc<Toolbox>, stop: CancellationToken) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let connecting = timeout(CONNECT_TIME, self.connector.connect(&self.list_again));
            let Some(connected) = stop.run_until_cancelled(connecting).await else {
                return;
            };
            let began = Instant::now();
            let cause = match connected.unwrap_or_else(|_| Err(silent(CONNECT_TIME))) {
                Ok(connection) => self.serve(connection, &toolbox, &stop).await,
                Err(cause) => {
                    self.attempt.send_replace(Attempt::Failed);
                    cause
                }
            };
            if stop.is_cancelled() {
                return;
            }
            if began.elapsed() > LONGEST_PAUSE {
                pause = SHORTEST_PAUSE;
            }
            tracing::warn!(server = self.name, cause, retry_in = ?pause, "an MCP server is down");
            let paused = async {
                sleep(SHORTEST_PAUSE).await;
                let _ = timeout(pause - SHORTEST_PAUSE, self.wanted.notified()).await;
            };
            if stop.run_until_cancelled(paused).await.is_none() {
                return;
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Returns why the connection ended, once it has and the child is gone.
    async fn serve(
        self: &Arc<Self>,
        connection: Connection,
        toolbox: &Toolbox,
        stop: &CancellationToken,
    ) -> String {
        let (peer, close) = (connection.peer().clone(), connection.cancellation_token());
        let mut closed = pin!(connection.waiting());
        let mut listed = false;
        let follow_tools = async {
            loop {
                if let Err(cause) = self.list_tools(&peer, toolbox).await {
                    return cause;
                }
                if !std::mem::replace(&mut listed, true) {
                    self.attempt.send_replace(Attempt::Connected(peer.clone()));
                }
                self.list_again.notified().await;
            }
        };
        let (cause, is_open) = tokio::select! {
            _ = &mut closed => ("it closed the connection".to_owned(), false),
            cause = follow_tools => (cause, true),
            never = self.subscribe_to_changes(&peer) => match never {},
            () = stop.cancelled() => (String::new(), true),
        };
        if !listed {
            self.attempt.send_replace(Attempt::Failed);
        }
        if is_open {
            close.cancel();
            let _ = closed.await;
        }
        cause
    }

    async fn list_tools(
        self: &Arc<Self>,
        peer: &Peer<RoleClient>,
        toolbox: &Toolbox,
    ) -> Result<(), String> {
        let listing = peer.list_all_tools_with_max_pages(MAX_LIST_PAGES);
        // A server that does one thing at a time may be busy with a call that is allowed to be long.
        let time = LIST_TIME + self.config.longest_timeout().unwrap_or_default();
        let listed = match timeout(time, listing).await {
            Ok(Ok(listed)) => listed.items,
            // A server of prompts or resources alone need not know the request.
            _ if (peer.peer_info()).is_some_and(|info| info.capabilities.tools.is_none()) => {
                Vec::new()
            }
            Ok(Err(error)) => return Err(self.connector.explain(&error)),
            Err(_) => return Err(silent(time)),
        };
        let names: Vec<&str> = listed.iter().map(|tool| &*tool.name).collect();
        for tool in self.config.per_tool.keys() {
            if !names.contains(&tool.as_str()) {
                tracing::warn!(server = self.name, tool, "`per_tool` names no listed tool");
            }
        }
        let tools = listed.iter().map(|tool| {
            let name = model_name(&self.name, &tool.name, &names);
            Arc::new(McpTool::new(self.clone(), name, tool)) as Arc<dyn Callable>
        });
        toolbox.set_served(&self.name, tools.collect());
        tracing::info!(server = self.name, tools = names.len(), "listed MCP tools");
        Ok(())
    }

    /// A stateless server tells of changes only when asked to.
    async fn subscribe_to_changes(&self, peer: &Peer<RoleClient>) -> Infallible {
        let info = peer.peer_info();
        let stateless = info.is_some_and(|i| i.protocol_version >= ProtocolVersion::NO_INITIALIZE);
        let mut filter = SubscriptionFilter::new();
        filter.tools_list_changed = Some(true);
        while stateless && let Ok(mut changes) = peer.listen(filter.clone()).await {
            while let Ok(Some(_)) = changes.next().await {
                self.list_again.notify_one();
            }
            sleep(LONGEST_PAUSE).await;
            self.list_again.notify_one();
        }
        std::future::pending().await
    }
}

fn silent(time: Duration) -> String {
    format!("it did not answer within {time:?}")
}
