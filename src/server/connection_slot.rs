//! What an HTTP connection holds of the limits on connections. While it carries a long request it
//! is counted as a socket instead, so that streams never keep new connections out.

use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::connection_limiter::{ConnectionLimiter, ConnectionPermit};

pub(super) struct ConnectionSlot {
    held: Mutex<Option<(OwnedSemaphorePermit, ConnectionPermit)>>,
    places: Arc<Semaphore>,
    limiter: ConnectionLimiter,
    address: IpAddr,
    address_limit: u64,
    lost: Notify,
}

/// Takes the slot again on drop.
pub(super) struct VacatedSlot(Arc<ConnectionSlot>);

impl ConnectionSlot {
    /// `None` when the address has its limit of connections.
    pub fn take(
        place: OwnedSemaphorePermit,
        limiter: &ConnectionLimiter,
        address: IpAddr,
        address_limit: u64,
    ) -> Option<Arc<Self>> {
        let permit = limiter.try_acquire(address, address_limit)?;
        Some(Arc::new(Self {
            places: place.semaphore().clone(),
            held: Mutex::new(Some((place, permit))),
            limiter: limiter.clone(),
            address,
            address_limit,
            lost: Notify::new(),
        }))
    }

    pub fn vacate(self: Arc<Self>) -> VacatedSlot {
        self.held.lock().take();
        VacatedSlot(self)
    }

    /// Resolves when a long request has ended and the limits have no room for the connection.
    pub async fn lost(&self) {
        self.lost.notified().await;
    }
}

impl Drop for VacatedSlot {
    fn drop(&mut self) {
        let slot = &self.0;
        let place = slot.places.clone().try_acquire_owned().ok();
        match place.zip(slot.limiter.try_acquire(slot.address, slot.address_limit)) {
            Some(held) => *slot.held.lock() = Some(held),
            None => slot.lost.notify_one(),
        }
    }
}
