//! A replica's standing work: it delivers signals, polls the store in case one was lost, and
//! renews its lease.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};
use tokio_util::sync::CancellationToken;

use super::announcer::{Announcer, MirrorInput, MirrorRequest};
use super::mirror::Mirrors;
use super::token_publisher::TokenPublisher;
use crate::bus::{Audience, Delivery, Message, Signal};
use crate::domain::{ConversationId, Position};
use crate::fairness::unhurried;
use crate::journal::{Conversation, ConversationCache, StopReason};
use crate::store::{Store, StoreError};

/// How often the store is asked about followed and running turns.
const POLL: Duration = Duration::from_secs(1);
const POLLS_PER_IDLE_POLL: u64 = 10;
const IDS_PER_QUERY: usize = 1000;
const RENEWALS_PER_LEASE: u32 = 4;

pub struct Relay {
    announcer: Arc<Announcer>,
    cache: Arc<ConversationCache>,
    store: Store,
    tokens: TokenPublisher,
    lease: Duration,
}

impl Relay {
    pub fn new(
        announcer: Arc<Announcer>,
        cache: Arc<ConversationCache>,
        store: Store,
        lease: Duration,
    ) -> Arc<Self> {
        Arc::new(Self {
            tokens: TokenPublisher::new(announcer.bus().clone()),
            announcer,
            cache,
            store,
            lease,
        })
    }

    /// Runs until `halted`.
    pub async fn run(
        self: Arc<Self>,
        mut deliveries: mpsc::Receiver<Delivery>,
        mut mirror_requests: mpsc::UnboundedReceiver<MirrorRequest>,
        halted: CancellationToken,
    ) {
        let deliver = async {
            while let Some(delivery) = deliveries.recv().await {
                match delivery {
                    Delivery::Message(message) => self.deliver(message),
                    Delivery::Reconnected => {
                        for id in self.announcer.mirrored() {
                            self.announcer.tell_mirror(id, MirrorInput::Reconnected);
                        }
                    }
                }
            }
        };
        let start_mirrors = async {
            let mirrors = Mirrors {
                announcer: self.announcer.clone(),
                cache: self.cache.clone(),
                store: self.store.clone(),
            };
            while let Some(request) = mirror_requests.recv().await {
                let mirror = mirrors.clone().run(request);
                tokio::spawn(halted.clone().run_until_cancelled_owned(mirror));
            }
        };
        let work = async {
            tokio::join!(
                deliver,
                start_mirrors,
                self.poll_forever(),
                self.renew_forever()
            )
        };
        halted.run_until_cancelled(work).await;
    }

    /// Whether tokens that are not saved yet can reach us from other replicas.
    pub fn is_connected(&self) -> bool {
        self.announcer.bus().is_up()
    }

    /// Whether another replica runs the turn, and has heard that it should cancel it.
    pub async fn request_cancel(&self, conversation: ConversationId, turn: Position) -> bool {
        let states = self.store.states([conversation].into_iter()).await;
        let state = states
            .ok()
            .and_then(|mut states| states.remove(&conversation));
        let runner = state.and_then(|state| state.runner);
        let Some(runner) = runner.filter(|runner| *runner != self.cache.process()) else {
            return false;
        };
        let (bus, cancel) = (self.announcer.bus(), Signal::Cancel { turn });
        let listeners = bus.publish(Audience::Replica(runner), conversation, cancel);
        listeners.await.unwrap_or(0) > 0
    }

    /// Those of these conversations that some replica has deleted.
    pub async fn deleted_among(
        &self,
        conversations: &[ConversationId],
    ) -> Result<Vec<ConversationId>, StoreError> {
        let mut deleted = Vec::new();
        for some in conversations.chunks(IDS_PER_QUERY) {
            let alive = unhurried(self.store.states(some.iter().copied())).await?;
            deleted.extend(some.iter().filter(|id| !alive.contains_key(id)));
        }
        Ok(deleted)
    }

    fn deliver(&self, message: Message) {
        let conversation = self.cache.loaded(message.conversation);
        let Some(conversation) = conversation.filter(|_| message.from != self.cache.process())
        else {
            return;
        };
        match message.signal {
            Signal::Want { position, offset } => {
                self.tokens.publish_from(conversation, (position, offset));
            }
            Signal::Cancel { turn } if conversation.active_turn() == Some(turn) => {
                conversation.stop_runner(StopReason::Cancel);
            }
            Signal::Cancel { .. } => {}
            signal => {
                let input = MirrorInput::Signal(message.from, signal);
                self.announcer.tell_mirror(message.conversation, input);
            }
        }
    }

    async fn poll_forever(&self) {
        let mut ticks = interval(POLL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for poll in 0.. {
            ticks.tick().await;
            let idle_too = poll % POLLS_PER_IDLE_POLL == 0 || !self.is_connected();
            let mirrored = self.announcer.mirrored().into_iter();
            let mirrored = mirrored.filter_map(|id| self.cache.loaded(id));
            // Our own turns too: another replica may have ended or taken one without a word to us.
            let mut watched = self.cache.running();
            watched.extend(mirrored.filter(|conversation| {
                !conversation.runs_here() && (idle_too || conversation.active_turn().is_some())
            }));
            for some in watched.chunks(IDS_PER_QUERY) {
                self.poll(some).await;
            }
        }
    }

    /// A read that fails is made again at the next poll.
    async fn poll(&self, watched: &[Arc<Conversation>]) {
        let ids = watched.iter().map(|conversation| conversation.id());
        let Ok(states) = self.store.states(ids).await else {
            return;
        };
        for conversation in watched {
            match states.get(&conversation.id()).copied() {
                state if !conversation.runs_here() => {
                    let input = MirrorInput::Polled(state);
                    self.announcer.tell_mirror(conversation.id(), input);
                }
                None => conversation.mark_deleted(),
                Some(state) if state.runner != Some(self.cache.process()) => {
                    let _ = self.cache.refresh(conversation).await;
                }
                Some(_) => {}
            }
        }
    }

    async fn renew_forever(&self) {
        let mut ticks = interval(self.lease / RENEWALS_PER_LEASE);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if let Err(error) = self
                .store
                .renew_lease(self.cache.process(), self.lease)
                .await
            {
                tracing::warn!(%error, "could not renew this replica's lease");
            }
        }
    }
}
