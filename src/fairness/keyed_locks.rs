//! A lock for each key, so that work on one thing never waits for work on another.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

pub type KeyLock = tokio::sync::Mutex<()>;

pub struct KeyedLocks<K>(parking_lot::Mutex<HashMap<K, Weak<KeyLock>>>);

impl<K> Default for KeyedLocks<K> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<K: Eq + Hash + Clone> KeyedLocks<K> {
    /// The key counts as in use while this lives.
    pub fn get(&self, key: K) -> Arc<KeyLock> {
        let mut locks = self.0.lock();
        if locks.len() == locks.capacity() {
            locks.retain(|_, lock| lock.strong_count() > 0);
        }
        let slot = locks.entry(key).or_default();
        let lock = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&lock);
        lock
    }

    pub fn in_use(&self) -> Vec<K> {
        let locks = self.0.lock();
        let used = locks.iter().filter(|(_, lock)| lock.strong_count() > 0);
        used.map(|(key, _)| key.clone()).collect()
    }
}
