//! A reader's place in a conversation. It holds no queue: a reader that has fallen behind gets the
//! tokens that are waiting as one piece.

use std::sync::Arc;
use std::task::{Context, Poll};

use super::cache::ConversationCache;
use super::conversation::{Conversation, Follower};
use super::events::{TurnEvent, of_last_record};
use super::seq::Seq;
use crate::domain::{Channel, Entry, Parts, Position, Progress, Question, Record};
use crate::store::{ResultText, StoreError};

/// Keeps a frame far below the 1 MiB that some clients take, however much of it needs escaping.
const MAX_PIECE: usize = 32 << 10;

pub struct Cursor {
    cache: Arc<ConversationCache>,
    follower: Follower,
    /// The start of the turn that is being read, or that will come next.
    turn: Position,
    /// That turn, as far as it was last looked at.
    records: Vec<Arc<Record>>,
    /// A copy from that turn's message, which is three cache misses away for each token.
    request_id: Option<Box<str>>,
    seq: Seq,
    results: ResultText,
    /// Whether to go on to later turns.
    endless: bool,
    finished: bool,
    reported_stall: bool,
}

pub enum Update<'a> {
    Tokens(Tokens<'a>),
    Event {
        /// Up to the entry that this event comes from.
        turn: Progress<'a>,
        seq: u64,
        event: TurnEvent<'a>,
    },
    /// The store is failing, and the turn waits for it.
    Stalled(Progress<'a>),
    /// With the turn that was being read, if any.
    Deleted(Option<Progress<'a>>),
}

/// All the tokens of one channel that were waiting.
pub struct Tokens<'a> {
    pub turn: Position,
    /// The id of the request that began the turn.
    pub request_id: &'a str,
    pub seq: u64,
    pub channel: Channel,
    pub text: String,
    /// The turn up to the reply that these belong to.
    pub records: &'a [Arc<Record>],
}

/// An [`Update`] that does not borrow the cursor yet.
enum Next {
    Token(Channel, String),
    /// An index into the events of the current entry.
    Event(usize),
    Stalled,
    Deleted,
}

impl Cursor {
    /// Reads one turn from the entry at `from` to its end.
    pub fn on_turn(
        cache: &Arc<ConversationCache>,
        conversation: &Arc<Conversation>,
        turn: Position,
        from: Position,
    ) -> Self {
        let mut cursor = Self::new(cache, conversation, turn, false);
        cursor.seq.index = (from - turn) as usize;
        cursor
    }

    /// Reads the active turn from its start, and then every later turn.
    pub fn from_active_turn(
        cache: &Arc<ConversationCache>,
        conversation: &Arc<Conversation>,
    ) -> Self {
        let head = conversation.head();
        Self::new(
            cache,
            conversation,
            head.active_turn.unwrap_or(head.length),
            true,
        )
    }

    /// Reads a turn after `after_seq`, and then every later turn. Also says whether that leaves no
    /// gap. `None` when no turn starts at `turn`.
    pub async fn after_seq(
        cache: &Arc<ConversationCache>,
        conversation: &Arc<Conversation>,
        turn: Position,
        after_seq: u64,
    ) -> Result<Option<(Self, bool)>, StoreError> {
        let records = cache.turn(conversation, turn).await?;
        let Some(ended) = Progress::of_last(&records).map(|turn| turn.outcome().is_some()) else {
            return Ok(None);
        };
        let (seq, is_gapless) = Seq::resume(after_seq, records.len(), ended);
        let mut cursor = Self::new(cache, conversation, turn, true);
        (cursor.records, cursor.seq) = (records, seq);
        Ok(Some((cursor, is_gapless)))
    }

    fn new(
        cache: &Arc<ConversationCache>,
        conversation: &Arc<Conversation>,
        turn: Position,
        endless: bool,
    ) -> Self {
        Self {
            cache: cache.clone(),
            follower: Follower::register(conversation.clone(), endless),
            turn,
            records: Vec::new(),
            request_id: None,
            seq: Seq::default(),
            results: ResultText::Abridged,
            endless,
            finished: false,
            reported_stall: false,
        }
    }

    /// For a cursor that has read nothing yet.
    pub fn with_whole_results(mut self) -> Self {
        self.results = ResultText::Whole;
        self
    }

    /// Stops at the end of the turn that it is in. `None` when it stands at that end already.
    pub fn for_one_turn(mut self) -> Option<Self> {
        let current = self.records.get(self.seq.index);
        if self.seq.read > 0 && current.is_some_and(|record| matches!(record.entry, Entry::End(_)))
        {
            return None;
        }
        self.follower = Follower::new(self.conversation().clone());
        self.endless = false;
        Some(self)
    }

    pub fn conversation(&self) -> &Arc<Conversation> {
        self.follower.conversation()
    }

    /// The id of the request that began the turn being read.
    pub fn request_id(&self) -> Option<&str> {
        Progress::of_last(&self.records).map(|turn| turn.user.request_id.as_str())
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
        (self.position(), self.seq.read) > (position, 0)
    }

    /// Ready when [`Self::next`] has something to do.
    pub fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.follower.poll_until(cx, |tail| {
            let (length, live_bytes) = tail.live_end();
            (self.position(), self.seq.read) < (length, live_bytes as u64)
                || tail.stalled != self.reported_stall
                || tail.deleted
                || tail.unreadable
        })
    }

    /// `None` when the reader has caught up.
    pub async fn next(&mut self) -> Result<Option<Update<'_>>, StoreError> {
        let Some(next) = self.advance().await? else {
            return Ok(None);
        };
        if self.request_id.is_none() {
            self.request_id = self.request_id().map(Box::from);
        }
        let records = &self.records[..self.records.len().min(self.seq.index + 1)];
        let (turn, seq) = (|| Progress::of_last(records), self.seq.number());
        Ok(match next {
            Next::Deleted => Some(Update::Deleted(turn())),
            Next::Stalled => turn().map(Update::Stalled),
            Next::Token(channel, text) => self.request_id.as_deref().map(|request_id| {
                Update::Tokens(Tokens {
                    turn: self.turn,
                    request_id,
                    seq,
                    channel,
                    text,
                    records,
                })
            }),
            Next::Event(nth) => turn().and_then(|turn| {
                let event = of_last_record(turn).into_iter().nth(nth)?;
                Some(Update::Event { turn, seq, event })
            }),
        })
    }

    fn position(&self) -> Position {
        self.turn + self.seq.index as Position
    }

    async fn advance(&mut self) -> Result<Option<Next>, StoreError> {
        while !self.finished {
            if let Some(record) = self.records.get(self.seq.index) {
                // A question counts as sent before it goes out, so that an answer never overtakes that.
                if matches!(
                    record.entry,
                    Entry::Paused {
                        question: Question::Approval(_),
                        ..
                    }
                ) && self.seq.read == 0
                {
                    let conversation = self.follower.conversation();
                    Box::pin(self.cache.mark_question_sent(conversation, record.position)).await;
                }
                match self.read_saved() {
                    Some(next) => return Ok(Some(next)),
                    None => self.step_to_next_entry(),
                }
                continue;
            }
            let known = self.records.len();
            if let Some(live) = self.read_tail() {
                return live;
            }
            if self.records.len() == known {
                let conversation = self.follower.conversation();
                let reading = self.cache.turn_with(conversation, self.turn, self.results);
                let records = Box::pin(reading).await?;
                if records.len() <= known {
                    self.finished = true;
                    return Ok(Some(Next::Deleted));
                }
                self.records = records;
            }
        }
        Ok(None)
    }

    /// What follows the last saved record. `None` when there are more saved records to read; those
    /// that are in memory have then been added.
    fn read_tail(&mut self) -> Option<Result<Option<Next>, StoreError>> {
        let (position, unread) = (self.position(), self.turn + self.records.len() as Position);
        self.follower.conversation().read(|tail| {
            if unread < tail.head.length {
                let newer = tail.since(unread).unwrap_or_default().iter();
                let of_this_turn = newer.take_while(|record| record.turn == self.turn);
                self.records.extend(of_this_turn.cloned());
                return None;
            }
            if position == tail.head.length
                && let Some(token) = next_piece(&tail.live_tokens, &mut self.seq.read)
            {
                return Some(Ok(Some(token)));
            }
            if tail.deleted {
                self.finished = true;
                return Some(Ok(Some(Next::Deleted)));
            }
            if tail.unreadable {
                return Some(Err(StoreError::Unreadable("while following".to_owned())));
            }
            let newly_stalled = tail.stalled && !self.reported_stall;
            self.reported_stall = tail.stalled;
            Some(Ok(newly_stalled.then_some(Next::Stalled)))
        })
    }

    fn read_saved(&mut self) -> Option<Next> {
        let Seq { index, read } = &mut self.seq;
        let turn = Progress::of_last(&self.records[..=*index])?;
        if let Entry::Reply(reply) = &turn.last().entry {
            return next_piece(&reply.parts, read);
        }
        let events = of_last_record(turn);
        // A reset stands where the lost reply would have stood, so it is numbered after its tokens.
        if let [TurnEvent::Reset] = events[..] {
            let was_read = std::mem::replace(read, Seq::AFTER_ALL_TOKENS) == Seq::AFTER_ALL_TOKENS;
            return (!was_read).then_some(Next::Event(0));
        }
        let nth = *read as usize;
        events.get(nth)?;
        *read += 1;
        Some(Next::Event(nth))
    }

    fn step_to_next_entry(&mut self) {
        let ended = matches!(self.records[self.seq.index].entry, Entry::End(_));
        (self.seq.index, self.seq.read) = (self.seq.index + 1, 0);
        if ended {
            (self.turn, self.seq) = (self.position(), Seq::default());
            (self.records, self.request_id) = (Vec::new(), None);
            self.finished = !self.endless;
        }
    }
}

fn next_piece(parts: &Parts, read: &mut u64) -> Option<Next> {
    let (start, channel, run) = parts.run_at(*read as usize)?;
    let text = &run[..run.floor_char_boundary(MAX_PIECE)];
    *read = (start + text.len()) as u64;
    Some(Next::Token(channel, text.to_owned()))
}
