//! Conversations that have no session: making them, and finding them by a key or by a turn's id.

use uuid::Uuid;

use super::conversations::insert_conversation;
use super::sql::sql;
use super::{ConversationRow, Store, StoreError};
use crate::domain::{ConversationId, Position};

impl Store {
    /// Fails with [`StoreError::Conflict`] if the owner has a conversation with this key.
    pub async fn create_conversation(
        &self,
        row: &ConversationRow,
        client_key: Option<&str>,
        hidden: bool,
    ) -> Result<(), StoreError> {
        let insert = insert_conversation(row, client_key, hidden)?;
        self.write(vec![insert]).await
    }

    pub async fn conversation_with_key(
        &self,
        owner: &str,
        client_key: &str,
    ) -> Result<Option<ConversationId>, StoreError> {
        let find = sql!(
            "SELECT id FROM conversations WHERE owner = $1 AND client_key = $2",
            owner,
            client_key
        );
        self.read_one(find, |row| row.take()).await
    }

    /// The latest turn from `from` on whose idempotency key begins with `prefix`.
    pub async fn last_turn_with_key_prefix(
        &self,
        conversation: ConversationId,
        prefix: &str,
        from: Position,
    ) -> Result<Option<Position>, StoreError> {
        let find = sql!(
            "SELECT position FROM entries WHERE conversation = $1 AND position >= $3
                 AND substr(idempotency_key, 1, length(CAST($2 AS TEXT))) = $2
             ORDER BY position DESC LIMIT 1",
            conversation,
            prefix,
            from
        );
        self.read_one(find, |row| row.take()).await
    }

    /// The conversation and the position that an entry's id stands for. The entry need not exist.
    pub async fn locate_entry(
        &self,
        entry_id: &str,
    ) -> Result<Option<(ConversationId, Position)>, StoreError> {
        let Ok(ids) = Uuid::try_parse(entry_id).map(ConversationId::candidates_for) else {
            return Ok(None);
        };
        let find = sql!(
            "SELECT id FROM conversations WHERE id >= $1 AND id <= $2 LIMIT 1",
            *ids.start(),
            *ids.end()
        );
        let found: Option<ConversationId> = self.read_one(find, |row| row.take()).await?;
        Ok(found.and_then(|id| Some((id, id.position_of(entry_id)?))))
    }
}
