//! A conversation's messages, newest first, always from the store.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::cache::ConversationCache;
use crate::domain::{ConversationId, Feedback, Position, Progress, Record};
use crate::store::{ResultText, Store, StoreError};

/// Short turns share one read of up to this many entries. A longer turn is read alone.
const ENTRIES_PER_READ: Position = 256;

/// Reads turns as their messages are asked for, so a page that fills up early costs no more.
pub struct HistoryReader {
    store: Store,
    conversation: ConversationId,
    /// The position and the turn of each message that is still to come.
    remaining: VecDeque<(Position, Position)>,
    records: Vec<Arc<Record>>,
    results: ResultText,
    has_older: bool,
    feedback: HashMap<Position, Feedback>,
}

impl HistoryReader {
    /// For the latest `limit` messages before the entry at `before`.
    pub async fn open(
        cache: &ConversationCache,
        conversation: ConversationId,
        before: Position,
        limit: u64,
    ) -> Result<Self, StoreError> {
        let store = cache.store.clone();
        let mut listed = store
            .listed_entries(conversation, before, limit + 1)
            .await?;
        let has_older = listed.len() as u64 > limit;
        listed.truncate(limit as usize);
        let feedback = match listed.last().zip(listed.first()) {
            Some(((_, oldest), (_, newest))) => {
                store.feedback(conversation, *oldest..=*newest).await?
            }
            None => HashMap::new(),
        };
        Ok(Self {
            feedback,
            store,
            conversation,
            remaining: listed.into(),
            records: Vec::new(),
            results: ResultText::Abridged,
            has_older,
        })
    }

    pub fn with_whole_results(mut self) -> Self {
        self.results = ResultText::Whole;
        self
    }

    /// Whether the conversation has messages beyond those that were asked for.
    pub fn has_older(&self) -> bool {
        self.has_older
    }

    /// The ratings of the turns that are to be read.
    pub fn take_feedback(&mut self) -> HashMap<Position, Feedback> {
        std::mem::take(&mut self.feedback)
    }

    /// A message as the turn up to it: only its start for the user's, all of it for the answer.
    pub async fn next(&mut self) -> Result<Option<Progress<'_>>, StoreError> {
        let Some((position, turn)) = self.remaining.pop_front() else {
            return Ok(None);
        };
        if self
            .records
            .first()
            .is_none_or(|first| first.position > turn)
        {
            let older_turns = self.remaining.iter().map(|(_, turn)| *turn);
            let near = older_turns.take_while(|older| position - older < ENTRIES_PER_READ);
            let range = near.last().unwrap_or(turn)..position + 1;
            self.records = Vec::new();
            let read = self.store.records(self.conversation, range, self.results);
            self.records = read.await?;
        }
        let end = self
            .records
            .partition_point(|record| record.position <= position);
        Ok(Progress::of_last(&self.records[..end]))
    }
}
