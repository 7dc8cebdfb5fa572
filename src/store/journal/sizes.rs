//! How far a read of a journal can go within a number of bytes.

use std::ops::Range;

use super::read::ResultText;
use crate::domain::{ConversationId, Position};
use crate::store::sql::sql;
use crate::store::{Store, StoreError};

/// What an entry costs beside its body.
const ROW_BYTES: u64 = 256;

impl Store {
    /// The position of the entry with which those from `from` on pass `bytes`, if they do.
    pub async fn entry_past(
        &self,
        conversation: ConversationId,
        from: Position,
        bytes: u64,
    ) -> Result<Option<Position>, StoreError> {
        // Positions have no gaps, so this range holds more rows than could fit.
        let rows = Position::try_from(bytes / ROW_BYTES + 1).unwrap_or(Position::MAX);
        let range = from..from.saturating_add(rows);
        let sizes = self.entry_sizes(conversation, range, ResultText::Whole);
        Ok(first_past(sizes.await?, bytes))
    }

    /// As [`Self::entry_past`], but counted back from the end of `range`.
    pub async fn entry_past_from_end(
        &self,
        conversation: ConversationId,
        range: Range<Position>,
        text: ResultText,
        bytes: u64,
    ) -> Result<Option<Position>, StoreError> {
        let sizes = self.entry_sizes(conversation, range, text).await?;
        Ok(first_past(sizes.into_iter().rev(), bytes))
    }

    /// Neither database reads a long text to tell its length.
    async fn entry_sizes(
        &self,
        conversation: ConversationId,
        range: Range<Position>,
        text: ResultText,
    ) -> Result<Vec<(Position, u64)>, StoreError> {
        let list = sql!(
            "SELECT position, CAST(COALESCE(
                 CASE WHEN CAST($4 AS BIGINT) = 0 THEN octet_length(abridged) END, octet_length(body)) AS BIGINT)
             FROM entries WHERE conversation = $1 AND position >= $2 AND position < $3 ORDER BY position",
            conversation,
            range.start,
            range.end,
            text == ResultText::Whole
        );
        self.read(list, |row| Ok((row.take()?, row.take()?))).await
    }
}

fn first_past(sizes: impl IntoIterator<Item = (Position, u64)>, bytes: u64) -> Option<Position> {
    let mut sum = 0;
    sizes.into_iter().find_map(|(position, size)| {
        sum += ROW_BYTES + size;
        (sum > bytes).then_some(position)
    })
}
