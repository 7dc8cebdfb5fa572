//! A conversation's messages, newest first, always from the store.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::cache::ConversationCache;
use crate::domain::{ConversationId, Feedback, Position, Progress, Record};
use crate::fairness::pace;
use crate::store::{ResultText, Store, StoreError};

/// Small turns share one read of up to this many entries and bytes. A larger turn is read alone.
const ENTRIES_PER_READ: Position = 256;
const BYTES_PER_READ: u64 = 1 << 20;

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
            self.records = Vec::new();
            let range = self.start_of_read(turn, position + 1).await?..position + 1;
            let read = self.store.records(self.conversation, range, self.results);
            self.records = read.await?;
        }
        // The caller goes on to write this message, which may have megabytes.
        pace().await;
        let end = self
            .records
            .partition_point(|record| record.position <= position);
        Ok(Progress::of_last(&self.records[..end]))
    }

    #[cfg(test)]
    pub(super) fn held_bytes(&self) -> usize {
        self.records.iter().map(|record| record.weight()).sum()
    }

    /// The oldest turn that may share a read with `turn`, whose entries are needed up to `end`.
    async fn start_of_read(&self, turn: Position, end: Position) -> Result<Position, StoreError> {
        let oldest_from = |limit: Position| {
            let older_turns = self.remaining.iter().map(|(_, turn)| *turn);
            older_turns
                .take_while(|older| *older >= limit)
                .last()
                .unwrap_or(turn)
        };
        let start = oldest_from(end.saturating_sub(ENTRIES_PER_READ));
        if start == turn {
            return Ok(turn);
        }
        let (store, id) = (&self.store, self.conversation);
        let too_much = store.entry_past_from_end(id, start..end, self.results, BYTES_PER_READ);
        Ok(too_much
            .await?
            .map_or(start, |entry| oldest_from(entry + 1)))
    }
}
