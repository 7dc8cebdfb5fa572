//! The ways to a conversation for a client that has no session: a new one, a key of the client's
//! own, or the id of one of its turns.

use std::sync::Arc;

use super::api::{Conversations, SESSION_BYTES, new_row};
use super::error::ConversationError;
use super::open::OpenConversation;
use crate::domain::{Caller, ConversationId, Position, Progress};
use crate::fairness::CallerKey;
use crate::journal::Conversation;
use crate::store::StoreError;
use crate::turn::TurnError;

const MAX_KEY_BYTES: usize = 256;

/// A name that a client made up for a conversation. Each caller has names of their own.
#[derive(Clone, Copy)]
pub struct ClientKey<'a> {
    /// The request's field that holds the name. An error cites it.
    pub field: &'static str,
    /// Keeps apart the names of different routes, and of different agents where that matters.
    pub namespace: &'a str,
    pub name: &'a str,
}

#[derive(Clone, Copy)]
pub struct NewConversation<'a> {
    pub agent_id: &'a str,
    /// Left out of its owner's list.
    pub hidden: bool,
}

/// A turn that exists, in a conversation that the caller may use.
pub struct OpenTurn {
    pub conversation: OpenConversation,
    pub turn: Position,
}

impl ClientKey<'_> {
    fn stored(self) -> Result<String, ConversationError> {
        if !(1..=MAX_KEY_BYTES).contains(&self.name.len()) {
            let problem = format!("`{}` must have 1 to {MAX_KEY_BYTES} bytes.", self.field);
            return Err(ConversationError::Invalid(problem));
        }
        Ok(serde_json::json!([self.namespace, self.name]).to_string())
    }
}

impl Conversations {
    pub async fn create(
        &self,
        caller: &Caller,
        new: NewConversation<'_>,
    ) -> Result<OpenConversation, ConversationError> {
        self.insert(caller, new, None).await
    }

    /// As [`Self::open`], for a conversation that is about to get a message.
    pub async fn resume(
        &self,
        caller: &Caller,
        id: &str,
        agent_id: &str,
    ) -> Result<OpenConversation, ConversationError> {
        let found = self.find(caller, id).await?;
        let (conversation, _) = found.ok_or(ConversationError::NoConversation)?;
        self.ensure_agent(&conversation, agent_id).await?;
        Ok(OpenConversation::new(&self.0, conversation, caller))
    }

    /// What it gives shows all that is stored, also on another replica than the one that wrote it.
    pub async fn find_by_key(
        &self,
        caller: &Caller,
        key: ClientKey<'_>,
    ) -> Result<Option<OpenConversation>, ConversationError> {
        let (owner, key) = (caller.owner(), key.stored()?);
        let id = self.0.store.conversation_with_key(&owner, &key).await?;
        let conversation = self.open_current(id).await?;
        Ok(conversation.map(|found| OpenConversation::new(&self.0, found, caller)))
    }

    /// Of two requests that come at once, one makes the conversation and the other finds it.
    pub async fn find_or_create(
        &self,
        caller: &Caller,
        key: ClientKey<'_>,
        new: NewConversation<'_>,
    ) -> Result<OpenConversation, ConversationError> {
        if let Some(found) = self.find_by_key(caller, key).await? {
            return Ok(found);
        }
        match self.insert(caller, new, Some(&key.stored()?)).await {
            Err(ConversationError::Store(StoreError::Conflict)) => {
                let found = self.find_by_key(caller, key).await?;
                found.ok_or(ConversationError::NoConversation)
            }
            inserted => inserted,
        }
    }

    /// A turn's id is no secret, since links and logs reveal it. So it serves only the owner of the
    /// conversation and the sender of that turn, and never a visitor who merely holds it.
    pub async fn open_turn(
        &self,
        caller: &Caller,
        turn_id: &str,
    ) -> Result<OpenTurn, ConversationError> {
        let (conversation, turn, sender) = self.find_turn(turn_id).await?;
        let owner = caller.owner();
        if owner != conversation.owner() && owner != sender.owner() {
            return Err(TurnError::NoTurn.into());
        }
        let conversation = OpenConversation::new(&self.0, conversation, caller);
        Ok(OpenTurn { conversation, turn })
    }

    /// Opens anybody's turn in the name of its sender. Only for a request that came from the admin.
    pub async fn open_turn_as_admin(&self, turn_id: &str) -> Result<OpenTurn, ConversationError> {
        let (conversation, turn, sender) = self.find_turn(turn_id).await?;
        let conversation = OpenConversation::new(&self.0, conversation, &sender);
        Ok(OpenTurn { conversation, turn })
    }

    async fn find_turn(
        &self,
        turn_id: &str,
    ) -> Result<(Arc<Conversation>, Position, Caller), ConversationError> {
        let missing = || TurnError::NoTurn;
        let (id, turn) = self
            .0
            .store
            .locate_entry(turn_id)
            .await?
            .ok_or_else(missing)?;
        let conversation = self.open_current(Some(id)).await?.ok_or_else(missing)?;
        let records = self.0.cache.turn(&conversation, turn).await?;
        let progress = Progress::of_last(&records).ok_or_else(missing)?;
        let sender = progress.user.caller.clone();
        Ok((conversation, turn, sender))
    }

    async fn open_current(
        &self,
        id: Option<ConversationId>,
    ) -> Result<Option<Arc<Conversation>>, StoreError> {
        let (cache, Some(id)) = (&self.0.cache, id) else {
            return Ok(None);
        };
        let conversation = cache.open(id).await?;
        if let Some(conversation) = conversation.as_ref().filter(|_| cache.is_shared()) {
            cache.catch_up(conversation).await?;
        }
        Ok(conversation)
    }

    async fn insert(
        &self,
        caller: &Caller,
        new: NewConversation<'_>,
        key: Option<&str>,
    ) -> Result<OpenConversation, ConversationError> {
        let agent = self.admit(caller, new.agent_id).await?;
        let row = new_row(caller, agent, ConversationId::random(), Vec::new());
        let store = &self.0.store;
        store.create_conversation(&row, key, new.hidden).await?;
        let bytes = SESSION_BYTES + key.map_or(0, str::len) as u64;
        let storage = self.0.quotas.storage();
        storage.add_text(&CallerKey::of(caller), bytes);
        let conversation = self.0.cache.insert(row);
        Ok(OpenConversation::new(&self.0, conversation, caller))
    }
}
