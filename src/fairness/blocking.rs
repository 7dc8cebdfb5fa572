//! Work that would block the runtime, on threads that callers share.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinError;

use super::key::CallerKey;
use super::pacing::{self, cores};
use super::pool::{Busy, Pool};
use super::priority::giving_way;
use super::stopwatch::Stopwatch;

/// Parsing this much takes the runtime under a millisecond.
const INLINE_BYTES: u64 = 256 << 10;

/// Enough to keep the cores busy while some threads wait for the disk.
static THREADS: LazyLock<Pool> =
    LazyLock::new(|| Pool::new("threads", 2 * cores() + 2, Duration::from_secs(60)));

#[derive(Debug, thiserror::Error)]
pub enum BlockingError {
    #[error(transparent)]
    Busy(#[from] Busy),
    #[error("the server hit an internal error")]
    Panicked,
    #[error("the server is shutting down")]
    Stopped,
}

/// `spawn_blocking` for work that a caller can cause. The work should take well under a second.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, BlockingError> {
    THREADS.blocking(work).await
}

/// For work that takes about as long as its `bytes` take to parse.
pub async fn blocking_if_large<T: Send + 'static>(
    bytes: u64,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, BlockingError> {
    THREADS.blocking_if_large(bytes, work).await
}

/// For work that has no caller, or none yet, so that nobody can be made to wait for it. It gives way.
pub async fn blocking_for_nobody<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    tokio::task::spawn_blocking(|| giving_way(work)).await
}

/// Removes files in the background, since that takes tens of milliseconds for a large one.
pub fn clean_up(removal: impl FnOnce() + Send + 'static) {
    match Handle::try_current() {
        Ok(runtime) => drop(runtime.spawn(blocking_for_nobody(removal))),
        Err(_) => removal(),
    }
}

impl Pool {
    pub async fn blocking_if_large<T: Send + 'static>(
        &self,
        bytes: u64,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, BlockingError> {
        match bytes <= INLINE_BYTES {
            true => Ok(work()),
            // Boxed, so that the usual, small case carries no state for it.
            false => Box::pin(self.blocking(work)).await,
        }
    }

    /// Runs `work` on a blocking thread, with one unit of this pool.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, BlockingError> {
        let (done, output) = oneshot::channel();
        self.run(Box::new(move || drop(done.send(work())))).await?;
        output.await.or(Err(BlockingError::Stopped))
    }

    /// `work` is boxed so that this and its task are compiled once, and not for each caller.
    async fn run(&self, work: Box<dyn FnOnce() + Send>) -> Result<(), BlockingError> {
        let permit = self.acquire().await?;
        let is_busy = pacing::is_busy(&CallerKey::current());
        // The work goes on when its caller is cancelled, so the thread keeps the permit.
        let thread = tokio::task::spawn_blocking(move || {
            let (began, stopwatch) = (Instant::now(), Stopwatch::start());
            // A busy caller also pays for the extra thread, and for keeping the disk busy.
            if is_busy {
                giving_way(work);
                permit.charge(began.elapsed());
            } else {
                work();
                permit.charge(stopwatch.work());
            }
        });
        thread.await.map_err(|error| match error.is_panic() {
            true => BlockingError::Panicked,
            false => BlockingError::Stopped,
        })
    }
}
