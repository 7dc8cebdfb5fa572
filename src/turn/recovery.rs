//! Finding turns that nobody runs and continuing them, and leaving ours ready for the next process.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::log::StopReason;
use super::writer::Writer;
use super::{Turns, Waiting, runner};
use crate::agent::Journal;
use crate::domain::{Decision, Entry, Outcome, Progress, now_ms};
use crate::store::{DueTurn, StoreError};
use crate::telemetry::METRICS;

const SWEEP: Duration = Duration::from_millis(500);
/// A write that seemed to fail may have made us a turn's runner, so we look for that too, but seldom.
const SWEEPS_PER_SELF_CHECK: u64 = 10;
/// Restarts without a finished step in between, after which the turn is taken for their cause.
const MAX_CRASHES: usize = 3;
const HALT_TIME: Duration = Duration::from_secs(1);

impl Turns {
    /// Lets running turns finish within the grace period, and hands over the rest.
    pub async fn shut_down(&self) {
        self.draining.cancel();
        self.runners.close();
        let _ = timeout(self.limits.grace, self.runners.wait()).await;
        self.halted.cancel();
        for conversation in self.conversations.matching(|log| log.run.is_some()) {
            conversation.stop_runner(StopReason::Shutdown);
        }
        let hand_over = async {
            self.runners.wait().await;
            self.store.hand_over(self.id).await
        };
        if !matches!(timeout(HALT_TIME, hand_over).await, Ok(Ok(()))) {
            tracing::warn!("could not hand over; unfinished turns will go on as after a crash");
        }
    }

    pub(super) async fn sweep_forever(self: &Arc<Self>) {
        let mut ticks = interval(SWEEP);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut failing = false;
        for sweep in 0.. {
            ticks.tick().await;
            match self
                .store
                .due_turns(self.id, sweep % SWEEPS_PER_SELF_CHECK == 0)
                .await
            {
                // While the database was away nobody could renew a lease, so all get time to.
                Ok(_) if std::mem::take(&mut failing) && self.bus.is_some() => {
                    tokio::time::sleep(self.limits.lease / 2).await;
                }
                Ok(mut due) => {
                    // Replicas that find the same turns then share them, and seldom race for one.
                    fastrand::shuffle(&mut due);
                    let take_up = async |due: DueTurn| {
                        let conversation = due.conversation;
                        if let Err(StoreError::Failed(cause)) = self.take_up(due).await {
                            tracing::error!(%conversation, cause, "could not continue a turn");
                        }
                    };
                    futures_util::stream::iter(due)
                        .for_each_concurrent(64, take_up)
                        .await;
                }
                Err(error) if !std::mem::replace(&mut failing, true) => {
                    tracing::error!(%error, "could not look for unfinished turns");
                }
                Err(_) => {}
            }
        }
    }

    async fn take_up(self: &Arc<Self>, due: DueTurn) -> Result<(), StoreError> {
        let conversation = self
            .conversations
            .open(due.conversation)
            .await?
            .ok_or(StoreError::Gone)?;
        let Ok(gate) = conversation.gate.try_lock() else {
            return Ok(());
        };
        if conversation.runs_here() {
            return Ok(());
        }
        self.conversations.refresh(&conversation).await?;
        let mut writer = Writer::open(self, &conversation).await?;
        let Some(turn) = writer
            .active_turn()
            .filter(|_| writer.head.length == due.length)
        else {
            return Ok(());
        };
        if let Some(waiting) = Waiting::of(turn) {
            drop(gate);
            if waiting.expired {
                self.answer(&conversation, &waiting, Decision::Expired, None)
                    .await?;
            }
            return Ok(());
        }
        let crashed = due.runner.is_some();
        let hopeless = self.why_hopeless(turn, crashed);
        writer.note(Entry::Resumed { crashed });
        if let Some(reason) = hopeless {
            writer.note(Entry::End(Outcome::failed(reason)));
        }
        writer.commit().await?;
        METRICS.resumed_turns.inc();
        tracing::info!(conversation = %conversation.id, crashed, "took up an unfinished turn");
        runner::spawn(writer, None).await;
        Ok(())
    }

    fn why_hopeless(&self, turn: Progress, crashed: bool) -> Option<&'static str> {
        let fruitless = turn.entries().rev().take_while(|e| {
            matches!(
                e,
                Entry::Resumed { .. } | Entry::Retried | Entry::Started { .. }
            )
        });
        let crashes = fruitless
            .filter(|entry| **entry == Entry::Resumed { crashed: true })
            .count();
        if crashed && crashes >= MAX_CRASHES {
            Some(
                "The server stopped again and again during this turn, so the turn was ended. Send the message again.",
            )
        } else if now_ms() - turn.last().at > self.limits.resume_age.as_millis() as i64 {
            Some(
                "The server stopped during this turn, too long ago to go on. Send the message again.",
            )
        } else {
            None
        }
    }
}
