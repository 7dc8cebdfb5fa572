//! A reader's place in a conversation. It holds no queue: a reader that has fallen behind gets the
//! tokens that are waiting as one piece.
//!
//! `seq` is that place as a number: the entry's index in its turn, times [`STRIDE`], plus how much
//! of the entry has been read. For a reply that is bytes, so any replica can replay any gap.

use std::sync::Arc;
use std::task::{Context, Poll};

use super::happening::{Happening, of_last_record};
use super::log::Follower;
use super::{Conversation, TurnError, Turns};
use crate::domain::{Channel, Entry, Parts, Position, Progress, Record};
use crate::store::StoreError;

/// Above the size of any reply.
const STRIDE: u64 = 100_000_000;
/// Keeps a frame far below the 1 MiB that some clients take, however much of it needs escaping.
const MAX_PIECE: usize = 32 << 10;

pub struct Cursor {
    follower: Follower,
    /// The start of the turn that is being read, or that will come next.
    turn: Position,
    /// That turn, as far as it was last looked at.
    records: Vec<Arc<Record>>,
    /// The entry that is being read.
    position: Position,
    read: u64,
    /// Whether to go on to later turns.
    endless: bool,
    finished: bool,
    told_stalled: bool,
}

pub enum News<'a> {
    Event {
        /// Up to the entry that this event comes from.
        turn: Progress<'a>,
        seq: u64,
        happening: Happening<'a>,
    },
    /// The store is failing, and the turn waits for it.
    Stalled(Progress<'a>),
    /// With the turn that was being read, if any.
    Deleted(Option<Progress<'a>>),
}

enum Found {
    Token(Channel, String),
    Nth(usize),
    Stalled,
    Deleted,
}

impl Turns {
    /// Follows a conversation from `after_seq` in the turn of `turn_id`, or else from the start of
    /// its active turn. Also says whether that leaves no gap.
    pub async fn subscribe(
        &self,
        conversation: &Arc<Conversation>,
        turn_id: Option<&str>,
        after_seq: Option<u64>,
    ) -> Result<(Cursor, bool), TurnError> {
        self.catch_up(conversation).await?;
        let head = conversation.log().head;
        // Tokens that are not saved yet can come from another replica only over the bus.
        let bus_is_away = self.bus.as_ref().is_some_and(|bus| !bus.is_up());
        let out_of_reach = bus_is_away && head.active_turn.is_some() && !conversation.runs_here();
        let Some(turn_id) = turn_id else {
            let turn = head.active_turn.unwrap_or(head.length);
            return Ok((Cursor::new(conversation, turn, true), !out_of_reach));
        };
        let turn = conversation
            .id
            .position_of(turn_id)
            .ok_or(TurnError::NoTurn)?;
        let mut cursor = Cursor::new(conversation, turn, true);
        cursor.records = self.conversations.turn(conversation, turn).await?;
        let ended = Progress::of_last(&cursor.records)
            .ok_or(TurnError::NoTurn)?
            .outcome()
            .is_some();
        let (known, after_seq) = (cursor.records.len() as u64, after_seq.unwrap_or(0));
        let last_seq = if ended {
            (known - 1) * STRIDE + 1
        } else {
            known * STRIDE + STRIDE - 2
        };
        let recovered = after_seq <= last_seq;
        let after_seq = match (recovered, ended) {
            (true, _) => after_seq,
            (false, true) => last_seq - 1,
            (false, false) => 0,
        };
        (cursor.position, cursor.read) =
            (turn + (after_seq / STRIDE) as Position, after_seq % STRIDE);
        Ok((cursor, recovered && !out_of_reach))
    }
}

impl Cursor {
    fn new(conversation: &Arc<Conversation>, turn: Position, endless: bool) -> Self {
        Self {
            follower: Follower::new(conversation.clone()),
            turn,
            records: Vec::new(),
            position: turn,
            read: 0,
            endless,
            finished: false,
            told_stalled: false,
        }
    }

    /// Reads one turn from the entry at `from` to its end.
    pub fn on_turn(conversation: &Arc<Conversation>, turn: Position, from: Position) -> Self {
        Self {
            position: from,
            ..Self::new(conversation, turn, false)
        }
    }

    pub fn conversation(&self) -> &Arc<Conversation> {
        &self.follower.conversation
    }

    /// The id of the request that began the turn being read.
    pub fn request_id(&self) -> Option<&str> {
        Progress::of_last(&self.records).map(|turn| turn.user.request_id.as_str())
    }

    pub fn finish(&mut self) {
        self.finished = true;
    }

    pub fn is_endless(&self) -> bool {
        self.endless
    }

    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// Whether the rest of this turn will come through this cursor.
    pub fn will_read(&self, turn: Position) -> bool {
        !self.finished && (self.turn == turn || self.endless && self.turn < turn)
    }

    /// Whether the entry at `position` has at least begun to go out.
    pub fn has_reached(&self, position: Position) -> bool {
        (self.position, self.read) > (position, 0)
    }

    /// Ready when [`Self::next`] has something to do.
    pub fn poll_news(&self, cx: &mut Context) -> Poll<()> {
        self.follower.poll_until(cx, |log| {
            self.position < log.head.length
                || self.position == log.head.length && log.draft.len() as u64 > self.read
                || log.stalled != self.told_stalled
                || log.deleted
        })
    }

    /// `None` when the reader has caught up.
    pub async fn next(&mut self, turns: &Turns) -> Result<Option<News<'_>>, StoreError> {
        let Some(found) = self.advance(turns).await? else {
            return Ok(None);
        };
        let index = (self.position - self.turn) as usize;
        let turn = Progress::of_last(&self.records[..self.records.len().min(index + 1)]);
        let seq = index as u64 * STRIDE + self.read;
        Ok(match found {
            Found::Deleted => Some(News::Deleted(turn)),
            Found::Stalled => turn.map(News::Stalled),
            Found::Token(channel, text) => turn.map(|turn| News::Event {
                turn,
                seq,
                happening: Happening::Token(channel, text),
            }),
            Found::Nth(nth) => turn.and_then(|turn| {
                let happening = of_last_record(turn).into_iter().nth(nth)?;
                Some(News::Event {
                    turn,
                    seq,
                    happening,
                })
            }),
        })
    }

    async fn advance(&mut self, turns: &Turns) -> Result<Option<Found>, StoreError> {
        while !self.finished {
            let index = (self.position - self.turn) as usize;
            if index < self.records.len() {
                match self.read_saved(index) {
                    Some(found) => return Ok(Some(found)),
                    None => self.step_past(index),
                }
                continue;
            }
            {
                let log = self.follower.conversation.log();
                if self.turn + self.records.len() as Position >= log.head.length {
                    if self.position == log.head.length
                        && let Some(token) = piece(&log.draft, &mut self.read)
                    {
                        return Ok(Some(token));
                    }
                    if log.deleted {
                        self.finished = true;
                        return Ok(Some(Found::Deleted));
                    }
                    let newly_stalled = log.stalled && !self.told_stalled;
                    self.told_stalled = log.stalled;
                    return Ok(newly_stalled.then_some(Found::Stalled));
                }
            }
            let records = turns
                .conversations
                .turn(self.conversation(), self.turn)
                .await?;
            if records.len() <= self.records.len() {
                self.finished = true;
                return Ok(Some(Found::Deleted));
            }
            self.records = records;
        }
        Ok(None)
    }

    fn read_saved(&mut self, index: usize) -> Option<Found> {
        let events = || {
            Progress::of_last(&self.records[..=index]).map_or(0, |turn| of_last_record(turn).len())
        };
        match &self.records[index].entry {
            Entry::Reply(reply) => piece(&reply.parts, &mut self.read),
            // It stands where the lost reply would have stood, so it is numbered after any of its tokens.
            Entry::Resumed { .. } | Entry::Retried => {
                let unread = std::mem::replace(&mut self.read, STRIDE - 1) < STRIDE - 1;
                (unread && events() > 0).then_some(Found::Nth(0))
            }
            _ => {
                let nth = self.read as usize;
                if nth >= events() {
                    return None;
                }
                self.read += 1;
                Some(Found::Nth(nth))
            }
        }
    }

    fn step_past(&mut self, index: usize) {
        (self.position, self.read) = (self.position + 1, 0);
        if matches!(self.records[index].entry, Entry::End(_)) {
            self.turn = self.position;
            self.records = Vec::new();
            self.finished = !self.endless;
        }
    }
}

fn piece(parts: &Parts, read: &mut u64) -> Option<Found> {
    let (start, channel, run) = parts.run_at(*read as usize)?;
    let text = &run[..run.floor_char_boundary(MAX_PIECE)];
    *read = (start + text.len()) as u64;
    Some(Found::Token(channel, text.to_owned()))
}
