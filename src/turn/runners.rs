//! Runs each turn in a task of its own, from wherever its journal stands until it ends or pauses.

use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::agent_setup::AgentSetup;
use super::shutdown::Shutdown;
use super::titles::Titles;
use crate::agent::{Journal, estimate_tokens};
use crate::domain::{Entry, Outcome, Position, Progress};
use crate::fairness::CallerKey;
use crate::journal::{ConversationCache, StopReason, Writer};
use crate::quotas::{Permit, Quotas, TokenBudget};
use crate::store::{Store, StoreError};
use crate::telemetry::METRICS;

const HALT_TIME: Duration = Duration::from_secs(1);

pub struct Runners {
    cache: Arc<ConversationCache>,
    store: Store,
    setup: Arc<AgentSetup>,
    titles: Option<Arc<Titles>>,
    quotas: Arc<Quotas>,
    shutdown: Shutdown,
    tasks: TaskTracker,
}

impl Runners {
    pub fn new(
        cache: Arc<ConversationCache>,
        store: Store,
        setup: Arc<AgentSetup>,
        titles: Option<Arc<Titles>>,
        quotas: Arc<Quotas>,
        shutdown: Shutdown,
    ) -> Arc<Self> {
        Arc::new(Self {
            cache,
            store,
            setup,
            titles,
            quotas,
            shutdown,
            tasks: TaskTracker::new(),
        })
    }

    /// Lets running turns finish within `grace`, and hands over the rest.
    pub async fn shut_down(&self, grace: Duration) {
        self.shutdown.draining.cancel();
        self.tasks.close();
        let _ = timeout(grace, self.tasks.wait()).await;
        self.shutdown.halted.cancel();
        for conversation in self.cache.running() {
            conversation.stop_runner(StopReason::Shutdown);
        }
        let hand_over = async {
            self.tasks.wait().await;
            self.store.hand_over(self.cache.process()).await
        };
        if !matches!(timeout(HALT_TIME, hand_over).await, Ok(Ok(()))) {
            tracing::warn!("could not hand over; unfinished turns will go on as after a crash");
        }
        let _ = timeout(HALT_TIME, self.quotas.storage().save()).await;
    }

    pub(super) fn cache(&self) -> &Arc<ConversationCache> {
        &self.cache
    }

    pub(super) fn is_draining(&self) -> bool {
        self.shutdown.draining.is_cancelled()
    }

    /// The caller holds the conversation's gate, and has just committed a step of the active turn.
    /// A turn that comes without a permit waits for one in its task, where it can be cancelled.
    pub(super) fn spawn(self: &Arc<Self>, writer: Writer, permit: Option<Permit>) {
        self.spawn_task(writer, permit);
    }

    /// Commits the message that begins a turn, and has the model called meanwhile. The caller holds
    /// the gate. After a failure no runner is left.
    pub(super) async fn commit_and_spawn(
        self: &Arc<Self>,
        mut writer: Writer,
        permit: Permit,
    ) -> Result<(), StoreError> {
        let (conversation, length) = (writer.conversation().clone(), writer.head().length);
        let commit = writer.commit_alongside();
        let runner = self.spawn_task(writer, Some(permit));
        let committed = commit.await;
        if let (Err(_), Some(runner)) = (&committed, runner) {
            conversation.end_run(length);
            let _ = runner.await;
        }
        committed
    }

    fn spawn_task(
        self: &Arc<Self>,
        writer: Writer,
        permit: Option<Permit>,
    ) -> Option<JoinHandle<()>> {
        let turn = writer.active_turn()?;
        let conversation = writer.conversation();
        let permit = Arc::new(permit.map_or_else(OnceLock::new, OnceLock::from));
        let missing_permit = permit.get().is_none().then(|| Arc::downgrade(&permit));
        let stopped = conversation.begin_run(writer.head().length, permit)?;
        if self.shutdown.halted.is_cancelled() {
            conversation.stop_runner(StopReason::Shutdown);
        }
        let budget = self.quotas.token_budget(&turn.user.caller);
        let turn_id = conversation.id().entry_id(turn.first().position);
        let span = tracing::warn_span!("turn", conversation = %conversation.id(), turn = %turn_id);
        let caller = CallerKey::of(&turn.user.caller);
        let run = self.clone().run(writer, budget, missing_permit, stopped);
        Some(self.tasks.spawn(caller.scope(run).instrument(span)))
    }

