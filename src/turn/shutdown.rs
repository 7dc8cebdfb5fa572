//! The two stages in which a server stops.

use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Shutdown {
    /// No new turn starts, and no running turn starts a write.
    pub draining: CancellationToken,
    /// No turn runs on.
    pub halted: CancellationToken,
}
