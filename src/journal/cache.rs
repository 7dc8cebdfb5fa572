//! The conversations that are in memory: those in use, and recent ones up to a number of bytes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::conversation::{Conversation, Observer};
use super::eviction::Eviction;
use crate::domain::{ConversationId, Entry, Position, Record};
use crate::fairness::{Pool, cores};
use crate::store::{ConversationRow, Head, ResultText, Store, StoreError};

/// What a conversation with no records costs.
const EMPTY_BYTES: usize = 600;
/// The allocator keeps several times a read's size with each thread that has made one. With whole
/// histories in one read, memory would rise as conversations grow.
const ENTRIES_PER_READ: Position = 128;
const LOADS_PER_CORE: u64 = 4;
const LOAD_WAIT: Duration = Duration::from_secs(15);

pub struct CacheSettings {
    /// This process, as the store knows it. It is new at every start.
    pub process: Uuid,
    pub max_bytes: u64,
    pub lease: Duration,
    /// Ends the retries of saves that keep failing.
    pub halted: CancellationToken,
    /// `None` when no other process writes to the store.
    pub observer: Option<Arc<dyn Observer>>,
}

pub struct ConversationCache {
    pub(super) store: Store,
    pub(super) settings: CacheSettings,
    known: Mutex<Known>,
    /// A history is in memory several times over on its way to the model, so few are on it at once.
    loads: Pool,
}

struct Known {
    all: HashMap<ConversationId, Arc<Conversation>>,
    eviction: Eviction,
}

impl ConversationCache {
    pub fn new(store: Store, settings: CacheSettings) -> Arc<Self> {
        let known = Known {
            all: HashMap::new(),
            eviction: Eviction::new(settings.max_bytes.try_into().unwrap_or(usize::MAX)),
        };
        Arc::new(Self {
            store,
            settings,
            known: Mutex::new(known),
            loads: Pool::new("history loads", LOADS_PER_CORE * cores(), LOAD_WAIT),
        })
    }

    pub fn process(&self) -> Uuid {
        self.settings.process
    }

    /// Whether other processes write to the same store.
    pub fn is_shared(&self) -> bool {
        self.settings.observer.is_some()
    }

    pub fn loaded(&self, id: ConversationId) -> Option<Arc<Conversation>> {
        self.known.lock().all.get(&id).cloned()
    }

    /// The conversations whose turn this process runs.
    pub fn running(&self) -> Vec<Arc<Conversation>> {
        let known = self.known.lock();
        let running = known.all.values().filter(|known| known.runs_here());
        running.cloned().collect()
    }

    pub async fn open(&self, id: ConversationId) -> Result<Option<Arc<Conversation>>, StoreError> {
        if let Some(conversation) = self.loaded(id) {
            let deleted = conversation.read(|tail| tail.deleted);
            return Ok(Some(conversation).filter(|_| !deleted));
        }
        let row = self.store.conversation(id).await?;
        Ok(row.map(|row| self.insert(row)))
    }

    /// If the conversation is here already, that one stays: there is only ever one tail for it.
    pub fn insert(&self, row: ConversationRow) -> Arc<Conversation> {
        let mut known = self.known.lock();
        let slot = known.all.entry(row.id);
        let new = || Arc::new(Conversation::new(row, self.settings.observer.clone()));
        let conversation = slot.or_insert_with(new).clone();
        drop(known);
        self.touch(&conversation);
        conversation
    }

    /// Tells followers, here and elsewhere, of a conversation whose rows were deleted.
    pub fn announce_deletion(&self, id: ConversationId) {
        if let Some(conversation) = self.loaded(id) {
            conversation.mark_deleted();
        }
        if let Some(observer) = &self.settings.observer {
            observer.deleted(id);
        }
    }

    /// Gives an agent to a conversation that has none.
    pub async fn set_agent(
        &self,
        conversation: &Conversation,
        agent: &str,
    ) -> Result<(), StoreError> {
        self.store.set_agent(conversation.id(), agent).await?;
        conversation.agent.get_or_init(|| agent.to_owned());
        Ok(())
    }

    /// Makes sure that the tail shows all that is stored, before something is decided from it. A
    /// replica cannot trust even its own runner, which may have been replaced and not know it yet.
    pub async fn catch_up(&self, conversation: &Arc<Conversation>) -> Result<(), StoreError> {
        match !self.is_shared() && conversation.runs_here() {
            true => Ok(()),
            false => self.refresh(conversation).await,
        }
    }

    /// Reads what other processes have added.
    pub async fn refresh(&self, conversation: &Arc<Conversation>) -> Result<(), StoreError> {
        let length = conversation.head().length;
        let newer = self.read(conversation, length..Position::MAX).await?;
        if !newer.is_empty() {
            conversation.extend(&newer);
            self.touch(conversation);
        }
        Ok(())
    }

    /// Brings in all that the model will be sent, or fails as reading it would.
    pub async fn load_history(&self, conversation: &Conversation) -> Result<(), StoreError> {
        let start = |head: &Head| head.window_start;
        let _load = match conversation.read(|tail| tail.since(start(&tail.head)).is_some()) {
            true => None,
            false => Some(
                Box::pin(self.loads.acquire())
                    .await
                    .map_err(StoreError::failed)?,
            ),
        };
        self.with_records(conversation, start, |_, _| ()).await
    }

