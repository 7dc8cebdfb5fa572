//! Makes an operation safe to drop at any await.

use tracing::Instrument;

use crate::fairness::CallerKey;

/// Runs `work` to its end in a task of its own, whether or not the caller keeps waiting. A request
/// that is dropped then never leaves a committed turn without its runner.
pub async fn detached<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    match tokio::spawn(CallerKey::current().scope(Box::pin(work)).in_current_span()).await {
        Ok(outcome) => outcome,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop the caller too.
            Err(_) => std::future::pending().await,
        },
    }
}
