//! Where a reply goes while it arrives.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::domain::{Channel, Parts};

/// Takes the tokens of one call, and counts what has arrived for a caller who may drop that call
/// before its end. It borrows nothing, since a token may be decoded outside the caller's task.
#[derive(Clone)]
pub struct TokenSink(Arc<Shared<Receive>>);

type Receive = dyn Fn(Channel, &str) + Send + Sync;

struct Shared<F: ?Sized> {
    token_bytes: AtomicUsize,
    call_bytes: AtomicUsize,
    receive: F,
}

impl TokenSink {
    /// `receive` must not wait. It is never given an empty string.
    pub fn new(receive: impl Fn(Channel, &str) + Send + Sync + 'static) -> Self {
        Self(Arc::new(Shared {
            token_bytes: AtomicUsize::new(0),
            call_bytes: AtomicUsize::new(0),
            receive,
        }))
    }

    /// A sink, and the parts that it fills.
    pub fn collecting() -> (Self, Arc<Mutex<Parts>>) {
        let parts = Arc::<Mutex<Parts>>::default();
        let filled = parts.clone();
        let sink = Self::new(move |channel, token| filled.lock().push(channel, token));
        (sink, parts)
    }

    pub fn token_bytes(&self) -> usize {
        self.0.token_bytes.load(Relaxed)
    }

    /// The size of the tool calls so far.
    pub fn call_bytes(&self) -> usize {
        self.0.call_bytes.load(Relaxed)
    }

    pub(super) fn send(&self, channel: Channel, token: &str) {
        self.0.token_bytes.fetch_add(token.len(), Relaxed);
        (self.0.receive)(channel, token);
    }

    pub(super) fn add_call_bytes(&self, bytes: usize) {
        self.0.call_bytes.fetch_add(bytes, Relaxed);
    }

    pub(super) fn remove_call_bytes(&self, bytes: usize) {
        self.0.call_bytes.fetch_sub(bytes, Relaxed);
    }
}
