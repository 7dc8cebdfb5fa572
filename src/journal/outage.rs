//! Waiting for a store that fails in the middle of a turn.

use std::time::{Duration, Instant};

use super::conversation::Conversation;
use crate::telemetry::METRICS;

/// How long the store may fail before those who wait for the turn are told.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Outage {
    pub began: Instant,
    pub has_failed: bool,
}

impl Outage {
    /// Called before the first attempt.
    pub fn begin() -> Self {
        Self {
            began: Instant::now(),
            has_failed: false,
        }
    }

    /// Returns when it is time for the next attempt.
    pub async fn wait(&mut self, conversation: &Conversation, cause: &str) {
        if !std::mem::replace(&mut self.has_failed, true) {
            METRICS.storage_errors.inc();
            tracing::error!(conversation = %conversation.id(), cause, "the store failed in mid-turn; retrying");
        }
        if self.began.elapsed() > PATIENCE {
            conversation.update(|tail| tail.stalled = true);
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }

    pub fn end(self, conversation: &Conversation) {
        if self.has_failed {
            conversation.update(|tail| tail.stalled = false);
        }
    }
}
