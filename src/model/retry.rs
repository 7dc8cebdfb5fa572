//! Whether to try a failed request again, and when.

use std::time::Duration;

use super::error::AttemptError;
use super::provider_error::Cause;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
const MAX_TOTAL_WAIT: Duration = Duration::from_secs(300);
/// For tries that cost tokens, or that have something better waiting behind them.
const FEW_RETRIES: u32 = 2;

/// The retries of one step, which may span several calls of its model.
pub struct Retries {
    is_patient: bool,
    made: u32,
    costly: u32,
    waited: Duration,
}

impl Retries {
    /// Rides out an outage.
    pub fn patient() -> Self {
        Self {
            is_patient: true,
            ..Self::few()
        }
    }

    /// Gives up within seconds, as when a fallback model can take over.
    pub fn few() -> Self {
        Self {
            is_patient: false,
            made: 0,
            costly: 0,
            waited: Duration::ZERO,
        }
    }

    /// Counts another try, if there is to be one, and gives the wait before it.
    pub(super) fn next(
        &mut self,
        error: &AttemptError,
        limit: u32,
        has_output: bool,
    ) -> Option<Duration> {
        let (limit, max_wait) = match self.is_patient {
            true => (limit, MAX_RETRY_AFTER),
            false => (limit.min(FEW_RETRIES), MAX_BACKOFF),
        };
        let (asked, is_costly) = match error {
            AttemptError::Provider(error) => (error.wait, error.cause() == Cause::BadOutput),
            AttemptError::EndedEarly(_)
            | AttemptError::OutputWithheld
            | AttemptError::UploadCut => (None, true),
            _ => (None, false),
        };
        let wait = match asked.filter(|asked| !asked.is_zero()) {
            // A server that keeps asking for one second must not use up the tries in a few.
            Some(asked) => asked
                .saturating_mul(self.made + 1)
                .min(MAX_BACKOFF)
                .max(asked),
            None => {
                let wait = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(self.made));
                wait.min(MAX_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0)
            }
        };
        let costly = self.costly + u32::from(is_costly || has_output);
        let may_retry = error.is_transient()
            && self.made < limit
            && costly <= FEW_RETRIES
            && wait <= max_wait
            && self.waited + wait <= MAX_TOTAL_WAIT;
        may_retry.then(|| {
            (self.made, self.costly) = (self.made + 1, costly);
            self.waited += wait;
            wait
        })
    }
}
