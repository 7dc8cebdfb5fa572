//! How many sockets or turns each account has open, on all replicas.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::{OptionFuture, join_all};
use parking_lot::Mutex;

use crate::bus::Bus;

pub(super) struct OpenCounts {
    /// While the bus is away, each replica counts alone.
    bus: Option<Bus>,
    here: Mutex<HashMap<String, u64>>,
}

/// One in an account's count, which is taken off on drop.
pub(super) struct Counted(Arc<OpenCounts>, String);

impl OpenCounts {
    pub fn new(bus: Option<Bus>) -> Arc<Self> {
        let here = Mutex::default();
        Arc::new(Self { bus, here })
    }

    /// Also gives the new count.
    pub async fn add(self: &Arc<Self>, account: String) -> (Counted, u64) {
        let count = self.change(&account, 1);
        let counted = Counted(self.clone(), account);
        (counted, count.await)
    }

    /// A dead replica's counts expire, so a live one must repeat its own.
    pub async fn renew_forever(&self) {
        loop {
            tokio::time::sleep(Bus::SHARE_LIFE / 3).await;
            let accounts: Vec<_> = self.here.lock().keys().cloned().collect();
            for some in accounts.chunks(100) {
                join_all(some.iter().map(|account| self.change(account, 0))).await;
            }
        }
    }

    /// The change takes effect at once. The future gives the count on all replicas.
    fn change(&self, account: &str, change: i64) -> impl Future<Output = u64> + use<> {
        let mut here = self.here.lock();
        let count = here
            .get(account)
            .unwrap_or(&0)
            .saturating_add_signed(change);
        match here.get_mut(account) {
            _ if count == 0 => drop(here.remove(account)),
            Some(known) => *known = count,
            None => drop(here.insert(account.to_owned(), count)),
        }
        // The account of a limit for one server is the bare flag, and is not shared.
        let bus = self.bus.as_ref().filter(|_| account.contains(':'));
        let elsewhere = OptionFuture::from(bus.map(|bus| bus.share(account, count)));
        async move { count + elsewhere.await.unwrap_or(0) }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        drop(self.0.change(&self.1, -1));
    }
}
