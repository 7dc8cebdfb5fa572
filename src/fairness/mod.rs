//! Shares whatever is scarce among callers, so that none of them can make the others wait.
//!
//! Each scarce thing is a [`Pool`]. Its users take a [`Permit`], which counts against the current
//! caller: a task-local [`CallerKey`] that is set for each connection, socket and turn. Every pool
//! follows the same rules.
//!
//! 1. A caller who holds some of a pool gets more only while as much stays free as they then hold.
//!    One caller thus gets half at most, a second a quarter, and a newcomer finds room.
//! 2. Of the callers who wait, the one who holds least goes first. Equals take turns.
//! 3. Nobody waits past the pool's deadline.
//! 4. While others are active, a caller gets a quarter of the processor's time. Past that, they wait
//!    before each permit.
//!
//! The local user is exempt from the first and the last rule, since that server has no other user.
//! The server's own work counts as one more caller.
//!
//! To add a scarce thing, make a [`Pool`], and hold a permit while the thing is in use. Then abuse it
//! in `benches/speed/workloads/noisy/inputs/`.
//!
//! - A spawned task inherits its caller only through `CallerKey::current().scope(…)`.
//! - Blocking work goes through [`blocking()`], [`blocking_if_large`] or [`blocking_for_nobody`].
//! - A loop that works long without a pool calls [`pace`].
//! - A large file moves through [`SyncedFile`] and [`read_in_pieces`], and a large HTTP response
//!   through [`pay_for_received`].

mod blocking;
mod caller;
mod disk;
mod key;
mod keyed_locks;
mod pacing;
mod pause;
mod pieces;
mod pool;
mod priority;
mod scheduler;
mod stopwatch;
mod synced_file;

pub use blocking::{BlockingError, blocking, blocking_for_nobody, blocking_if_large, clean_up};
pub use caller::{charge, pace, unhurried};
pub use disk::write_in_turn;
pub use key::{CallerKey, client_network};
pub use keyed_locks::{KeyLock, KeyedLocks};
pub use pacing::{WorkerTime, cores};
pub use pause::Pause;
pub use pieces::{pay_for_bytes, pay_for_received, read_in_pieces};
pub use pool::{Busy, Permit, Pool};
pub use priority::giving_way_after;
pub use synced_file::{BYTES_BETWEEN_SYNCS, SyncedFile};
