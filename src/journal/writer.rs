//! The one way to add to a journal: append entries, commit them, and only then show them.

use std::sync::{Arc, Once};
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::Shared;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::cache::ConversationCache;
use super::commit::Commit;
use super::conversation::Conversation;
use super::outage::Outage;
use super::tail::Tail;
use crate::agent::{Journal, Superseded};
use crate::domain::{
    Channel, Entry, Meter, ModelRequest, Parts, Position, Progress, Record, UserMessage, now_ms,
};
use crate::fairness::CallerKey;
use crate::store::{Head, StoreError, StoredFile};
use crate::telemetry::METRICS;

pub struct Writer {
    cache: Arc<ConversationCache>,
    conversation: Arc<Conversation>,
    /// From the start of the turn that was active when this was opened.
    records: Vec<Arc<Record>>,
    unsaved: usize,
    /// The model call that is under way.
    request: Option<Box<ModelRequest>>,
    /// The model calls that led to unsaved records.
    requests: Vec<(Position, ModelRequest)>,
    meter: Meter,
    /// The new attachments of an unsaved message.
    files: Vec<StoredFile>,
    /// With the unsaved records counted.
    head: Head,
    /// A save is a task, so that a cancel in its midst cannot leave the store and the tail apart.
    saving: Option<JoinHandle<Result<(), StoreError>>>,
    /// Set by [`Self::commit_alongside`]. It fails if that commit did.
    first_commit: Option<Shared<oneshot::Receiver<()>>>,
    /// When the user's message arrived, until its first token has gone out.
    awaiting_first_token: Arc<Mutex<Option<Instant>>>,
}

impl Writer {
    pub async fn open(
        cache: &Arc<ConversationCache>,
        conversation: &Arc<Conversation>,
    ) -> Result<Self, StoreError> {
        let turn_start = |head: &Head| head.active_turn.unwrap_or(head.length);
        let copy = |head, records: &[Arc<Record>]| (head, records.to_vec());
        let (head, records) = cache.with_records(conversation, turn_start, copy).await?;
        Ok(Self {
            cache: cache.clone(),
            conversation: conversation.clone(),
            records,
            unsaved: 0,
            request: None,
            requests: Vec::new(),
            meter: Meter::default(),
            files: Vec::new(),
            head,
            saving: None,
            first_commit: None,
            awaiting_first_token: Arc::default(),
        })
    }

    pub fn conversation(&self) -> &Arc<Conversation> {
        &self.conversation
    }

    /// With the unsaved entries counted.
    pub fn head(&self) -> Head {
        self.head
    }

