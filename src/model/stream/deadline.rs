//! The limits on the wait for the first token and on silence after it.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::task::coop::unconstrained;
use tokio::time::{Instant, Sleep, sleep};

use crate::model::error::AttemptError;

/// How long a server that has finished its answer gets for the usage, and to end the body.
pub const GRACE: Duration = Duration::from_secs(3);

/// One timer that is looked at and moved only when it is due, so that a token costs no timer work.
/// It wakes the task that first waited, so it must stay with that one.
pub struct Deadline {
    timer: Pin<Box<Sleep>>,
    /// When the timer will wake the task. `None` until it has been polled.
    wakes_at: Option<Instant>,
    first_token: Duration,
    silence: Duration,
    since: Instant,
    has_started: bool,
}

impl Deadline {
    pub fn new(first_token: Duration, silence: Duration) -> Self {
        Self {
            timer: Box::pin(sleep(first_token.min(silence))),
            wakes_at: None,
            first_token,
            silence,
            since: Instant::now(),
            has_started: false,
        }
    }

    pub fn note_progress(&mut self, at: Instant) {
        (self.has_started, self.since) = (true, at);
    }

    pub fn shorten(&mut self, silence: Duration) {
        if silence < self.silence {
            self.silence = silence;
            self.timer.set(sleep(silence));
            self.wakes_at = None;
        }
    }

    pub fn poll_missed(&mut self, cx: &mut Context<'_>) -> Poll<AttemptError> {
        if self.wakes_at.is_some_and(|at| Instant::now() < at) {
            return Poll::Pending;
        }
        loop {
            self.wakes_at = Some(self.timer.deadline());
            // A task that has used up its budget would not be registered with the timer.
            ready!(pin!(unconstrained(self.timer.as_mut())).poll(cx));
            let (limit, failure) = match self.has_started {
                true => (self.silence, AttemptError::Silent(self.silence)),
                false => (
                    self.first_token,
                    AttemptError::NoFirstToken(self.first_token),
                ),
            };
            match limit.saturating_sub(self.since.elapsed()) {
                Duration::ZERO => return Poll::Ready(failure),
                left => self.timer.set(sleep(left.min(self.silence))),
            }
        }
    }

    pub async fn limit<T>(&mut self, work: impl Future<Output = T>) -> Result<T, AttemptError> {
        let mut work = pin!(work);
        poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(done) => Poll::Ready(Ok(done)),
            Poll::Pending => self.poll_missed(cx).map(Err),
        })
        .await
    }
}
