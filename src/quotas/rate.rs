//! How often each account has done something in its current minute, on all replicas.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use parking_lot::Mutex;

use crate::bus::Bus;

const MINUTE: Duration = Duration::from_secs(60);

pub(super) struct RateCounts {
    /// While the bus is away, each replica counts alone.
    bus: Option<Bus>,
    /// When each account's minute began, and its count since.
    here: Mutex<HashMap<String, (Instant, u64)>>,
}

impl RateCounts {
    pub fn new(bus: Option<Bus>) -> Self {
        let here = Mutex::default();
        Self { bus, here }
    }

    /// Gives the new count, and what is left of the minute.
    pub async fn add(&self, account: String) -> (u64, Duration) {
        let shared = self.bus.as_ref().map(|bus| bus.count(&account, MINUTE));
        let shared = OptionFuture::from(shared).await.flatten();
        let here = self.add_here(account);
        shared.map_or(here, |shared| shared.max(here))
    }

    pub fn forget_old(&self) {
        self.here
            .lock()
            .retain(|_, (began, _)| began.elapsed() < MINUTE);
    }

    fn add_here(&self, account: String) -> (u64, Duration) {
        let now = Instant::now();
        let mut here = self.here.lock();
        let (began, count) = here.entry(account).or_insert((now, 0));
        if now - *began >= MINUTE {
            (*began, *count) = (now, 0);
        }
        *count += 1;
        (*count, MINUTE - (now - *began))
    }
}