    /// Shows `look` the head, and the records from the position that `start` picks. They stay cached.
    pub(super) async fn with_records<T>(
        &self,
        conversation: &Conversation,
        start: impl Fn(&Head) -> Position,
        look: impl Fn(Head, &[Arc<Record>]) -> T,
    ) -> Result<T, StoreError> {
        let mut older = Vec::new();
        loop {
            let was_read = !older.is_empty();
            let found = conversation.update_quietly(|tail| {
                tail.prepend(older);
                let start = start(&tail.head);
                let records = tail.since(start).ok_or(start..tail.base())?;
                Ok(look(tail.head, records))
            });
            older = match found {
                Ok(found) => {
                    // A turn that had to read its history again has more steps to come.
                    self.count_use(conversation, was_read && !conversation.runs_here());
                    return Ok(found);
                }
                Err(missing) => self.read(conversation, missing).await?,
            };
            if older.is_empty() {
                return Err(StoreError::Gone);
            }
        }
    }

    /// The records of one turn so far, fit for clients but not for the model, since long results
    /// may be abridged. Empty when no turn starts there.
    pub async fn turn(
        &self,
        conversation: &Conversation,
        turn: Position,
    ) -> Result<Vec<Arc<Record>>, StoreError> {
        self.turn_with(conversation, turn, ResultText::Abridged)
            .await
    }

    /// As [`Self::turn`], with at least this much of each result.
    pub async fn turn_with(
        &self,
        conversation: &Conversation,
        turn: Position,
        text: ResultText,
    ) -> Result<Vec<Arc<Record>>, StoreError> {
        let cached = conversation.read(|tail| {
            let records = tail.since(turn)?.iter();
            Some(records.take_while(|r| r.turn == turn).cloned().collect())
        });
        if let Some(records) = cached {
            return Ok(records);
        }
        let mut shared = conversation.shared_turns.lock().await;
        let is_current = |last: &Arc<Record>| {
            matches!(last.entry, Entry::End(_)) || last.position + 1 >= conversation.head().length
        };
        let held = shared
            .get(&(turn, text))
            .into_iter()
            .flatten()
            .map(Weak::upgrade);
        if let Some(records) = held.collect::<Option<Vec<_>>>()
            && records.last().is_some_and(is_current)
        {
            return Ok(records);
        }
        let records = self
            .store
            .turn_records(conversation.id(), turn, text)
            .await?;
        shared.retain(|_, held| held.first().is_some_and(|first| first.strong_count() > 0));
        shared.insert((turn, text), records.iter().map(Arc::downgrade).collect());
        Ok(records)
    }

    /// Whether any client, of any process, was sent the question at this position.
    pub async fn was_question_sent(
        &self,
        conversation: &Conversation,
        position: Position,
    ) -> Result<bool, StoreError> {
        if conversation.question_sent.load(Ordering::Relaxed) >= position {
            return Ok(true);
        }
        let row = self.store.conversation(conversation.id()).await?;
        Ok(row.is_some_and(|row| row.question_sent >= Some(position)))
    }

    /// A write that fails only means that another process would send the question again.
    pub(super) async fn mark_question_sent(&self, conversation: &Conversation, position: Position) {
        if conversation.question_sent.load(Ordering::Relaxed) < position {
            let _ = self
                .store
                .set_question_sent(conversation.id(), position)
                .await;
            conversation
                .question_sent
                .fetch_max(position, Ordering::Relaxed);
        }
    }

    /// Counts the conversation as just used, and makes room for it.
    pub fn touch(&self, conversation: &Conversation) {
        self.count_use(conversation, false);
    }

    fn count_use(&self, conversation: &Conversation, was_read: bool) {
        let used = (
            conversation.id(),
            EMPTY_BYTES + conversation.read(|tail| tail.bytes()),
        );
        let mut known = self.known.lock();
        for id in known.eviction.touch(used, was_read, Instant::now()) {
            let Some(evicted) = known.all.get(&id) else {
                continue;
            };
            evicted.update_quietly(|tail| {
                let running = tail.head.active_turn.filter(|_| tail.runs_here());
                tail.forget_before(running.unwrap_or(tail.head.length));
            });
            if Arc::strong_count(evicted) == 1 {
                known.all.remove(&id);
            }
        }
    }

    pub fn loaded_ids(&self) -> Vec<ConversationId> {
        self.known.lock().all.keys().copied().collect()
    }

    /// Drops the conversations that were still in use when they were evicted or deleted.
    pub fn drop_unused(&self) {
        let Known { all, eviction } = &mut *self.known.lock();
        for (id, _) in all
            .iter()
            .filter(|(_, kept)| kept.read(|tail| tail.deleted))
        {
            eviction.remove(*id);
        }
        all.retain(|id, kept| Arc::strong_count(kept) > 1 || eviction.contains(*id));
    }

    async fn read(
        &self,
        conversation: &Conversation,
        range: Range<Position>,
    ) -> Result<Vec<Arc<Record>>, StoreError> {
        let (id, mut records) = (conversation.id(), Vec::new());
        for start in range.clone().step_by(ENTRIES_PER_READ as usize) {
            let piece = start..range.end.min(start.saturating_add(ENTRIES_PER_READ));
            let read = self.store.records(id, piece, ResultText::Whole).await;
            if let Err(error @ StoreError::Unreadable(_)) = &read
                && !conversation.update(|tail| std::mem::replace(&mut tail.unreadable, true))
            {
                tracing::warn!(conversation = %id, %error, "leaving a conversation to a newer replica");
            }
            let mut read = read?;
            let is_last = read.len() < ENTRIES_PER_READ as usize;
            records.append(&mut read);
            if is_last {
                break;
            }
        }
        Ok(records)
    }
}
