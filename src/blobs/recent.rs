//! Blobs that were just written and are about to be read, such as an image on its way to the model.

use bytes::Bytes;
use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use uuid::Uuid;

/// A blob leaves when it is read, so only those of messages that then failed add up to this.
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct RecentWrites(Mutex<LinkedHashMap<Uuid, Bytes>>);

impl RecentWrites {
    pub fn put(&self, blob: Uuid, bytes: Bytes) {
        let mut kept = self.0.lock();
        kept.insert(blob, bytes);
        while kept.values().map(Bytes::len).sum::<usize>() > MAX_BYTES || kept.len() > 256 {
            kept.pop_front();
        }
    }

    pub fn take(&self, blob: Uuid) -> Option<Bytes> {
        self.0.lock().remove(&blob)
    }
}
