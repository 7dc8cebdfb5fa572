//! Deleting conversations. Their rows go first, and a row in `deletions` stands for their blobs.

use uuid::Uuid;

use super::sql::{Workload, sql};
use super::{Store, StoreError};
use crate::domain::ConversationId;

impl Store {
    /// Removes every row, and remembers the conversation until [`Self::finish_deletions`].
    pub async fn delete_conversation(&self, id: ConversationId) -> Result<(), StoreError> {
        self.write_as(
            Workload::Deletion,
            vec![
                sql!("DELETE FROM conversations WHERE id = $1", id),
                sql!(
                    "INSERT INTO deletions (conversation) VALUES ($1) ON CONFLICT DO NOTHING",
                    id
                ),
            ],
        )
        .await
    }

    /// As [`Self::delete_conversation`], unless its user has come back since `cutoff`. Says whether
    /// the conversation is gone.
    pub async fn delete_if_idle(
        &self,
        id: ConversationId,
        cutoff: i64,
    ) -> Result<bool, StoreError> {
        self.write_as(Workload::Deletion, vec![
            sql!(
                "DELETE FROM conversations WHERE id = $1 AND updated_at < $2 AND active_turn IS NULL",
                id,
                cutoff
            ),
            sql!(
                "INSERT INTO deletions (conversation) SELECT $1
                 WHERE NOT EXISTS (SELECT 1 FROM conversations WHERE id = $1) ON CONFLICT DO NOTHING",
                id
            ),
        ])
        .await?;
        Ok(self.conversation(id).await?.is_none())
    }

    /// One page of them, in the order of their ids.
    pub async fn unfinished_deletions(
        &self,
        after: Option<ConversationId>,
    ) -> Result<Vec<ConversationId>, StoreError> {
        let list = sql!(
            "SELECT conversation FROM deletions WHERE conversation > $1 ORDER BY conversation LIMIT 500",
            after.map_or(Uuid::nil(), |after| after.0)
        );
        self.read(list, |row| row.take()).await
    }

    /// Removes the text of deleted rows from the database's own files, where that can be done.
    pub async fn scrub(&self) -> Result<(), StoreError> {
        self.database.scrub().await
    }

    pub async fn finish_deletions(&self, ids: &[ConversationId]) -> Result<(), StoreError> {
        let forget =
            |id: &ConversationId| sql!("DELETE FROM deletions WHERE conversation = $1", *id);
        self.write_as(Workload::Deletion, ids.iter().map(forget).collect())
            .await?;
        self.scrub().await
    }

    /// Some conversations that have had no turn and no upload since `cutoff`.
    pub async fn idle_since(&self, cutoff: i64) -> Result<Vec<ConversationId>, StoreError> {
        let list = sql!(
            "SELECT id FROM conversations WHERE updated_at < $1 AND active_turn IS NULL
               AND NOT EXISTS (SELECT 1 FROM files WHERE conversation = id AND created_at >= $1)
             LIMIT 1000",
            cutoff
        );
        self.read(list, |row| row.take()).await
    }
}