    /// The latest turn, unless it has ended.
    pub fn active_turn(&self) -> Option<Progress<'_>> {
        Progress::of_last(&self.records).filter(|turn| turn.outcome().is_none())
    }

    /// Has the time from `arrived` to the next token recorded as a metric.
    pub fn time_first_token(&mut self, arrived: Instant) {
        *self.awaiting_first_token.lock() = Some(arrived);
    }

    /// A message and its new files are one commit, so that no crash leaves one without the other.
    pub fn append_message(&mut self, message: UserMessage, files: Vec<StoredFile>) {
        self.append(Entry::User(Box::new(message)));
        self.files = files;
    }

    /// One attempt. After a conflict the tail is up to date, and this writer is spent.
    pub async fn commit(&mut self) -> Result<(), StoreError> {
        self.take_unsaved().attempt(false).await
    }

    /// Whether the one unsaved entry, a user's message, is all but sure to be stored. Where replicas
    /// race, an upload may take a file's name, or the store is failing, a model that was called
    /// meanwhile would be paid for nothing.
    pub fn may_commit_alongside(&self) -> bool {
        self.unsaved == 1
            && self.files.is_empty()
            && !self.cache.is_shared()
            && !self.cache.store.is_failing()
    }

    /// As [`Self::commit`], but a runner may use this writer meanwhile. Its tokens are held back and
    /// its saves wait until the commit has succeeded.
    pub fn commit_alongside(&mut self) -> impl Future<Output = Result<(), StoreError>> + use<> {
        let (commit, (succeeded, outcome)) = (self.take_unsaved(), oneshot::channel());
        self.first_commit = Some(outcome.shared());
        async move {
            commit.attempt(false).await?;
            let _ = succeeded.send(());
            Ok(())
        }
    }

    /// Waits for a commit that was made alongside, and is false if it failed.
    pub async fn is_first_commit_done(&self) -> bool {
        match self.first_commit.clone() {
            Some(outcome) => outcome.await.is_ok(),
            None => true,
        }
    }

    fn take_unsaved(&mut self) -> Commit {
        let new = std::mem::take(&mut self.unsaved);
        let first_new = self.records.len() - new;
        let mut unsaved = self.records[first_new..].iter();
        // Only a turn's end is judged by the whole turn, so other commits need not copy it.
        let start = match unsaved.find(|record| matches!(record.entry, Entry::End(_))) {
            Some(end) => self.records.partition_point(|r| r.position < end.turn),
            None => first_new,
        };
        Commit {
            cache: self.cache.clone(),
            conversation: self.conversation.clone(),
            records: self.records[start..].to_vec(),
            new,
            requests: std::mem::take(&mut self.requests),
            uses: self.meter.take(),
            files: std::mem::take(&mut self.files),
            head: self.head,
        }
    }
}

impl Journal for Writer {
    fn records(&self) -> &[Arc<Record>] {
        &self.records
    }

    async fn history(&self) -> Result<Vec<Arc<Record>>, Superseded> {
        let mut outage = Outage::begin();
        loop {
            let window = self.cache.with_records(
                &self.conversation,
                |_| self.head.window_start,
                |head, saved| {
                    let ahead = self.head.length.checked_sub(head.length)? as usize;
                    let first_unsaved = self.records.len().checked_sub(ahead)?;
                    Some([saved, &self.records[first_unsaved..]].concat())
                },
            );
            match window.await {
                Ok(Some(records)) => {
                    outage.end(&self.conversation);
                    return Ok(records);
                }
                Err(StoreError::Failed(cause)) => outage.wait(&self.conversation, &cause).await,
                _ => return Err(Superseded),
            }
        }
    }

    fn begin_request(&mut self, mut request: ModelRequest) {
        let (store, id) = (&self.cache.store, self.conversation.id());
        request
            .texts
            .retain(|text| !store.has_prompt_text(id, text));
        if let Some(prompt) = &mut request.prompt {
            prompt.from = self.head.window_start;
        }
        self.request = Some(Box::new(request));
    }

    fn meter(&self) -> Meter {
        self.meter.clone()
    }

    fn append(&mut self, entry: Entry) {
        if matches!(
            entry,
            Entry::Reply(_) | Entry::Summary { .. } | Entry::End(_)
        ) && let Some(request) = self.request.take()
        {
            self.requests.push((self.head.length, *request));
        }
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
        if !self.is_first_commit_done().await {
            return Err(Superseded);
        }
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
            let commit = self.take_unsaved().retry_until_done();
            self.saving = Some(tokio::spawn(CallerKey::current().scope(commit)));
        }
    }

    fn token_stream(&self) -> impl Fn(Channel, &str) + Send + Sync + 'static {
        let (conversation, position) = (self.conversation.clone(), self.head.length);
        let (awaiting, first) = (self.awaiting_first_token.clone(), Once::new());
        move |channel, token| {
            conversation.add_token(position, channel, token);
            first.call_once(|| {
                if let Some(arrived) = awaiting.lock().take() {
                    METRICS.first_token.observe(arrived.elapsed().as_secs_f64());
                }
            });
        }
    }

    fn streamed(&self) -> Parts {
        let tokens = |tail: &mut Tail| tail.tokens_at(self.head.length).cloned();
        self.conversation.update_quietly(tokens).unwrap_or_default()
    }
}
