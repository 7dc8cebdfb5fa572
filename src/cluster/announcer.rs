//! Observes this replica's journals: tells other replicas what changed, and asks for a mirror of
//! each conversation that somebody here waits for.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::bus::{Audience, Bus, Signal};
use crate::domain::{ConversationId, Position};
use crate::journal::{Conversation, Observer};
use crate::store::TurnState;

/// Inputs past this are dropped, which the mirror sees as a gap.
const MAX_QUEUED_INPUTS: usize = 1024;

pub(super) enum MirrorInput {
    Signal(Uuid, Signal),
    /// What the store says; `None` when the conversation is gone.
    Polled(Option<TurnState>),
    Reconnected,
    Unfollowed,
}

pub struct MirrorRequest {
    pub(super) conversation: Arc<Conversation>,
    pub(super) inputs: mpsc::Receiver<MirrorInput>,
}

pub struct Announcer {
    bus: Bus,
    mirrors: Mutex<HashMap<ConversationId, mpsc::Sender<MirrorInput>>>,
    requests: mpsc::UnboundedSender<MirrorRequest>,
}

impl Announcer {
    /// The requests are for the [`Relay`](super::Relay) to serve.
    pub fn new(bus: Bus) -> (Arc<Self>, mpsc::UnboundedReceiver<MirrorRequest>) {
        let (requests, requested) = mpsc::unbounded_channel();
        let announcer = Self {
            bus,
            mirrors: Mutex::default(),
            requests,
        };
        (Arc::new(announcer), requested)
    }

    pub(super) fn bus(&self) -> &Bus {
        &self.bus
    }

    pub(super) fn mirrored(&self) -> Vec<ConversationId> {
        self.mirrors.lock().keys().copied().collect()
    }

    /// Does nothing for a conversation that has no mirror.
    pub(super) fn tell_mirror(&self, id: ConversationId, input: MirrorInput) {
        if let Some(mirror) = self.mirrors.lock().get(&id) {
            let _ = mirror.try_send(input);
        }
    }

    /// False when a follower has come meanwhile, so that the mirror must go on.
    pub(super) fn remove_mirror(&self, conversation: &Conversation) -> bool {
        let mut mirrors = self.mirrors.lock();
        !conversation.is_followed() && mirrors.remove(&conversation.id()).is_some()
    }
}

impl Observer for Announcer {
    fn committed(&self, id: ConversationId, length: Position, running: bool) {
        let grew = Signal::Grew { length, running };
        drop(self.bus.publish(Audience::Followers, id, grew));
    }

    fn deleted(&self, id: ConversationId) {
        drop(self.bus.publish(Audience::Followers, id, Signal::Deleted));
    }

    fn awaited(&self, conversation: &Arc<Conversation>) {
        let mut mirrors = self.mirrors.lock();
        mirrors.entry(conversation.id()).or_insert_with(|| {
            let (mirror, inputs) = mpsc::channel(MAX_QUEUED_INPUTS);
            let _ = self.requests.send(MirrorRequest {
                conversation: conversation.clone(),
                inputs,
            });
            mirror
        });
    }

    fn unfollowed(&self, id: ConversationId) {
        self.tell_mirror(id, MirrorInput::Unfollowed);
    }
}
