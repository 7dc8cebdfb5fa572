//! The end of a journal as this process knows it, with the tokens of the step under way.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};

use tokio::sync::oneshot;

use crate::domain::{Channel, Entry, Parts, Position, Record};
use crate::quotas::Permit;
use crate::store::Head;

#[derive(Default)]
pub struct Tail {
    pub(super) head: Head,
    /// The journal's last records. The store has them all.
    records: Vec<Arc<Record>>,
    bytes: usize,
    /// The tokens of the reply that will stand at `head.length`.
    pub(super) live_tokens: Parts,
    /// Set while this process runs the active turn.
    pub(super) run: Option<Run>,
    /// The runner cannot save, and keeps trying.
    pub(super) stalled: bool,
    pub(super) deleted: bool,
    /// The journal holds an entry that this version cannot decode.
    pub(super) unreadable: bool,
    /// How many cancels wait for the gate.
    pub(super) waiting_cancels: usize,
}

/// A runner's registration. Dropping it stops the runner.
pub(super) struct Run {
    /// The journal's length when the runner began.
    pub since: Position,
    pub stop: Option<oneshot::Sender<StopReason>>,
    /// Tokens that came before the user's message was saved. No follower sees them until then.
    pub early_tokens: Parts,
    /// Empty while a turn that goes on after a pause or a crash waits for its permit.
    pub _permit: Arc<OnceLock<Permit>>,
}

#[derive(Clone, Copy)]
pub enum StopReason {
    Cancel,
    Shutdown,
}

/// A piece of the reply that will stand at `position`, from its byte `offset` on.
pub struct LiveTokens<'a> {
    pub position: Position,
    pub offset: usize,
    pub channel: Channel,
    pub text: &'a str,
}

impl Tail {
    pub(super) fn at(head: Head) -> Self {
        Self {
            head,
            ..Self::default()
        }
    }

    pub fn head(&self) -> Head {
        self.head
    }

    pub fn runs_here(&self) -> bool {
        self.run.is_some()
    }

    pub fn is_cancel_waiting(&self) -> bool {
        self.waiting_cancels > 0
    }

    /// The position of the reply under way, and how many of its bytes are here.
    pub fn live_end(&self) -> (Position, usize) {
        (self.head.length, self.live_tokens.len())
    }

    /// The text so far of the reply that will stand at `position`, if that is under way.
    pub fn live_text_at(&self, position: Position) -> String {
        match position == self.head.length {
            true => self.live_tokens.text().into_owned(),
            false => String::new(),
        }
    }

    /// The live tokens that come after this position and offset, up to the next change of channel.
    pub fn live_tokens_after(
        &self,
        (position, offset): (Position, usize),
    ) -> Option<LiveTokens<'_>> {
        let offset = if position == self.head.length {
            offset
        } else {
            0
        };
        let (offset, channel, text) = self.live_tokens.run_at(offset)?;
        Some(LiveTokens {
            position: self.head.length,
            offset,
            channel,
            text,
        })
    }

    /// Where the runner's tokens for the reply at `position` go. `None` once the journal is past it.
    pub(super) fn tokens_at(&mut self, position: Position) -> Option<&mut Parts> {
        match position.cmp(&self.head.length) {
            Ordering::Less => None,
            Ordering::Equal => Some(&mut self.live_tokens),
            Ordering::Greater => {
                let run = self.run.as_mut().filter(|run| run.since == position);
                Some(&mut run?.early_tokens)
            }
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The first position that is in memory.
    pub(super) fn base(&self) -> Position {
        self.head.length - self.records.len() as Position
    }

    /// The records from `start` on, if they are in memory.
    pub(super) fn since(&self, start: Position) -> Option<&[Arc<Record>]> {
        self.records.get(start.checked_sub(self.base())? as usize..)
    }

    /// Adds saved records. Those that are known already change nothing.
    pub(super) fn extend(&mut self, saved: &[Arc<Record>]) {
        for record in saved {
            if record.position != self.head.length {
                continue;
            }
            self.head.advance(record);
            self.bytes += record.memory();
            self.records.push(record.clone());
            let early = self
                .run
                .as_mut()
                .map(|run| std::mem::take(&mut run.early_tokens));
            (self.live_tokens, self.stalled) = (early.unwrap_or_default(), false);
            // The turn's permit is freed before anyone sees its end, so a follow-up finds room.
            if matches!(
                record.entry,
                Entry::End(_) | Entry::Paused { .. } | Entry::Resumed { .. }
            ) {
                self.run = None;
            }
        }
    }

    pub(super) fn prepend(&mut self, mut older: Vec<Arc<Record>>) {
        older.retain(|record| record.position < self.base());
        if older
            .last()
            .is_some_and(|last| last.position + 1 == self.base())
        {
            older.append(&mut self.records);
            self.keep(older);
        }
    }

    pub(super) fn forget_before(&mut self, start: Position) {
        if start > self.base() {
            self.keep(self.since(start).unwrap_or_default().to_vec());
        }
    }

    fn keep(&mut self, records: Vec<Arc<Record>>) {
        self.bytes = records.iter().map(|record| record.memory()).sum();
        self.records = records;
    }
}