    /// Counts the writer's records at these positions against the caller's storage quota.
    pub(super) fn count_text(&self, writer: &Writer, range: Range<Position>, caller: &CallerKey) {
        let written = writer.records().iter();
        let written = written.filter(|record| range.contains(&record.position));
        let bytes: usize = written.map(|record| record.weight()).sum();
        self.quotas.storage().add_text(caller, bytes as u64);
    }

    async fn run(
        self: Arc<Self>,
        mut writer: Writer,
        budget: TokenBudget,
        missing_permit: Option<Weak<OnceLock<Permit>>>,
        stopped: oneshot::Receiver<StopReason>,
    ) {
        let (conversation, since) = (writer.conversation().clone(), writer.head().length);
        METRICS.running_turns.inc();
        let cut_short = self
            .run_until_stopped(&mut writer, &budget, missing_permit, stopped)
            .await;
        if writer
            .active_turn()
            .is_some_and(|turn| turn.waiting().is_none())
        {
            let said = writer.streamed();
            budget.charge(estimate_tokens(said.len())).await;
            if cut_short.is_some() && !said.is_empty() {
                writer.append(Entry::interrupted(said));
            }
        }
        if let Some(outcome) = cut_short.filter(|_| writer.active_turn().is_some()) {
            writer.append(Entry::End(outcome));
        }
        // The entry before `since` is the message or the answer that this run began with.
        if writer.is_first_commit_done().await {
            let written = since.saturating_sub(1)..Position::MAX;
            self.count_text(&writer, written, &CallerKey::current());
        }
        let saved = writer.save().await.is_ok();
        conversation.end_run(since);
        METRICS.running_turns.dec();
        self.cache.touch(&conversation);

        let Some(turn) = Progress::of_last(writer.records()).filter(|_| saved) else {
            return;
        };
        match (turn.outcome(), &self.titles) {
            (Some(Outcome::Completed), Some(titles)) => titles.start(&conversation, turn, budget),
            // Another replica need not wait for the end of our grace period.
            (None, _)
                if turn.waiting().is_none()
                    && conversation.head() == writer.head()
                    && !self.shutdown.halted.is_cancelled() =>
            {
                let _ = self
                    .store
                    .release_turn(conversation.id(), self.cache.process())
                    .await;
            }
            _ => {}
        }
    }

    /// The outcome that the turn must be given, unless the agent has given it one or it goes on.
    async fn run_until_stopped(
        &self,
        writer: &mut Writer,
        budget: &TokenBudget,
        missing_permit: Option<Weak<OnceLock<Permit>>>,
        stopped: oneshot::Receiver<StopReason>,
    ) -> Option<Outcome> {
        let agent = async {
            if let Some(slot) = missing_permit {
                let permit = Box::pin(self.quotas.continue_turn()).await?;
                let _ = slot.upgrade().map(|slot| slot.set(permit));
            }
            self.setup
                .run(writer, budget, &self.shutdown.draining)
                .await
        };
        tokio::select! {
            biased;
            reason = stopped => match reason {
                Ok(StopReason::Cancel) => Some(Outcome::Cancelled),
                // The turn has ended or paused, or it is another process's to go on with.
                Ok(StopReason::Shutdown) | Err(_) => None,
            },
            ran = AssertUnwindSafe(agent).catch_unwind() => match ran {
                Ok(Ok(())) => None,
                Ok(Err(error)) => Some(match error.cause() {
                    Some(cause) => Outcome::failed_because(error, cause),
                    None => Outcome::failed(error),
                }),
                Err(_) => Some(Outcome::failed("The server hit an internal error in this turn.")),
            },
        }
    }
}
