//! A large write keeps the disk from everybody's commits, so a caller's go one at a time.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::pool::{Busy, Pool};

/// A smaller write costs the disk no more than a commit does.
const LARGE_WRITE: usize = 256 << 10;
/// A write that is slower than 100 MB/s has waited for somebody else, which its caller does not pay for.
const MAX_NANOS_PER_BYTE: u64 = 10;

static LARGE_WRITES: LazyLock<Pool> =
    LazyLock::new(|| Pool::with_caller_limit("disk writes", 8, 1, Duration::from_secs(60)));

/// Runs a large `write` once the caller may, and they pay for the time that it keeps the disk busy.
/// A small one runs at once.
pub async fn write_in_turn<T>(bytes: usize, write: impl Future<Output = T>) -> Result<T, Busy> {
    if bytes < LARGE_WRITE {
        return Ok(write.await);
    }
    // Boxed, so that the usual, small case carries no state for it.
    let (permit, began) = (Box::pin(LARGE_WRITES.acquire()).await?, Instant::now());
    let outcome = write.await;
    let most = Duration::from_nanos(bytes as u64 * MAX_NANOS_PER_BYTE);
    permit.charge(began.elapsed().min(most));
    Ok(outcome)
}
