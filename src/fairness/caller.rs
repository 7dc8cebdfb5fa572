//! Whom the current task works for.

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use super::key::CallerKey;
use super::pacing;

tokio::task_local! {
    static CURRENT: RefCell<CallerKey>;
}

impl CallerKey {
    /// `Server` outside any scope.
    pub fn current() -> Self {
        let current = CURRENT.try_with(|current| current.borrow().clone());
        current.unwrap_or(Self::Server)
    }

    /// Counts `work` under this key. A spawned task does not inherit the scope, so it needs
    /// `CallerKey::current().scope(…)`.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(RefCell::new(self), Charged { work })
    }

    /// Counts the rest of the enclosing scope under this key, for a request whose token has been read.
    pub fn make_current(self) {
        let _ = CURRENT.try_with(|current| current.replace(self));
    }
}

/// Waits while the current caller is over their part of the processor's time. Every pool does this.
/// A loop that does much work without a pool calls it between pieces, holding no shared lock.
pub async fn pace() {
    if let Some(wait) = pacing::wait(&CallerKey::current()) {
        // Boxed, so that a caller who need not wait carries no timer.
        Box::pin(tokio::time::sleep(wait)).await;
    }
}

pin_project_lite::pin_project! {
    /// Charges the time of each poll to the current caller.
    struct Charged<F> {
        #[pin]
        work: F,
    }
}

impl<F: Future> Future for Charged<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context) -> Poll<F::Output> {
        let is_paced = CURRENT.try_with(|current| current.borrow().is_paced());
        let began = is_paced.unwrap_or(false).then(Instant::now);
        let polled = self.project().work.poll(cx);
        if let Some(began) = began {
            let _ = CURRENT.try_with(|current| pacing::charge(&current.borrow(), began));
        }
        polled
    }
}
