//! Reads a response's body without waking its task for each token.
//!
//! Over HTTP/1, hyper's connection task hands over one chunk and then waits until it is taken. A
//! model sends a chunk for each token, so each token would cost two switches between tasks. Here
//! the body's waker takes the chunk. It decodes one that comes alone, and gathers those of a burst
//! for the task, whose time is charged to its caller.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use reqwest::{Response, Version};
use tokio::time::Instant;

use super::deadline::Deadline;
use super::decoding::Decoding;
use crate::model::error::AttemptError;

/// Past this size, the connection waits for the reader.
const MAX_BATCH_BYTES: usize = 64 << 10;
/// A chunk comes alone if it is this small and this long after the last, which bounds the waker's work.
const MAX_LONE_BYTES: usize = 1 << 10;
const MIN_LONE_GAP: Duration = Duration::from_millis(1);

/// Nothing is decoded once this has been dropped.
pub struct ReadAhead(Arc<Shared>);

struct Shared {
    state: Mutex<Option<State>>,
    reader: AtomicWaker,
    /// HTTP/2 queues its frames by itself, and wakes while it holds a lock that reading needs.
    reads_in_waker: bool,
}

struct State {
    /// `None` once it has ended or failed. The decoder judges whether that was too early.
    body: Option<Response>,
    batch: Vec<u8>,
    decoding: Decoding,
}

impl ReadAhead {
    pub fn new(mut response: Response, decoding: Decoding) -> Self {
        // The headers would pin the buffer into which they were read.
        std::mem::take(response.headers_mut());
        Self(Arc::new(Shared {
            reads_in_waker: response.version() < Version::HTTP_2,
            reader: AtomicWaker::new(),
            state: Mutex::new(Some(State {
                body: Some(response),
                batch: Vec::new(),
                decoding,
            })),
        }))
    }

    /// Decodes the next batch and gives its size. `None` at the stream's end.
    pub fn poll_batch(
        &self,
        cx: &mut Context<'_>,
        deadline: &mut Deadline,
    ) -> Poll<Result<Option<usize>, AttemptError>> {
        self.0.reader.register(cx.waker());
        let Some(state) = &mut *self.0.state.lock() else {
            return Poll::Ready(Ok(None));
        };
        state.fill(&self.0);
        let batch = std::mem::take(&mut state.batch);
        if !batch.is_empty() {
            state.decoding.feed(&batch, Instant::now());
        }
        match state.decoding.poll_end(cx, deadline, state.body.is_none()) {
            Poll::Ready(end) => Poll::Ready(end.map(|()| None)),
            Poll::Pending if batch.is_empty() => Poll::Pending,
            Poll::Pending => Poll::Ready(Ok(Some(batch.len()))),
        }
    }

    /// Gives back the reply, and the body if there is more of it.
    pub fn into_parts(self) -> Option<(Decoding, Option<Response>)> {
        let state = self.0.state.lock().take()?;
        Some((state.decoding, state.body))
    }
}

impl Drop for ReadAhead {
    /// The body holds a waker, which holds the body.
    fn drop(&mut self) {
        self.0.state.lock().take();
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        // Whoever holds the lock may have polled too early, so the reader is then woken in any case.
        if self.reads_in_waker
            && let Some(Some(state)) = self.state.try_lock().as_deref_mut()
        {
            state.fill(&self);
            if state.batch.is_empty() && state.body.is_some() && state.decoding.is_midway() {
                return;
            }
        }
        self.reader.wake();
    }
}

impl State {
    fn fill(&mut self, shared: &Arc<Shared>) {
        let waker = Waker::from(shared.clone());
        while self.batch.len() < MAX_BATCH_BYTES
            && let Some(body) = &mut self.body
        {
            let polled = pin!(body.chunk()).poll(&mut Context::from_waker(&waker));
            match polled {
                Poll::Ready(Ok(Some(chunk))) => self.take(&chunk),
                Poll::Ready(Ok(None) | Err(_)) => self.body = None,
                Poll::Pending => break,
            }
        }
    }

    fn take(&mut self, chunk: &[u8]) {
        let to_decode = self.decoding.decoder.held_bytes() + chunk.len();
        let may_be_alone = self.batch.is_empty() && to_decode <= MAX_LONE_BYTES;
        match may_be_alone.then(Instant::now) {
            Some(now) if self.decoding.unfed_for(now) >= MIN_LONE_GAP => {
                self.decoding.feed(chunk, now);
            }
            _ => self.batch.extend_from_slice(chunk),
        }
    }
}
