//! Whom the current task works for.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::key::CallerKey;
use super::pacing::{self, MAX_WAIT};
use super::stopwatch::Stopwatch;

/// A task that always has work ready lets the others run after this long.
const SLICE: Duration = Duration::from_millis(1);
const RESTS_PER_PIECE: u32 = 3;
/// A slow piece has mostly waited, and the job must still end.
const MAX_REST: Duration = Duration::from_millis(50);

thread_local! {
    /// Times the poll that is under way, if its caller is paced.
    static POLL: Cell<Option<Stopwatch>> = const { Cell::new(None) };
}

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
        end_timing();
        let _ = CURRENT.try_with(|current| current.replace(self));
        begin_timing();
    }
}

fn begin_timing() {
    let is_paced = CURRENT.try_with(|current| current.borrow().is_paced());
    POLL.set(is_paced.unwrap_or(false).then(Stopwatch::start));
}

fn end_timing() {
    if let Some(poll) = POLL.take() {
        let _ = CURRENT.try_with(|current| pacing::charge(&current.borrow(), poll.work()));
    }
}

/// Counts work that is done elsewhere against the current caller.
pub fn charge(work: Duration) {
    pacing::charge(&CallerKey::current(), work);
}

/// Lets other tasks run if this one has had its slice, and waits while the current caller is over
/// their part of the processor's time. Every pool does this. A loop that does much work without a
/// pool calls it between pieces, holding no shared lock.
pub async fn pace() {
    if POLL.get().is_some_and(|poll| poll.work() > SLICE) {
        // This also ends the poll, so that its time is charged before the wait is decided.
        tokio::task::yield_now().await;
    }
    let caller = CallerKey::current();
    if let Some(wait) = pacing::wait(&caller) {
        // Boxed, so that a caller who need not wait carries no timer.
        Box::pin(wait_for_turn(caller, wait)).await;
    }
}

/// For one piece of the server's own periodic work. It rests afterwards, so that the pieces of a long
/// job leave the database to users most of the time.
pub async fn unhurried<T>(piece: impl Future<Output = T>) -> T {
    let began = Instant::now();
    let outcome = piece.await;
    sleep(MAX_REST.min(RESTS_PER_PIECE * began.elapsed())).await;
    outcome
}

/// A caller's tasks all wake at the same time. The first one's work is charged before the next one
/// looks again, so they go one by one and not as one long burst.
async fn wait_for_turn(caller: CallerKey, first_wait: Duration) {
    let (latest, mut next) = (Instant::now() + MAX_WAIT, Some(first_wait));
    while let Some(wait) = next {
        let until = latest.min(Instant::now() + wait);
        sleep_until(until).await;
        next = pacing::wait(&caller).filter(|_| until < latest);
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
        begin_timing();
        let polled = self.project().work.poll(cx);
        end_timing();
        polled
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    async fn work_for_some_slices() {
        let stopwatch = Stopwatch::start();
        while stopwatch.work() < 3 * SLICE {}
        pace().await;
    }

    #[tokio::test]
    async fn a_task_that_has_worked_for_a_slice_lets_others_run() {
        let busy = CallerKey::User("has worked".into());
        assert_eq!(busy.scope(work_for_some_slices()).now_or_never(), None);
    }

    #[tokio::test]
    async fn a_request_is_timed_from_when_its_token_is_read() {
        let request = async {
            CallerKey::User("has signed in".into()).make_current();
            work_for_some_slices().await;
        };
        let peer = CallerKey::Peer([127, 0, 0, 1].into());
        assert_eq!(peer.scope(request).now_or_never(), None);
    }
}
