//! A server that is running, and the order in which it stops.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::blobs::Blobs;
use crate::server::Service;
use crate::telemetry::Traces;
use crate::tools::McpServers;
use crate::turn::Runners;

/// How long connections get to close once turns have stopped.
const CLOSE_TIME: Duration = Duration::from_secs(1);

/// A server that is running.
pub struct Server {
    pub(super) address: SocketAddr,
    pub(super) service: Arc<Service>,
    pub(super) runners: Arc<Runners>,
    pub(super) blobs: Blobs,
    pub(super) mcp: Arc<McpServers>,
    pub(super) traces: Arc<Traces>,
    pub(super) tasks: TaskTracker,
    pub(super) closing: CancellationToken,
    pub(super) grace: Duration,
    pub(crate) serves_demo: bool,
}

impl Server {
    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Gives running turns and uploads their grace period, leaves the rest ready to go on, and closes sockets.
    pub async fn shut_down(self) {
        let uploads = tokio::time::timeout(self.grace, self.blobs.uploads_ended());
        let _ = tokio::join!(self.runners.shut_down(self.grace), uploads);
        self.closing.cancel();
        self.tasks.close();
        let closed = async { tokio::join!(self.tasks.wait(), self.blobs.uploads_ended()) };
        let _ = tokio::time::timeout(CLOSE_TIME, closed).await;
        self.mcp.shut_down().await;
        // Sending the last spans and closing the database both block.
        let closed = tokio::task::spawn_blocking(move || {
            self.traces.flush();
            drop((self.service, self.runners));
        });
        let _ = closed.await;
    }
}
