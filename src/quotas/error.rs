//! The refusal at a limit, and when to try again.

use std::time::Duration;

use crate::domain::now_ms;
use crate::store::StoreError;
use crate::telemetry::METRICS;

const DAY_MS: i64 = 86_400_000;

#[derive(Debug, thiserror::Error)]
pub enum QuotaError {
    #[error("The limit of {limit} (--{flag}) is reached. Try again in {} s.", .retry_after.as_secs_f64().ceil())]
    Reached {
        flag: &'static str,
        limit: String,
        retry_after: Duration,
    },
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl QuotaError {
    pub fn reached(flag: &'static str, limit: String, retry_after: Duration) -> Self {
        METRICS.rate_limited.get_or_create(&[("limit", flag)]).inc();
        Self::Reached {
            flag,
            limit,
            retry_after,
        }
    }
}

/// The number of the UTC day that daily limits are counted under.
pub(super) fn today() -> i64 {
    now_ms() / DAY_MS
}

pub(super) fn until_tomorrow(flag: &'static str, limit: String) -> QuotaError {
    let left = Duration::from_millis((DAY_MS - now_ms() % DAY_MS).unsigned_abs());
    QuotaError::reached(flag, limit, left)
}
