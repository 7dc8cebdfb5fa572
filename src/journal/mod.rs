//! A conversation's entries and live tokens: the [`Writer`] that adds to them, the cache that
//! keeps them in memory, and the [`Cursor`] that reads them as events.
//!
//! # Invariants
//!
//! Four things decide who may add to a journal. Only the first is needed for safety; the others
//! keep writers from racing, and make sure that somebody continues each turn.
//!
//! - **The lock is the store's primary key.** A writer adds entries at the position that it last
//!   saw. Of two writers who saw the same journal, in one process or in two, exactly one commits.
//!   The other gets a conflict and must read again. That gives one turn per conversation and one
//!   decision per question, and it fences out a replica that has lost its turn.
//! - **The gate** ([`Conversation::lock_gate`]) is a mutex within one process. Whoever starts,
//!   answers, cancels or takes over a turn holds it from reading the journal until the commit is
//!   made and the runner is registered. So a holder never finds a turn of this process between its
//!   commit and its runner. The runner never takes the gate, which lets a cancel hold it while it
//!   waits for the runner.
//! - **The runner** is the one task that continues the active turn. It is registered with
//!   [`Conversation::begin_run`], and loses that registration as soon as an entry ends, pauses or
//!   takes over the turn, whoever wrote it. It starts tools only after its commit has succeeded, so
//!   a runner that has lost its turn starts none. On a single server it begins while the user's
//!   message is being synced ([`Writer::commit_alongside`]), which hides that wait behind the model's.
//! - **The lease** says that a replica is alive. Each commit names its process as the turn's
//!   runner. Another replica takes the turn over only when that process has released it or let its
//!   lease expire, and it does so by a commit, which brings us back to the lock.
//!
//! In memory, `Tail` changes only after a commit, under a mutex that is never held across an await.
//! So a client is never shown an entry that could still be lost.

mod cache;
mod commit;
mod conversation;
mod cursor;
mod events;
mod eviction;
mod history;
mod outage;
mod seq;
mod tail;
#[cfg(test)]
mod tests;
mod writer;

pub use cache::{CacheSettings, ConversationCache};
pub use conversation::{Conversation, Follower, Observer};
pub use cursor::{Cursor, Tokens, Update};
pub use events::TurnEvent;
pub use history::HistoryReader;
pub use seq::entry_index;
pub use tail::{LiveTokens, StopReason, Tail};
pub use writer::Writer;
