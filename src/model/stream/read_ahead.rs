//! Reads a response's body in batches: all that has arrived, however many HTTP chunks that is.
//!
//! Over HTTP/1, hyper's connection task hands over one chunk and then waits until it is taken. A
//! model sends a chunk for each token, so each token would cost two switches between tasks. Here
//! the body's waker takes the chunk, and the connection goes straight on to the next.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::Stream;
use futures_util::task::AtomicWaker;
use parking_lot::Mutex;
use reqwest::{Response, Version};

/// Past this size, the connection waits for the reader.
const MAX_BATCH_BYTES: usize = 64 << 10;

/// Ends when the body ends or fails. The decoder judges whether that was too early.
pub struct ReadAhead(Arc<Shared>);

struct Shared {
    buffer: Mutex<Buffer>,
    reader: AtomicWaker,
    /// HTTP/2 queues its frames by itself, and wakes while it holds a lock that reading needs.
    reads_in_waker: bool,
}

struct Buffer {
    body: Option<Response>,
    batch: Vec<u8>,
}

impl ReadAhead {
    pub fn new(response: Response) -> Self {
        Self(Arc::new(Shared {
            reads_in_waker: response.version() < Version::HTTP_2,
            reader: AtomicWaker::new(),
            buffer: Mutex::new(Buffer {
                body: Some(response),
                batch: Vec::new(),
            }),
        }))
    }

    pub fn has_arrived_whole(&self) -> bool {
        self.0.buffer.lock().body.is_none()
    }
}

impl Stream for ReadAhead {
    type Item = Vec<u8>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Vec<u8>>> {
        self.0.reader.register(cx.waker());
        let mut buffer = self.0.buffer.lock();
        buffer.fill(&self.0);
        match (buffer.batch.is_empty(), &buffer.body) {
            (false, _) => Poll::Ready(Some(std::mem::take(&mut buffer.batch))),
            (true, None) => Poll::Ready(None),
            (true, Some(_)) => Poll::Pending,
        }
    }
}

impl Drop for ReadAhead {
    /// The body holds a waker, which holds the body.
    fn drop(&mut self) {
        self.0.buffer.lock().body = None;
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        // Whoever holds the lock may have polled too early, so the reader is woken in any case.
        if self.reads_in_waker
            && let Some(mut buffer) = self.buffer.try_lock()
        {
            buffer.fill(&self);
        }
        self.reader.wake();
    }
}

impl Buffer {
    fn fill(&mut self, shared: &Arc<Shared>) {
        let waker = Waker::from(shared.clone());
        while self.batch.len() < MAX_BATCH_BYTES
            && let Some(body) = &mut self.body
        {
            let polled = pin!(body.chunk()).poll(&mut Context::from_waker(&waker));
            match polled {
                Poll::Ready(Ok(Some(chunk))) => self.batch.extend_from_slice(&chunk),
                Poll::Ready(Ok(None) | Err(_)) => self.body = None,
                Poll::Pending => break,
            }
        }
    }
}
