//! A conversation in memory. Its runner adds to it and followers read it, each at its own pace.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::oneshot;
use uuid::Uuid;

use super::tail::{LiveTokens, Run, StopReason, Tail};
use crate::domain::{Channel, ConversationId, Parts, Position, Record};
use crate::quotas::Permit;
use crate::store::{ConversationRow, Head, ResultText, Subject};

/// Hears what happens to journals in this process. It exists only where other processes write to
/// the same store. Its methods must not wait.
pub trait Observer: Send + Sync {
    /// `running` says that the last entry leaves the turn running here.
    fn committed(&self, id: ConversationId, length: Position, running: bool);

    fn deleted(&self, id: ConversationId);

    /// A follower needs entries or tokens that no runner of this process will bring. It may be
    /// said more than once.
    fn awaited(&self, conversation: &Arc<Conversation>);

    fn unfollowed(&self, id: ConversationId);
}

pub struct Conversation {
    id: ConversationId,
    public_id: Uuid,
    owner: String,
    pub(super) agent: OnceLock<String>,
    has_title: AtomicBool,
    /// The position of the latest question that a client is known to have been sent.
    pub(super) question_sent: AtomicU32,
    gate: tokio::sync::Mutex<()>,
    state: Mutex<State>,
    /// Turns that are no longer in the tail, for as long as a cursor reads them.
    pub(super) shared_turns: tokio::sync::Mutex<SharedTurns>,
    observer: Option<Arc<dyn Observer>>,
}

type SharedTurns = HashMap<(Position, ResultText), Vec<Weak<Record>>>;

struct State {
    tail: Tail,
    followers: SmallVec<[FollowerSlot; 1]>,
}

struct FollowerSlot {
    id: u64,
    /// It also waits for turns that have not begun.
    endless: bool,
    waker: Option<Waker>,
}

impl Conversation {
    pub(super) fn new(row: ConversationRow, observer: Option<Arc<dyn Observer>>) -> Self {
        Self {
            id: row.id,
            public_id: row.public_id,
            owner: row.owner,
            agent: row.agent.map(OnceLock::from).unwrap_or_default(),
            has_title: row.has_title.into(),
            question_sent: row.question_sent.unwrap_or(0).into(),
            gate: tokio::sync::Mutex::default(),
            state: Mutex::new(State {
                tail: Tail::at(row.head),
                followers: SmallVec::new(),
            }),
            shared_turns: tokio::sync::Mutex::default(),
            observer,
        }
    }

    pub fn id(&self) -> ConversationId {
        self.id
    }

