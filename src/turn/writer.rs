//! The one way to add to a journal: note entries, commit them, and only then show them.

use std::sync::Arc;
use std::time::Instant;

use tokio::task::JoinHandle;

use super::log::Log;
use super::outage::Outage;
use super::{Conversation, Turns};
use crate::agent::{Journal, Superseded};
use crate::bus::Signal;
use crate::domain::{Channel, Entry, Failure, Outcome, Parts, Progress, Record, now_ms};
use crate::store::{Append, Head, StoreError};
use crate::telemetry::METRICS;

pub(super) struct Writer {
    pub turns: Arc<Turns>,
    pub conversation: Arc<Conversation>,
    /// From the start of the turn that was active when this was opened.
    records: Vec<Arc<Record>>,
    unsaved: usize,
    /// With the unsaved records counted.
    pub head: Head,
    /// A task, so that a cancel in mid-save cannot leave the store and the log apart.
    saving: Option<JoinHandle<Result<(), StoreError>>>,
    /// When the user's message arrived, until its first token has gone out.
    pub awaiting_first_token: parking_lot::Mutex<Option<Instant>>,
}

impl Writer {
    pub async fn open(
        turns: &Arc<Turns>,
        conversation: &Arc<Conversation>,
    ) -> Result<Self, StoreError> {
        let turn_start = |head: &Head| head.active_turn.unwrap_or(head.length);
        let (head, records) = turns.conversations.tail(conversation, turn_start).await?;
        Ok(Self {
            turns: turns.clone(),
            conversation: conversation.clone(),
            records,
            unsaved: 0,
            head,
            saving: None,
            awaiting_first_token: parking_lot::Mutex::default(),
        })
    }

    /// The latest turn, unless it has ended.
    pub fn active_turn(&self) -> Option<Progress<'_>> {
        Progress::of_last(&self.records).filter(|turn| turn.outcome().is_none())
    }

    /// One attempt. After a conflict the log is up to date, and this writer is spent.
    pub async fn commit(&mut self) -> Result<(), StoreError> {
        self.take_batch().commit(false).await
    }

    fn take_batch(&mut self) -> Batch {
        let new = std::mem::take(&mut self.unsaved);
        let turn = self
            .records
            .get(self.records.len() - new)
            .map_or(0, |first| first.turn);
        let start = self
            .records
            .partition_point(|record| record.position < turn);
        Batch {
            turns: self.turns.clone(),
            conversation: self.conversation.clone(),
            records: self.records[start..].to_vec(),
            new,
            head: self.head,
        }
    }
}

impl Journal for Writer {
    fn records(&self) -> &[Arc<Record>] {
        &self.records
    }

    async fn history(&self) -> Result<Vec<Arc<Record>>, Superseded> {
        let (conversations, mut outage) = (&self.turns.conversations, Outage::begin());
        loop {
            match conversations
                .tail(&self.conversation, |_| self.head.window_start)
                .await
            {
                Ok((head, records)) if head.length == self.head.length => {
                    outage.end(&self.conversation);
                    return Ok(records);
                }
                Err(StoreError::Failed(cause)) => outage.wait(&self.conversation, &cause).await,
                _ => return Err(Superseded),
            }
        }
    }

    fn note(&mut self, entry: Entry) {
        let record = Record {
            position: self.head.length,
            turn: self.head.active_turn.unwrap_or(self.head.length),
            at: now_ms().max(self.head.last_at + 1),
            entry,
        };
        self.head.advance(&record);
        self.records.push(Arc::new(record));
        self.unsaved += 1;
    }

    async fn save(&mut self) -> Result<(), Superseded> {
        loop {
            if let Some(saving) = &mut self.saving {
                let outcome = saving.await;
                self.saving = None;
                if !matches!(outcome, Ok(Ok(()))) {
                    return Err(Superseded);
                }
            }
            if self.unsaved == 0 {
                return Ok(());
            }
            self.saving = Some(tokio::spawn(self.take_batch().commit_until_done()));
        }
    }

    fn stream(&self, channel: Channel, token: &str) {
        self.conversation.stream(self.head.length, channel, token);
        if let Some(arrived) = self.awaiting_first_token.lock().take() {
            METRICS.first_token.observe(arrived.elapsed().as_secs_f64());
        }
    }

