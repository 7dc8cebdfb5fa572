//! Finding turns that nobody runs, and questions that have expired, and continuing them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{MissedTickBehavior, interval};

use super::detached::detached;
use super::question::{OpenQuestion, decide};
use super::runners::Runners;
use crate::agent::Journal;
use crate::config::Limits;
use crate::domain::{Decision, Entry, Outcome, Progress, now_ms};
use crate::journal::Writer;
use crate::store::{DueTurn, Store, StoreError};
use crate::telemetry::METRICS;

const SWEEP: Duration = Duration::from_millis(500);
/// A write that seemed to fail may have made us a turn's runner, so we look for that too, but seldom.
const SWEEPS_PER_SELF_CHECK: u64 = 10;
const TAKEOVERS_AT_ONCE: usize = 64;
/// Restarts without a finished step in between, after which the turn is taken for their cause.
const MAX_CRASHES: usize = 3;

#[derive(Clone)]
pub struct Recovery {
    runners: Arc<Runners>,
    store: Store,
    lease: Duration,
    resume_age: Duration,
}

impl Recovery {
    pub fn new(runners: Arc<Runners>, store: Store, limits: &Limits) -> Self {
        Self {
            runners,
            store,
            lease: limits.lease,
            resume_age: limits.resume_age,
        }
    }

    pub async fn sweep_forever(self) {
        let cache = self.runners.cache();
        let mut ticks = interval(SWEEP);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut failing = false;
        for sweep in 0.. {
            ticks.tick().await;
            let own_too = sweep % SWEEPS_PER_SELF_CHECK == 0;
            match self.store.due_turns(cache.process(), own_too).await {
                // While the database was away nobody could renew a lease, so all get time to.
                Ok(_) if std::mem::take(&mut failing) && cache.is_shared() => {
                    tokio::time::sleep(self.lease / 2).await;
                }
                Ok(mut due) => {
                    // Replicas that find the same turns then share them, and seldom race for one.
                    fastrand::shuffle(&mut due);
                    let due = futures_util::stream::iter(due);
                    due.for_each_concurrent(TAKEOVERS_AT_ONCE, |due| self.recover(due))
                        .await;
                }
                Err(error) if !std::mem::replace(&mut failing, true) => {
                    tracing::error!(%error, "could not look for unfinished turns");
                }
                Err(_) => {}
            }
        }
    }

    async fn recover(&self, due: DueTurn) {
        let conversation = due.conversation;
        let loaded = self.runners.cache().loaded(conversation);
        if loaded.is_some_and(|loaded| loaded.runs_here() || loaded.is_unreadable()) {
            return;
        }
        let recovery = self.clone();
        let taking_over = detached(async move { recovery.take_over(due).await });
        if let Err(StoreError::Failed(cause)) = taking_over.await {
            tracing::error!(%conversation, cause, "could not continue a turn");
        }
    }

    async fn take_over(&self, due: DueTurn) -> Result<(), StoreError> {
        let cache = self.runners.cache();
        let conversation = cache
            .open(due.conversation)
            .await?
            .ok_or(StoreError::Gone)?;
        let Some(gate) = conversation
            .try_lock_gate()
            .filter(|_| !conversation.runs_here())
        else {
            return Ok(());
        };
        cache.refresh(&conversation).await?;
        cache.load_history(&conversation).await?;
        let mut writer = Writer::open(cache, &conversation).await?;
        let is_unchanged = writer.head().length == due.length;
        let Some(turn) = writer.active_turn().filter(|_| is_unchanged) else {
            return Ok(());
        };
        if let Some(open) = OpenQuestion::of(turn) {
            drop(gate);
            if open.expired {
                decide(&self.runners, &conversation, &open, Decision::Expired, None).await?;
            }
            return Ok(());
        }
        let crashed = due.runner.is_some();
        let hopeless = self.outcome_if_hopeless(turn, crashed);
        writer.append(Entry::Resumed { crashed });
        if let Some(outcome) = hopeless {
            writer.append(Entry::End(outcome));
        }
        writer.commit().await?;
        METRICS.resumed_turns.inc();
        tracing::info!(conversation = %conversation.id(), crashed, "took up an unfinished turn");
        self.runners.spawn(writer, None);
        Ok(())
    }

    fn outcome_if_hopeless(&self, turn: Progress, crashed: bool) -> Option<Outcome> {
        let latest_first = turn.entries().rev();
        let fruitless = latest_first.take_while(|e| {
            matches!(
                e,
                Entry::Resumed { .. }
                    | Entry::Retried
                    | Entry::Progress { .. }
                    | Entry::Started { .. }
            )
        });
        let crashes = fruitless.filter(|entry| **entry == Entry::Resumed { crashed: true });
        if crashed && crashes.count() >= MAX_CRASHES {
            Some(Outcome::failed(
                "The server stopped again and again during this turn, so the turn was ended. Send the message again.",
            ))
        } else if now_ms() - turn.last().at > self.resume_age.as_millis() as i64 {
            Some(Outcome::failed_because(
                "The server stopped during this turn, too long ago to go on. Send the message again.",
                "The turn's last step is older than --resume-secs.",
            ))
        } else {
            None
        }
    }
}
