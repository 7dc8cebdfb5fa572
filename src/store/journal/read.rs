//! Reading a journal back.

use std::ops::Range;
use std::sync::Arc;

use crate::domain::{ConversationId, Position, Record};
use crate::fairness::blocking_if_large;
use crate::store::json::take_json;
use crate::store::sql::{Row, Statement, Workload, sql};
use crate::store::{Store, StoreError};

/// How much of each tool result's text a read needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ResultText {
    Whole,
    /// At least the start that clients are shown.
    Abridged,
}

impl Store {
    pub async fn records(
        &self,
        conversation: ConversationId,
        range: Range<Position>,
        text: ResultText,
    ) -> Result<Vec<Arc<Record>>, StoreError> {
        let read = sql!(
            "SELECT position, turn, at,
                 CASE WHEN CAST($4 AS BIGINT) = 1 THEN body ELSE COALESCE(abridged, body) END
             FROM entries
             WHERE conversation = $1 AND position >= $2 AND position < $3
                 AND EXISTS (SELECT 1 FROM conversations WHERE id = $1 AND owner <> '')
             ORDER BY position",
            conversation,
            range.start,
            range.end,
            text == ResultText::Whole
        );
        self.read_records(read).await
    }

    /// Empty when no turn starts at `turn`.
    pub async fn turn_records(
        &self,
        conversation: ConversationId,
        turn: Position,
        text: ResultText,
    ) -> Result<Vec<Arc<Record>>, StoreError> {
        let read = sql!(
            "SELECT position, turn, at,
                 CASE WHEN CAST($3 AS BIGINT) = 1 THEN body ELSE COALESCE(abridged, body) END
             FROM entries
             WHERE conversation = $1 AND turn = $2 AND position >= $2 AND position < COALESCE(
                 (SELECT position FROM entries WHERE conversation = $1 AND position > $2
                  AND position = turn ORDER BY position LIMIT 1), 4294967296)
                 AND EXISTS (SELECT 1 FROM conversations WHERE id = $1 AND owner <> '')
             ORDER BY position",
            conversation,
            turn,
            text == ResultText::Whole
        );
        self.read_records(read).await
    }

    async fn read_records(&self, read: Statement) -> Result<Vec<Arc<Record>>, StoreError> {
        let mut rows = self.database.read(read, Workload::Query).await?;
        let bytes = rows.iter().map(Row::text_bytes).sum();
        let decoding = blocking_if_large(bytes, move || rows.iter_mut().map(record).collect());
        decoding.await.map_err(StoreError::failed)?
    }

    /// Whether a turn starts at `turn` that no later message has replaced.
    pub async fn is_listed_turn(
        &self,
        conversation: ConversationId,
        turn: Position,
    ) -> Result<bool, StoreError> {
        let find = sql!(
            "SELECT position FROM entries WHERE conversation = $1 AND position = $2 AND turn = $2 AND listed = 1",
            conversation,
            turn
        );
        Ok(self.read_one(find, |_| Ok(())).await?.is_some())
    }

    pub async fn turn_with_key(
        &self,
        conversation: ConversationId,
        idempotency_key: &str,
    ) -> Result<Option<Position>, StoreError> {
        let find = sql!(
            "SELECT position FROM entries WHERE conversation = $1 AND idempotency_key = $2",
            conversation,
            idempotency_key
        );
        self.read_one(find, |row| row.take()).await
    }

    /// The position and the turn of the latest entries before `before` that history shows.
    pub async fn listed_entries(
        &self,
        conversation: ConversationId,
        before: Position,
        limit: u64,
    ) -> Result<Vec<(Position, Position)>, StoreError> {
        let list = sql!(
            "SELECT position, turn FROM entries WHERE conversation = $1 AND position < $2 AND listed = 1
             ORDER BY position DESC LIMIT $3",
            conversation, before, limit
        );
        self.read(list, |row| Ok((row.take()?, row.take()?))).await
    }
}

fn record(row: &mut Row) -> Result<Arc<Record>, StoreError> {
    Ok(Arc::new(Record {
        position: row.take()?,
        turn: row.take()?,
        at: row.take()?,
        entry: take_json(row)?,
    }))
}
