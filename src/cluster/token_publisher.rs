//! Publishes the tokens of a turn that runs here, once another replica has asked for them. A turn
//! that nobody follows from elsewhere puts none on the bus.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::bus::{Audience, Bus, Signal};
use crate::domain::{ConversationId, Position};
use crate::journal::{Conversation, Follower, Tail};

const MAX_BATCH_BYTES: usize = 64 << 10;

/// An entry's position, and a byte within its reply.
type Offset = (Position, usize);

#[derive(Clone)]
pub(super) struct TokenPublisher {
    bus: Bus,
    active: Arc<Mutex<HashMap<ConversationId, Publication>>>,
}

struct Publication {
    /// How far tokens have gone out.
    sent: Offset,
    /// Wakes the task when `sent` was moved back.
    rewound: Arc<Notify>,
}

impl TokenPublisher {
    pub fn new(bus: Bus) -> Self {
        Self {
            bus,
            active: Arc::default(),
        }
    }

    /// `from` is what the asker needs next.
    pub fn publish_from(&self, conversation: Arc<Conversation>, from: Offset) {
        match self.active.lock().entry(conversation.id()) {
            Entry::Occupied(mut active) => {
                let active = active.get_mut();
                active.sent = active.sent.min(from);
                active.rewound.notify_one();
            }
            Entry::Vacant(vacant) => {
                let rewound = Arc::new(Notify::new());
                tokio::spawn(self.clone().publish(conversation, rewound.clone()));
                vacant.insert(Publication {
                    sent: from,
                    rewound,
                });
            }
        }
    }

    async fn publish(self, conversation: Arc<Conversation>, rewound: Arc<Notify>) {
        // A turn is announced a moment before its runner starts, and both happen under the gate.
        drop(conversation.lock_gate().await);
        let (id, follower) = (conversation.id(), Follower::new(conversation.clone()));
        while let Some((sent, batch)) = self.next_batch(&conversation) {
            let Some(batch) = batch else {
                let has_more =
                    |tail: &Tail| !tail.runs_here() || tail.live_tokens_after(sent).is_some();
                tokio::select! {
                    () = follower.until(has_more) => continue,
                    () = rewound.notified() => continue,
                }
            };
            // Tokens that come while this batch is on its way make up the next one.
            let listeners = self.bus.publish(Audience::Followers, id, batch).await;
            if listeners.unwrap_or(0) == 0 {
                self.active.lock().remove(&id);
                return;
            }
        }
    }

    /// How far tokens have gone out with this batch. `None` ends the publication.
    fn next_batch(&self, conversation: &Conversation) -> Option<(Offset, Option<Signal>)> {
        let mut active = self.active.lock();
        if !conversation.runs_here() {
            active.remove(&conversation.id());
        }
        let sent = &mut active.get_mut(&conversation.id())?.sent;
        let batch = conversation.read(|tail| {
            let tokens = tail.live_tokens_after(*sent)?;
            let text = tokens.text[..tokens.text.floor_char_boundary(MAX_BATCH_BYTES)].to_owned();
            *sent = (tokens.position, tokens.offset + text.len());
            Some(Signal::Tokens {
                position: tokens.position,
                offset: tokens.offset,
                channel: tokens.channel,
                text,
            })
        });
        Some((*sent, batch))
    }
}
