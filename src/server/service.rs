//! What the handlers of all routes share.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::admission::Admission;
use super::lanes::Lanes;
use crate::auth::Auth;
use crate::config::{Config, Limits, Secret};
use crate::conversations::Conversations;
use crate::quotas::Quotas;
use crate::workspace::Files;

pub struct Service {
    pub(super) conversations: Conversations,
    /// For signed links, which need no conversation to be opened.
    pub(super) files: Arc<Files>,
    pub(super) quotas: Arc<Quotas>,
    pub(super) admission: Admission,
    pub(super) limits: Limits,
    pub(super) metrics_token: Option<Secret>,
    /// KiB of large frames that may be in memory at once.
    pub(super) frame_budget: Arc<Semaphore>,
    pub(super) frame_lanes: Lanes,
    /// One for each core. A frame is in memory twice while it is decoded, so more would only cost.
    pub(super) decoders: Semaphore,
    pub(super) tasks: TaskTracker,
    pub(super) draining: CancellationToken,
    pub(super) closing: CancellationToken,
}

pub struct ServiceParts {
    pub conversations: Conversations,
    pub files: Arc<Files>,
    pub quotas: Arc<Quotas>,
    pub auth: Auth,
    /// Connections and sockets. Upgraded sockets outlive hyper's view of them, so we track both.
    pub tasks: TaskTracker,
    /// No new socket is let in.
    pub draining: CancellationToken,
    /// Turns have stopped, and every connection should close.
    pub closing: CancellationToken,
}

impl Service {
    pub fn new(config: &Config, parts: ServiceParts) -> Arc<Self> {
        let limits = config.settings.limits.clone();
        Arc::new(Self {
            conversations: parts.conversations,
            files: parts.files,
            quotas: parts.quotas,
            admission: Admission::new(config, parts.auth),
            metrics_token: config.metrics_token.clone(),
            frame_budget: Arc::new(Semaphore::new((limits.max_frames_in_flight >> 10) as usize)),
            frame_lanes: Lanes::default(),
            decoders: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
            tasks: parts.tasks,
            draining: parts.draining,
            closing: parts.closing,
            limits,
        })
    }
}
