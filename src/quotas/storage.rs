//! The bytes that each caller may make the server store in a day.
//!
//! A file is reserved while it arrives, and charged once it is whole, so a cut upload costs nothing.
//! Text is counted in memory and saved once a minute, so a turn needs no write for it.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::error::{QuotaError, today, until_tomorrow};
use crate::domain::byte_size;
use crate::fairness::{CallerKey, unhurried};
use crate::store::{Store, StoreError};

const FLAG: &str = "user-upload-per-day";
/// Accounts in one commit, which other commits may wait for.
const SAVED_AT_ONCE: usize = 32;

pub struct StorageQuota {
    store: Store,
    limit: u64,
    accounts: Mutex<HashMap<String, Account>>,
}

#[derive(Default)]
struct Account {
    /// A day, and the store's total for it when it was last read.
    saved: Option<(i64, u64)>,
    unsaved: u64,
    reserved: u64,
}

/// Room for a file that is arriving, which is given back on drop.
pub struct Reservation {
    quota: Arc<StorageQuota>,
    /// `None` for a caller without a limit.
    account: Option<String>,
    bytes: u64,
}

impl Account {
    fn stored(&self) -> u64 {
        self.saved.map_or(0, |(_, bytes)| bytes) + self.unsaved
    }
}

impl StorageQuota {
    pub fn new(store: Store, limit: u64) -> Arc<Self> {
        let accounts = Mutex::default();
        Arc::new(Self {
            store,
            limit,
            accounts,
        })
    }

    /// Fails unless the caller has room for this many more bytes.
    pub async fn check(&self, caller: &CallerKey, bytes: u64) -> Result<(), QuotaError> {
        let Some(name) = caller.account(FLAG) else {
            return Ok(());
        };
        let saved = self.update(&name, |account| account.saved);
        if saved.is_none_or(|(day, _)| day != today()) {
            self.refresh(&name).await?;
        }
        self.allow(
            self.update(&name, |account| account.stored())
                .saturating_add(bytes),
        )
    }

    /// Counts text that was stored. It is never refused, so a turn that has begun can end.
    pub fn add_text(&self, caller: &CallerKey, bytes: u64) {
        if let Some(name) = caller.account(FLAG) {
            self.update(&name, |account| account.unsaved += bytes);
        }
    }

    pub async fn reserve(self: &Arc<Self>, caller: &CallerKey) -> Result<Reservation, QuotaError> {
        self.check(caller, 1).await?;
        Ok(Reservation {
            quota: self.clone(),
            account: caller.account(FLAG),
            bytes: 0,
        })
    }

    /// Adds first and looks after, so that files on several replicas cannot all slip under.
    pub async fn charge(&self, caller: &CallerKey, bytes: u64) -> Result<(), QuotaError> {
        let Some(name) = caller.account(FLAG) else {
            return Ok(());
        };
        self.store
            .spend(today(), &name, bytes.cast_signed())
            .await?;
        let allowed = self
            .refresh(&name)
            .await
            .and_then(|total| self.allow(total));
        if allowed.is_err() {
            self.refund(caller, bytes).await;
        }
        allowed
    }

    /// Takes back the charge for files that were not kept after all.
    pub async fn refund(&self, caller: &CallerKey, bytes: u64) {
        let Some(name) = caller.account(FLAG) else {
            return;
        };
        if let Err(error) = self.store.spend(today(), &name, -bytes.cast_signed()).await {
            tracing::warn!(%error, "could not refund a caller's quota");
        }
        self.update(&name, |account| account.saved = None);
    }

    /// Saves the counts of text, and forgets the totals so that other replicas' counts are seen.
    pub async fn save(&self) {
        let mut unsaved = Vec::new();
        self.accounts.lock().retain(|name, account| {
            unsaved.extend((account.unsaved > 0).then(|| (name.clone(), account.unsaved)));
            account.unsaved > 0 || account.reserved > 0
        });
        for some in unsaved.chunks(SAVED_AT_ONCE) {
            let save = async {
                let amounts: Vec<_> = some
                    .iter()
                    .map(|(name, bytes)| (name.as_str(), bytes.cast_signed()))
                    .collect();
                self.store.spend_each(today(), amounts).await?;
                for (name, bytes) in some {
                    self.update(name, |account| {
                        account.unsaved = account.unsaved.saturating_sub(*bytes);
                        account.saved = None;
                    });
                }
                Ok::<_, StoreError>(())
            };
            // What is left stays counted, and is saved the next time.
            if unhurried(save).await.is_err() {
                break;
            }
        }
    }

    /// Reads the store's total, and gives it with the unsaved text.
    fn refresh<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<u64, QuotaError>> {
        Box::pin(async move {
            let day = today();
            let total = self.store.spent(day, name).await?.max(0).cast_unsigned();
            Ok(self.update(name, |account| {
                account.saved = Some((day, total));
                account.stored()
            }))
        })
    }

    fn allow(&self, total: u64) -> Result<(), QuotaError> {
        if total <= self.limit {
            return Ok(());
        }
        let limit = format!("{} of files and text a day", byte_size(self.limit));
        Err(until_tomorrow(FLAG, limit))
    }

    fn update<T>(&self, name: &str, change: impl FnOnce(&mut Account) -> T) -> T {
        change(self.accounts.lock().entry(name.to_owned()).or_default())
    }
}

impl Reservation {
    pub fn grow(&mut self, bytes: u64) -> Result<(), QuotaError> {
        let Some(name) = &self.account else {
            return Ok(());
        };
        self.bytes += bytes;
        self.quota.allow(self.quota.update(name, |account| {
            account.reserved += bytes;
            account.stored() + account.reserved
        }))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(name) = &self.account {
            self.quota
                .update(name, |account| account.reserved -= self.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_callers_text_is_saved_once_however_many_there_are() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::embedded(folder.path()).await.unwrap();
        let quota = StorageQuota::new(store.clone(), 1000);
        let callers =
            (1..=2 * SAVED_AT_ONCE as u64 + 1).map(|n| (CallerKey::User(n.to_string().into()), n));
        callers
            .clone()
            .for_each(|(caller, bytes)| quota.add_text(&caller, bytes));
        quota.save().await;
        quota.save().await;
        let restarted = StorageQuota::new(store, 1000);
        for (caller, bytes) in callers {
            assert!(restarted.check(&caller, 1000 - bytes).await.is_ok());
            assert!(restarted.check(&caller, 1001 - bytes).await.is_err());
        }
    }
}