    /// The id that clients know. For a visitor it is a secret, and differs from [`Self::id`].
    pub fn public_id(&self) -> Uuid {
        self.public_id
    }

    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// `None` for a conversation of format 1 that no session has opened since.
    pub fn agent(&self) -> Option<&str> {
        self.agent.get().map(String::as_str)
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            conversation: self.id,
            owner: &self.owner,
            agent: self.agent().unwrap_or_default(),
        }
    }

    /// Gives what it was before.
    pub fn set_has_title(&self, has_title: bool) -> bool {
        self.has_title.swap(has_title, Ordering::Relaxed)
    }

    pub fn head(&self) -> Head {
        self.read(Tail::head)
    }

    pub fn active_turn(&self) -> Option<Position> {
        self.head().active_turn
    }

    pub fn runs_here(&self) -> bool {
        self.read(Tail::runs_here)
    }

    pub fn is_followed(&self) -> bool {
        !self.state.lock().followers.is_empty()
    }

    /// Whether the journal holds an entry that this version cannot decode.
    pub fn is_unreadable(&self) -> bool {
        self.read(|tail| tail.unreadable)
    }

    pub fn read<T>(&self, look: impl FnOnce(&Tail) -> T) -> T {
        look(&self.state.lock().tail)
    }

    /// See the [invariants](super).
    pub async fn lock_gate(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.gate.lock().await
    }

    pub fn try_lock_gate(&self) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        self.gate.try_lock().ok()
    }

    /// Tells the gate's holder that a cancel waits, so that it leaves out what is slow. The future
    /// must be run to its end.
    pub async fn lock_gate_to_cancel(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.update(|tail| tail.waiting_cancels += 1);
        let gate = self.gate.lock().await;
        self.update(|tail| tail.waiting_cancels -= 1);
        gate
    }

    /// Registers a runner whose journal has this `length`. `None` when another process has ended
    /// or taken the turn since.
    pub fn begin_run(
        &self,
        length: Position,
        permit: Arc<OnceLock<Permit>>,
    ) -> Option<oneshot::Receiver<StopReason>> {
        let tail = &mut self.state.lock().tail;
        if tail.head.length > length || tail.deleted {
            return None;
        }
        let (stop, stopped) = oneshot::channel();
        tail.run = Some(Run {
            since: length,
            stop: Some(stop),
            early_tokens: Parts::default(),
            _permit: permit,
        });
        Some(stopped)
    }

    /// Removes the registration that [`Self::begin_run`] made at this `length`, if it still stands.
    pub fn end_run(self: &Arc<Self>, length: Position) {
        self.update(|tail| {
            tail.run.take_if(|run| run.since == length);
            tail.forget_before(tail.head.window_start);
        });
        self.report_if_awaited();
    }

    /// False when no runner is here to hear it.
    pub fn stop_runner(&self, reason: StopReason) -> bool {
        let Some(run) = &mut self.state.lock().tail.run else {
            return false;
        };
        if let Some(stop) = run.stop.take() {
            let _ = stop.send(reason);
        }
        true
    }

    pub fn mark_deleted(&self) {
        self.update(|tail| (tail.deleted, tail.run) = (true, None));
    }

    /// Adds tokens of a turn that another process runs. False when some before them are missing.
    pub fn add_remote_tokens(&self, tokens: LiveTokens) -> bool {
        self.update(|tail| {
            if tail.head.length != tokens.position || tail.runs_here() {
                return true;
            }
            let known = tail.live_tokens.len().checked_sub(tokens.offset);
            if let Some(new) = known.and_then(|known| tokens.text.get(known..)) {
                tail.live_tokens.push(tokens.channel, new);
            }
            known.is_some()
        })
    }

    pub(super) fn add_token(&self, position: Position, channel: Channel, token: &str) {
        self.update(|tail| {
            if let Some(tokens) = tail.tokens_at(position) {
                tokens.push(channel, token);
            }
        });
    }

    pub(super) fn extend(self: &Arc<Self>, saved: &[Arc<Record>]) {
        self.update(|tail| tail.extend(saved));
        self.report_if_awaited();
    }

    pub(super) fn observer(&self) -> Option<&dyn Observer> {
        self.observer.as_deref()
    }

    /// Changes which records are in memory, which followers need not hear of.
    pub(super) fn update_quietly<T>(&self, change: impl FnOnce(&mut Tail) -> T) -> T {
        change(&mut self.state.lock().tail)
    }

    /// Changes the tail and wakes its followers.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Tail) -> T) -> T {
        let mut state = self.state.lock();
        let outcome = change(&mut state.tail);
        for waker in state.followers.iter_mut().filter_map(|f| f.waker.take()) {
            waker.wake();
        }
        outcome
    }

    fn report_if_awaited(self: &Arc<Self>) {
        let Some(observer) = &self.observer else {
            return;
        };
        let is_awaited = {
            let State { tail, followers } = &*self.state.lock();
            let waits =
                |follower: &FollowerSlot| follower.endless || tail.head.active_turn.is_some();
            !tail.runs_here() && followers.iter().any(waits)
        };
        if is_awaited {
            observer.awaited(self);
        }
    }
}

/// Waits for changes to one conversation's tail.
pub struct Follower {
    conversation: Arc<Conversation>,
    id: u64,
}

impl Follower {
    /// For the turn that is active now.
    pub fn new(conversation: Arc<Conversation>) -> Self {
        Self::register(conversation, false)
    }

    pub(super) fn register(conversation: Arc<Conversation>, endless: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        conversation.state.lock().followers.push(FollowerSlot {
            id,
            endless,
            waker: None,
        });
        conversation.report_if_awaited();
        Self { conversation, id }
    }

    pub(super) fn conversation(&self) -> &Arc<Conversation> {
        &self.conversation
    }

    pub(super) fn poll_until(
        &self,
        cx: &mut Context,
        ready: impl FnOnce(&Tail) -> bool,
    ) -> Poll<()> {
        let mut state = self.conversation.state.lock();
        if ready(&state.tail) {
            return Poll::Ready(());
        }
        if let Some(slot) = state.followers.iter_mut().find(|slot| slot.id == self.id) {
            slot.waker = Some(cx.waker().clone());
        }
        Poll::Pending
    }

    pub async fn until(&self, ready: impl Fn(&Tail) -> bool) {
        std::future::poll_fn(|cx| self.poll_until(cx, &ready)).await;
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let conversation = &self.conversation;
        let mut state = conversation.state.lock();
        state.followers.retain(|slot| slot.id != self.id);
        let was_last = state.followers.is_empty();
        drop(state);
        if let Some(observer) = conversation.observer().filter(|_| was_last) {
            observer.unfollowed(conversation.id);
        }
    }
}
