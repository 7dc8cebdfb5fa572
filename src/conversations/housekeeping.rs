//! What the server does by itself from time to time: retention, summing usage, and clearing out caches.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{MissedTickBehavior, interval, sleep};

use super::backend::Backend;
use super::error::ConversationError;
use crate::cluster::Relay;
use crate::domain::{ConversationId, now_ms};
use crate::journal::ConversationCache;
use crate::quotas::Quotas;
use crate::store::{Store, StoreError};
use crate::workspace::Files;

const CLEAN_UP: Duration = Duration::from_secs(60);
/// The scan for half-written blobs reads every folder, so it keeps well clear of the start.
const FIRST_SCAN: Duration = Duration::from_secs(2 * 3600);
const BETWEEN_SCANS: Duration = Duration::from_secs(24 * 3600);
/// A request for usage first sums what has come since, so this bounds its time.
const BETWEEN_SUMS: Duration = Duration::from_secs(2);
/// How long a webhook is tried. It is counted here, so that it also ends once webhooks are turned off.
const WEBHOOK_LIFE: Duration = Duration::from_secs(3 * 24 * 3600);

pub struct Housekeeping {
    store: Store,
    cache: Arc<ConversationCache>,
    files: Arc<Files>,
    quotas: Arc<Quotas>,
    relay: Option<Arc<Relay>>,
    retention: Option<Duration>,
}

impl Housekeeping {
    pub fn new(backend: &Backend, retention: Option<Duration>) -> Self {
        Self {
            store: backend.store.clone(),
            cache: backend.cache.clone(),
            files: backend.files.clone(),
            quotas: backend.quotas.clone(),
            relay: backend.relay.clone(),
            retention,
        }
    }

    pub async fn run_forever(self) {
        tokio::join!(
            self.clean_up_forever(),
            self.remove_abandoned_forever(),
            self.sum_usage_forever()
        );
    }

    async fn sum_usage_forever(&self) {
        loop {
            let summed = self.store.total_usage().await;
            if let Err(error) = &summed {
                tracing::warn!(%error, "could not sum usage; will try again");
            }
            sleep(summed.map_or(CLEAN_UP, |()| BETWEEN_SUMS)).await;
        }
    }

    async fn clean_up_forever(&self) {
        let mut ticks = interval(self.retention.map_or(CLEAN_UP, |age| CLEAN_UP.min(age)));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.cache.drop_unused();
            self.quotas.tidy().await;
            self.files.documents.trim_cache().await;
            if let Err(error) = self.remove_what_is_old().await {
                tracing::error!(%error, "housekeeping failed");
            }
        }
    }

    async fn remove_abandoned_forever(&self) {
        sleep(FIRST_SCAN).await;
        loop {
            if let Err(error) = self.files.blobs.remove_abandoned().await {
                tracing::error!(%error, "could not remove half-written files");
            }
            sleep(BETWEEN_SCANS).await;
        }
    }

    async fn remove_what_is_old(&self) -> Result<(), ConversationError> {
        while let Some(age) = self.retention {
            let cutoff = now_ms() - age.as_millis() as i64;
            let idle = self.store.idle_since(cutoff).await?;
            if idle.is_empty() {
                break;
            }
            for conversation in idle {
                if self.store.delete_if_idle(conversation, cutoff).await? {
                    self.cache.announce_deletion(conversation);
                }
            }
            self.files.finish_deletions().await?;
        }
        self.files.finish_deletions().await?;
        let cutoff = now_ms() - WEBHOOK_LIFE.as_millis() as i64;
        if let events @ 1.. = self.store.drop_webhooks_before(cutoff).await? {
            tracing::error!(
                events,
                "gave up on webhooks that could not be delivered in 3 days"
            );
        }
        if let Some(relay) = &self.relay {
            self.forget_what_others_deleted(relay).await?;
        }
        Ok(())
    }

    /// Text and tables that were taken from files lie in this replica's own data folder, and
    /// messages in its memory, where the replica that deletes their conversation cannot reach them.
    async fn forget_what_others_deleted(&self, relay: &Relay) -> Result<(), StoreError> {
        let mut cached = self.cache.loaded_ids();
        if let Ok(mut folders) = tokio::fs::read_dir(&self.files.cache_dir).await {
            while let Ok(Some(folder)) = folders.next_entry().await {
                let id = folder.file_name().to_string_lossy().parse();
                cached.extend(id.map(ConversationId));
            }
        }
        for deleted in relay.deleted_among(&cached).await? {
            self.files.documents.forget(deleted).await;
            if let Some(conversation) = self.cache.loaded(deleted) {
                conversation.mark_deleted();
            }
        }
        self.cache.drop_unused();
        Ok(())
    }
}
