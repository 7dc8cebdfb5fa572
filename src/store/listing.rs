//! A user's list of conversations, and the search in it.

use uuid::Uuid;

use super::sql::{Row, sql};
use super::{Store, StoreError};
use crate::domain::{ConversationId, shorten};

/// How much of a first message is searched. A pasted document costs no more than this.
const SEARCHED_CHARS: usize = 2000;
/// A search reads this many conversations at a time, so it never holds a connection for long.
const SEARCH_BATCH: u64 = 500;

/// A place in a list that runs from the latest activity to the oldest.
#[derive(Debug, Clone, Copy)]
pub struct ListPosition {
    pub updated_at: i64,
    pub id: ConversationId,
}

pub struct ListedConversation {
    pub position: ListPosition,
    pub public_id: Uuid,
    pub agent: Option<String>,
    pub title: String,
    pub message_count: u64,
}

impl Store {
    /// The owner's conversations that have a message or a file, and hold `query` in their title or
    /// the beginning of their first message.
    pub async fn list_conversations(
        &self,
        owner: &str,
        query: &str,
        mut after: Option<ListPosition>,
        limit: u64,
    ) -> Result<Vec<ListedConversation>, StoreError> {
        let query = query.to_lowercase();
        let batch = if query.is_empty() {
            limit
        } else {
            SEARCH_BATCH
        };
        let mut found = Vec::new();
        while found.len() < limit as usize {
            let list = sql!(
                "SELECT updated_at, id, COALESCE(public_id, id), COALESCE(agent, (
                         SELECT MIN(agent_id) FROM sessions WHERE conversation = conversations.id
                         HAVING COUNT(DISTINCT agent_id) = 1)),
                     COALESCE(title, preview), message_count, title_folded,
                     CASE WHEN $4 = 1 THEN (SELECT folded FROM first_messages WHERE conversation = id) END
                 FROM conversations
                 WHERE owner = $1 AND (updated_at, id) < ($2, $3) AND preview IS NOT NULL AND hidden = 0
                 ORDER BY updated_at DESC, id DESC LIMIT $5",
                owner,
                after.map_or(i64::MAX, |after| after.updated_at),
                after.map_or(Uuid::max(), |after| after.id.0),
                !query.is_empty(),
                batch
            );
            let rows = self.read(list, |row| {
                let listed = listed_conversation(row)?;
                let texts: [Option<String>; 2] = [row.take()?, row.take()?];
                // `contains` is linear on any text. Both databases' `LIKE` and `strpos` are not.
                let has_query = texts.iter().flatten().any(|text| text.contains(&query));
                Ok((listed, query.is_empty() || has_query))
            });
            let rows = rows.await?;
            let is_last = rows.len() < batch as usize;
            after = rows.last().map(|(listed, _)| listed.position);
            found.extend(
                rows.into_iter()
                    .filter_map(|(listed, matches)| matches.then_some(listed)),
            );
            if is_last {
                break;
            }
        }
        found.truncate(limit as usize);
        Ok(found)
    }
}

/// What is kept of a first message for searches.
pub(super) fn searched_text(message: &str) -> String {
    shorten(message, SEARCHED_CHARS, "").to_lowercase()
}

fn listed_conversation(row: &mut Row) -> Result<ListedConversation, StoreError> {
    Ok(ListedConversation {
        position: ListPosition {
            updated_at: row.take()?,
            id: row.take()?,
        },
        public_id: row.take()?,
        agent: row.take()?,
        title: row.take()?,
        message_count: row.take()?,
    })
}
