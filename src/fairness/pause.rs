//! A wait in the midst of code that is polled, and so cannot `await`.

use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

/// The mutex only makes its owner `Sync`.
pub struct Pause<T = ()>(Option<Mutex<BoxFuture<'static, T>>>);

impl<T> Default for Pause<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Pause<T> {
    /// Polls the wait that is under way, or else the one that `begin` makes.
    pub fn poll<F>(&mut self, cx: &mut Context, begin: impl FnOnce() -> F) -> Poll<T>
    where
        F: Future<Output = T> + Send + 'static,
    {
        let wait = (self.0).get_or_insert_with(|| Mutex::new(Box::pin(begin())));
        let outcome = ready!(wait.get_mut().as_mut().poll(cx));
        self.0 = None;
        Poll::Ready(outcome)
    }

    pub fn is_under_way(&self) -> bool {
        self.0.is_some()
    }
}
