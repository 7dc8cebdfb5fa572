//! The parts that the application API is built on.

use std::sync::Arc;

use crate::agent::AgentRegistry;
use crate::cluster::Relay;
use crate::journal::ConversationCache;
use crate::quotas::Quotas;
use crate::store::Store;
use crate::turn::{Runners, Starter};
use crate::workspace::Files;

/// Given to [`Conversations`](super::Conversations), which lets no transport see it.
pub struct Backend {
    pub store: Store,
    pub cache: Arc<ConversationCache>,
    pub starter: Arc<Starter>,
    pub runners: Arc<Runners>,
    /// Set when this process is one of several replicas.
    pub relay: Option<Arc<Relay>>,
    pub files: Arc<Files>,
    pub agents: Arc<AgentRegistry>,
    pub quotas: Arc<Quotas>,
}
