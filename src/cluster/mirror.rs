//! Keeps one conversation's tail up to date while somebody here follows a turn that runs elsewhere.

use std::sync::Arc;

use super::announcer::{Announcer, MirrorInput, MirrorRequest};
use crate::bus::{Audience, Signal};
use crate::domain::Position;
use crate::journal::{Conversation, ConversationCache, LiveTokens, Tail};
use crate::store::{Store, TurnState};

#[derive(Clone)]
pub(super) struct Mirrors {
    pub announcer: Arc<Announcer>,
    pub cache: Arc<ConversationCache>,
    pub store: Store,
}

impl Mirrors {
    /// Runs until the conversation has no follower left.
    pub async fn run(
        self,
        MirrorRequest {
            conversation,
            mut inputs,
        }: MirrorRequest,
    ) {
        let (id, bus) = (conversation.id(), self.announcer.bus());
        loop {
            // The mirror listens first and reads after, so that no entry can slip by in between.
            bus.follow(id).await;
            if let Ok(mut states) = self.store.states([id].into_iter()).await {
                self.apply(&conversation, MirrorInput::Polled(states.remove(&id)))
                    .await;
            }
            while conversation.is_followed() {
                match inputs.recv().await {
                    Some(MirrorInput::Reconnected) => break,
                    Some(input) => self.apply(&conversation, input).await,
                    None => return,
                }
            }
            bus.unfollow(id).await;
            if self.announcer.remove_mirror(&conversation) {
                return;
            }
        }
    }

    async fn apply(&self, conversation: &Arc<Conversation>, input: MirrorInput) {
        let ask_for_tokens = match input {
            MirrorInput::Signal(_, Signal::Deleted) | MirrorInput::Polled(None) => {
                return conversation.mark_deleted();
            }
            MirrorInput::Polled(Some(TurnState { length, runner })) => {
                self.read_up_to(conversation, length).await;
                runner
            }
            MirrorInput::Signal(from, Signal::Grew { length, running }) => {
                self.read_up_to(conversation, length).await;
                running.then_some(from)
            }
            MirrorInput::Signal(
                from,
                Signal::Tokens {
                    position,
                    offset,
                    channel,
                    text,
                },
            ) => {
                self.read_up_to(conversation, position).await;
                let is_gapless = conversation.add_remote_tokens(LiveTokens {
                    position,
                    offset,
                    channel,
                    text: &text,
                });
                (!is_gapless).then_some(from)
            }
            _ => None,
        };
        if let Some(runner) = ask_for_tokens.filter(|runner| *runner != self.cache.process()) {
            let (position, offset) = conversation.read(Tail::live_end);
            let (bus, want) = (self.announcer.bus(), Signal::Want { position, offset });
            drop(bus.publish(Audience::Replica(runner), conversation.id(), want));
        }
    }

    /// A read that fails is made again at the next poll.
    async fn read_up_to(&self, conversation: &Arc<Conversation>, length: Position) {
        if conversation.head().length < length && !conversation.is_unreadable() {
            let _ = self.cache.refresh(conversation).await;
        }
    }
}
