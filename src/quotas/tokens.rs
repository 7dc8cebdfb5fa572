//! The daily budgets of model tokens that one caller spends from.

use futures_util::future::join_all;

use super::error::{QuotaError, today, until_tomorrow};
use crate::fairness::CallerKey;
use crate::store::Store;

/// Keeps a provider's absurd report from overflowing the day's sum.
const MAX_CHARGE: i64 = 1 << 40;

#[derive(Clone)]
pub struct TokenBudget {
    store: Store,
    accounts: Vec<Account>,
}

#[derive(Clone)]
struct Account {
    flag: &'static str,
    limit: u64,
    key: String,
}

impl TokenBudget {
    /// Each account is its limit's flag, the limit, and the key that it is counted under.
    pub(super) fn new(
        store: Store,
        accounts: impl Iterator<Item = (&'static str, u64, String)>,
    ) -> Self {
        let accounts = accounts.map(|(flag, limit, key)| Account { flag, limit, key });
        Self {
            store,
            accounts: accounts.collect(),
        }
    }

    /// Fails once one of the accounts is used up.
    pub async fn check(&self) -> Result<(), QuotaError> {
        for Account { flag, limit, key } in &self.accounts {
            if self.store.spent(today(), key).await?.max(0).cast_unsigned() >= *limit {
                return Err(until_tomorrow(flag, format!("{limit} tokens a day")));
            }
        }
        Ok(())
    }

    /// A negative amount corrects an estimate that was too high.
    pub async fn charge(&self, tokens: i64) {
        if tokens == 0 || self.accounts.is_empty() {
            return;
        }
        let (Self { store, accounts }, tokens) = (self.clone(), tokens.min(MAX_CHARGE));
        // The charge is a task of its own, so that a cancel cannot drop it.
        let charging = tokio::spawn(CallerKey::current().scope(async move {
            let writes = accounts
                .iter()
                .map(|a| store.spend(today(), &a.key, tokens));
            for error in join_all(writes).await.into_iter().filter_map(Result::err) {
                tracing::error!(%error, "could not charge a model call's tokens");
            }
        }));
        let _ = charging.await;
    }
}
