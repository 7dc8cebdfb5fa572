//! Finding a chat and its turns by the client's own ids.
//!
//! The first turn of a message has [`first_key`] as its idempotency key. The key of each later turn
//! begins with that.

use serde::Deserialize;
use serde_json::json;

use crate::conversations::api::Conversations;
use crate::conversations::error::ConversationError;
use crate::conversations::lookup::{ClientKey, NewConversation};
use crate::conversations::open::OpenConversation;
use crate::domain::{Caller, Position, UserMessage};
use crate::journal::HistoryReader;
use crate::store::StoreError;

const PREFIX: &str = "message:";
/// A page of a chat's history ends here, if its bytes have not ended it before.
const MAX_PAGE: u64 = 2000;

/// Each caller has chats of their own with each agent.
#[derive(Clone, Copy)]
pub struct ChatName<'a> {
    pub agent_id: &'a str,
    pub id: &'a str,
    /// The request's field that holds `id`. An error cites it.
    pub field: &'static str,
}

/// The first and the latest turn of one message.
pub(super) struct Versions {
    /// `None` for a message that came by another route, and so has no turn under its first key.
    pub first: Option<Position>,
    pub latest: Position,
}

/// The id is quoted, so that no message's key begins with another's.
pub(super) fn first_key(message_id: &str) -> String {
    format!("{PREFIX}{}", json!(message_id))
}

/// `None` for a message that came by another route.
pub fn client_message_id(message: &UserMessage) -> Option<String> {
    let quoted = message.idempotency_key.as_ref()?.strip_prefix(PREFIX)?;
    String::deserialize(&mut serde_json::Deserializer::from_str(quoted)).ok()
}

impl ChatName<'_> {
    fn namespace(self) -> String {
        format!("chat:{}", self.agent_id)
    }

    fn key<'a>(&'a self, namespace: &'a str) -> ClientKey<'a> {
        ClientKey {
            field: self.field,
            namespace,
            name: self.id,
        }
    }
}

impl Conversations {
    pub async fn find_chat(
        &self,
        caller: &Caller,
        name: ChatName<'_>,
    ) -> Result<Option<OpenConversation>, ConversationError> {
        self.find_by_key(caller, name.key(&name.namespace())).await
    }

    pub(super) async fn find_or_create_chat(
        &self,
        caller: &Caller,
        name: ChatName<'_>,
    ) -> Result<OpenConversation, ConversationError> {
        let new = NewConversation {
            agent_id: name.agent_id,
            hidden: false,
        };
        let namespace = name.namespace();
        self.find_or_create(caller, name.key(&namespace), new).await
    }
}

impl OpenConversation {
    /// A message that came by another route is known by the id of its turn.
    pub(super) async fn versions(&self, message_id: &str) -> Result<Option<Versions>, StoreError> {
        let (store, id, key) = (&self.backend.store, self.id(), first_key(message_id));
        let first = store.turn_with_key(id, &key).await?;
        let latest = match (first, id.position_of(message_id)) {
            (Some(first), _) => store.last_turn_with_key_prefix(id, &key, first).await?,
            (None, Some(turn)) => store.is_listed_turn(id, turn).await?.then_some(turn),
            (None, None) => None,
        };
        let Some(latest) = latest else {
            return Ok(None);
        };
        // Another replica may just have begun that turn.
        if latest >= self.conversation.head().length {
            self.backend.cache.refresh(&self.conversation).await?;
        }
        Ok(Some(Versions { first, latest }))
    }

    /// The last turn in the history, whether or not it has ended.
    pub async fn latest_turn(&self) -> Result<Option<Position>, StoreError> {
        let length = self.conversation.head().length;
        let listed = self.backend.store.listed_entries(self.id(), length, 1);
        Ok(listed.await?.pop().map(|(_, turn)| turn))
    }

    /// Whether its stored entries add up to more than this.
    pub async fn is_larger_than(&self, bytes: usize) -> Result<bool, StoreError> {
        let past = self.backend.store.entry_past(self.id(), 0, bytes as u64);
        Ok(past.await?.is_some())
    }

    /// The messages before the entry at `before`, newest first, with whole tool results.
    pub async fn chat_history(&self, before: Position) -> Result<HistoryReader, StoreError> {
        let reader = HistoryReader::open(&self.backend.cache, self.id(), before, MAX_PAGE);
        Ok(reader.await?.with_whole_results())
    }
}