    fn streamed(&self) -> Parts {
        let log = self.conversation.log();
        match log.head.length == self.head.length {
            true => log.draft.clone(),
            false => Parts::default(),
        }
    }
}

struct Batch {
    turns: Arc<Turns>,
    conversation: Arc<Conversation>,
    /// From the start of a turn; the last `new` are to be saved.
    records: Vec<Arc<Record>>,
    new: usize,
    head: Head,
}

impl Batch {
    /// An accepted turn is never given up because the store is away.
    async fn commit_until_done(self) -> Result<(), StoreError> {
        let mut outage = Outage::begin();
        loop {
            let saved = async {
                self.commit(outage.has_failed).await?;
                self.check_still_ours(outage.began).await
            };
            let cause = match saved.await {
                Err(StoreError::Failed(cause)) if !self.turns.halted.is_cancelled() => cause,
                outcome => return outcome,
            };
            outage.wait(&self.conversation, &cause).await;
        }
    }

    /// A save is the runner's leave to start tools. If word of it came late, the lease may have run
    /// out meanwhile, and another replica may have told the model that their outcome is unknown.
    async fn check_still_ours(&self, began: Instant) -> Result<(), StoreError> {
        if !self.leaves_turn_running() || began.elapsed() < self.turns.limits.lease / 4 {
            return Ok(());
        }
        self.turns.catch_up(&self.conversation).await?;
        match self.conversation.log().head.length > self.head.length {
            true => Err(StoreError::Conflict),
            false => Ok(()),
        }
    }

    fn leaves_turn_running(&self) -> bool {
        let last = self.records.last().map(|record| &record.entry);
        !matches!(last, Some(Entry::End(_) | Entry::Paused { .. }))
    }

    async fn commit(&self, is_retry: bool) -> Result<(), StoreError> {
        let Self {
            turns,
            conversation,
            records,
            ..
        } = self;
        let new = &records[records.len() - self.new..];
        let append = Append {
            conversation: conversation.id,
            records,
            new: self.new,
            head: self.head,
            runner: turns.id,
        };
        match turns.store.append(append).await {
            Ok(()) => {}
            // The attempt that seemed to fail may have been committed after all.
            Err(StoreError::Conflict) if is_retry && self.is_stored(new).await? => {}
            Err(StoreError::Conflict) => {
                turns.conversations.refresh(conversation).await?;
                return Err(StoreError::Conflict);
            }
            Err(StoreError::Gone) => {
                conversation.update(Log::mark_deleted);
                return Err(StoreError::Gone);
            }
            Err(failure) => return Err(failure),
        }
        self.report_ended_turns();
        conversation.update(|log| log.extend(new));
        turns.announce(
            conversation.id,
            Signal::Grew {
                length: self.head.length,
                running: self.leaves_turn_running(),
            },
        );
        Ok(())
    }

    fn report_ended_turns(&self) {
        let (conversation, records) = (&self.conversation, &self.records);
        for (index, record) in records.iter().enumerate().skip(records.len() - self.new) {
            if let Entry::End(outcome) = &record.entry {
                METRICS
                    .turns
                    .get_or_create(&[("outcome", outcome.name())])
                    .inc();
                let turn = conversation.id.entry_id(record.turn);
                if let Outcome::Failed(Failure { message, cause }) = outcome {
                    let cause = cause.as_ref().unwrap_or(message);
                    tracing::warn!(error_id = %turn, cause, "turn failed");
                }
                tracing::info!(
                    conversation = %conversation.id,
                    %turn,
                    outcome = outcome.name(),
                    ms = Progress::of_last(&records[..=index]).map(|turn| record.at - turn.first().at),
                    "turn ended"
                );
            }
        }
    }

    async fn is_stored(&self, new: &[Arc<Record>]) -> Result<bool, StoreError> {
        let range = self.head.length - new.len() as u32..self.head.length;
        let stored = self
            .turns
            .store
            .records(self.conversation.id, range)
            .await?;
        let mark = |record: &Arc<Record>| (record.at, std::mem::discriminant(&record.entry));
        Ok(stored.iter().map(mark).eq(new.iter().map(mark)))
    }
}
