//! Which conversations lose their cached records when memory is short.
//!
//! When more conversations are going on than fit, evicting the least recent would evict each one just
//! before its next turn. So a history that finds no room only passes through a small part of the cache.

use std::time::{Duration, Instant};

use hashlink::LinkedHashMap;

use crate::domain::ConversationId;

/// A conversation that has not been used for this long makes room for any other.
const IDLE: Duration = Duration::from_secs(60);
/// One in this many bytes is for the histories that pass through.
const PASSING_PARTS: usize = 4;

/// It is told the time, so it can be tested alone.
pub(super) struct Eviction {
    max_bytes: usize,
    kept: Queue,
    passing: Queue,
}

/// Least recently used first, with the bytes that each was counted at.
#[derive(Default)]
struct Queue {
    uses: LinkedHashMap<ConversationId, (usize, Instant)>,
    bytes: usize,
}

impl Eviction {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            kept: Queue::default(),
            passing: Queue::default(),
        }
    }

    /// Counts a use, and gives the conversations to evict. `was_read` says that its history has just
    /// come from the store for a new turn.
    pub fn touch(
        &mut self,
        (id, bytes): (ConversationId, usize),
        was_read: bool,
        now: Instant,
    ) -> Vec<ConversationId> {
        let (passing_room, mut evicted) = (self.max_bytes / PASSING_PARTS, Vec::new());
        let has_room = |kept: &Queue| kept.bytes + bytes <= self.max_bytes - passing_room;
        self.kept.remove(id);
        let must_find_room = self.passing.remove(id) || was_read;
        while self.passing.is_idle(now) {
            evicted.extend(self.passing.pop());
        }
        while must_find_room && !has_room(&self.kept) && self.kept.is_idle(now) {
            evicted.extend(self.kept.pop());
        }
        match must_find_room && !has_room(&self.kept) {
            true => self.passing.push(id, bytes, now),
            false => self.kept.push(id, bytes, now),
        }
        while self.passing.bytes > passing_room && self.passing.uses.len() > 1 {
            evicted.extend(self.passing.pop());
        }
        while self.kept.bytes + self.passing.bytes > self.max_bytes {
            evicted.extend(self.kept.pop().or_else(|| self.passing.pop()));
        }
        evicted
    }

    pub fn contains(&self, id: ConversationId) -> bool {
        self.kept.uses.contains_key(&id) || self.passing.uses.contains_key(&id)
    }

    pub fn remove(&mut self, id: ConversationId) {
        self.kept.remove(id);
        self.passing.remove(id);
    }
}

impl Queue {
    fn push(&mut self, id: ConversationId, bytes: usize, now: Instant) {
        self.uses.insert(id, (bytes, now));
        self.bytes += bytes;
    }

    fn pop(&mut self) -> Option<ConversationId> {
        let (id, (bytes, _)) = self.uses.pop_front()?;
        self.bytes -= bytes;
        Some(id)
    }

    fn remove(&mut self, id: ConversationId) -> bool {
        let removed = self.uses.remove(&id);
        self.bytes -= removed.map_or(0, |(bytes, _)| bytes);
        removed.is_some()
    }

    /// Whether the least recent is.
    fn is_idle(&self, now: Instant) -> bool {
        (self.uses.front()).is_some_and(|(_, (_, used_at))| now > *used_at + IDLE)
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// Each conversation takes one turn. Gives how many found their history in memory.
    fn round(
        cache: &mut Eviction,
        ids: std::ops::Range<u128>,
        bytes: usize,
        now: Instant,
    ) -> usize {
        let hits = ids
            .map(|id| ConversationId(Uuid::from_u128(id)))
            .filter(|id| {
                let is_hit = cache.contains(*id);
                let evicted = cache.touch((*id, bytes), !is_hit, now);
                assert!(evicted.iter().all(|id| !cache.contains(*id)));
                assert!(cache.kept.bytes + cache.passing.bytes <= cache.max_bytes);
                is_hit
            });
        hits.count()
    }

    #[test]
    fn most_of_the_cache_still_serves_when_more_conversations_take_turns_than_fit() {
        for (conversations, least_hits) in [(100, 100), (130, 75), (1000, 75)] {
            let (mut cache, now) = (Eviction::new(1000), Instant::now());
            let hits = [0, 1, 2].map(|n| round(&mut cache, 0..conversations, 10, now + n * SECOND));
            assert!(hits[2] >= least_hits, "{conversations}: {hits:?}");
        }
    }

    #[test]
    fn idle_conversations_give_all_their_room_to_others() {
        let (mut cache, now) = (Eviction::new(1000), Instant::now());
        round(&mut cache, 0..200, 10, now);
        let later = now + IDLE + SECOND;
        round(&mut cache, 200..300, 10, later);
        assert_eq!(round(&mut cache, 200..300, 10, later), 100);
    }

    #[test]
    fn a_history_that_was_just_read_stays_for_its_turn_unless_it_is_too_large() {
        for (bytes, hits) in [(10, 1), (500, 1), (1001, 0)] {
            let (mut cache, now) = (Eviction::new(1000), Instant::now());
            round(&mut cache, 0..100, 10, now);
            round(&mut cache, 100..101, bytes, now);
            assert_eq!(round(&mut cache, 100..101, bytes, now), hits, "{bytes}");
        }
    }
}
