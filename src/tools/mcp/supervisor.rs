//! Keeps one MCP server connected, and the toolbox's list of its tools current.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use rmcp::{Peer, RoleClient};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::compile::compile;
use super::connection::Connection;
use super::failure::is_refusal;
use super::listing::Listing;
use super::server::{Attempt, Server, announces_changes};
use crate::tools::toolbox::Toolbox;

/// `npx` and `uvx` may download the server first.
const CONNECT_TIME: Duration = Duration::from_secs(120);
const LIST_TIME: Duration = Duration::from_secs(60);
/// How long a list is used after the server has refused to give a new one.
const REFUSED_LIST_LIFE: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Supervisor {
    pub server: Arc<Server>,
    pub toolbox: Arc<Toolbox>,
    pub stop: CancellationToken,
}

impl Supervisor {
    /// The tools stay listed while the server is down, so that waiting approvals and the
    /// provider's prompt cache outlast a restart.
    pub async fn run(self) {
        let (server, mut pause) = (&self.server, SHORTEST_PAUSE);
        loop {
            let connecting = timeout(
                CONNECT_TIME,
                server.connector.connect(&server.list_again, None),
            );
            let Some(connected) = self.stop.run_until_cancelled(connecting).await else {
                return;
            };
            let began = Instant::now();
            let cause = match connected.unwrap_or_else(|_| Err(silent(CONNECT_TIME))) {
                Ok(connection) => self.use_until_closed(connection).await,
                Err(cause) => {
                    server.attempt.send_replace(Attempt::Failed);
                    cause
                }
            };
            if self.stop.is_cancelled() {
                return;
            }
            if began.elapsed() > LONGEST_PAUSE {
                pause = SHORTEST_PAUSE;
            }
            tracing::warn!(server = server.name, cause, retry_in = ?pause, "an MCP server is down");
            let paused = async {
                sleep(SHORTEST_PAUSE).await;
                let _ = timeout(pause - SHORTEST_PAUSE, server.reconnect_now.notified()).await;
            };
            if self.stop.run_until_cancelled(paused).await.is_none() {
                return;
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Returns why the connection ended.
    async fn use_until_closed(&self, connection: Connection) -> String {
        let calls = connection.open_calls();
        let Connection { service, child } = connection;
        let server = &self.server;
        let (peer, close) = (service.peer().clone(), service.cancellation_token());
        let mut closed = pin!(service.waiting());
        let mut published = None;
        let follow_tools = async {
            loop {
                let entries = match self.list(&peer, published.as_ref()).await {
                    Ok(entries) => entries,
                    Err(cause) => return cause,
                };
                if published.as_ref() != Some(&entries) {
                    self.publish(&peer, entries.clone()).await;
                }
                if published.replace(entries).is_none() {
                    server
                        .attempt
                        .send_replace(Attempt::Connected(peer.clone(), calls.clone()));
                }
                server.listed.notify_waiters();
                server.list_again.notified().await;
            }
        };
        let (cause, is_open) = tokio::select! {
            _ = &mut closed => ("it closed the connection".to_owned(), false),
            cause = follow_tools => (cause, true),
            never = self.subscribe_to_changes(&peer) => match never {},
            () = self.stop.cancelled() => (String::new(), true),
        };
        if published.is_none() {
            server.attempt.send_replace(Attempt::Failed);
        }
        drop(child);
        if is_open {
            close.cancel();
            let _ = closed.await;
        }
        cause
    }

    async fn list(
        &self,
        peer: &Peer<RoleClient>,
        published: Option<&Vec<Value>>,
    ) -> Result<Vec<Value>, String> {
        let server = &self.server;
        // A server that does one thing at a time may be busy with a call that is allowed to be long.
        let time = LIST_TIME + server.config.longest_timeout().unwrap_or_default();
        let listing = match timeout(time, Listing::fetch(peer)).await {
            Ok(Ok(listing)) => listing,
            // A server of prompts or resources alone need not know the request.
            _ if (peer.peer_info()).is_some_and(|info| info.capabilities.tools.is_none()) => {
                Listing::default()
            }
            Ok(Err(error)) => {
                let cause = server.connector.explain(&error);
                // To close the connection would cut off every user's running calls.
                let Some(published) = published.filter(|_| is_refusal(&error)) else {
                    return Err(cause);
                };
                tracing::warn!(
                    server = server.name,
                    cause,
                    "an MCP server refused to list its tools again"
                );
                *server.stale_at.lock() = Some(Instant::now() + REFUSED_LIST_LIFE);
                return Ok(published.clone());
            }
            Err(_) => return Err(silent(time)),
        };
        let life = listing.life();
        *server.stale_at.lock() = life.and_then(|life| Instant::now().checked_add(life));
        Ok(listing.entries)
    }

    async fn publish(&self, peer: &Peer<RoleClient>, entries: Vec<Value>) {
        let instructions = peer.peer_info().and_then(|info| info.instructions.clone());
        if let Some(list) = compile(&self.server, entries, instructions).await {
            let (server, tools) = (&self.server.name, list.tools.len());
            self.toolbox.set_mcp_tools(server, list.tools);
            tracing::info!(server, tools, "listed MCP tools");
        }
    }

    /// A stateless server tells of changes only when asked to.
    async fn subscribe_to_changes(&self, peer: &Peer<RoleClient>) -> Infallible {
        let info = peer.peer_info();
        let stateless = info.is_some_and(|i| i.protocol_version >= ProtocolVersion::NO_INITIALIZE);
        if !stateless || !announces_changes(peer) {
            return std::future::pending().await;
        }
        let mut filter = SubscriptionFilter::new();
        filter.tools_list_changed = Some(true);
        let mut pause = SHORTEST_PAUSE;
        loop {
            let began = Instant::now();
            if let Ok(mut changes) = peer.listen(filter.clone()).await {
                // Changes made while there was no subscription are not announced.
                self.server.list_again.notify_one();
                while let Ok(Some(_)) = changes.next().await {
                    self.server.list_again.notify_one();
                }
            }
            if began.elapsed() > LONGEST_PAUSE {
                pause = SHORTEST_PAUSE;
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

fn silent(time: Duration) -> String {
    format!("it did not answer within {time:?}")
}
