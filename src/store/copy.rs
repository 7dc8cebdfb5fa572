//! Copies conversations from one database into another, row by row.

use super::sql::{Row, Sql, Statement, Workload, sql};
use super::{Store, StoreError};
use crate::domain::{ConversationId, UserName};

/// How to read one conversation's rows of a table, and how to write one of them.
macro_rules! table {
    ($name:literal, $key:literal, $columns:literal, $values:literal) => {
        (
            concat!(
                "SELECT ", $columns, " FROM ", $name, " WHERE ", $key, " = $1"
            ),
            concat!(
                "INSERT INTO ",
                $name,
                " (",
                $columns,
                ") VALUES (",
                $values,
                ")"
            ),
        )
    };
}

const TABLES: [(&str, &str); 8] = [
    table!(
        "conversations",
        "id",
        "id, owner, supports, title, title_folded, preview, length, message_count, window_start, active_turn, runner, due_at, updated_at, agent, public_id, question_sent, client_key, hidden",
        "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18"
    ),
    table!(
        "first_messages",
        "conversation",
        "conversation, folded",
        "$1, $2"
    ),
    table!(
        "sessions",
        "conversation",
        "id, conversation, agent_id, user_participant, agent_participant, supports",
        "$1, $2, $3, $4, $5, $6"
    ),
    table!(
        "entries",
        "conversation",
        "conversation, position, turn, at, listed, idempotency_key, body, abridged, model, prompt",
        "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10"
    ),
    table!(
        "feedback",
        "conversation",
        "conversation, turn, is_up, comment, at",
        "$1, $2, $3, $4, $5"
    ),
    table!(
        "files",
        "conversation",
        "conversation, blob, name, listed_as, mime_type, size, by_tool, created_at",
        "$1, $2, $3, $4, $5, $6, $7, $8"
    ),
    table!(
        "catalog",
        "conversation",
        "conversation, started_at, org, sub, agent, failed, cancelled, ups, downs",
        "$1, $2, $3, $4, $5, $6, $7, $8, $9"
    ),
    table!(
        "personal_prompt_texts",
        "conversation",
        "conversation, hash, text",
        "$1, $2, $3"
    ),
];

/// How to read and write the rows that belong to no conversation. The target keeps those it has.
const SHARED_TABLES: [(&str, &str); 3] = [
    (
        "SELECT name, value FROM secrets",
        "INSERT INTO secrets (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING",
    ),
    (
        "SELECT hash, text FROM prompt_texts",
        "INSERT INTO prompt_texts (hash, text) VALUES ($1, $2) ON CONFLICT DO NOTHING",
    ),
    (
        "SELECT at, id, owner, rated_turn, event, attempts, due_at FROM webhooks",
        "INSERT INTO webhooks (at, id, owner, rated_turn, event, attempts, due_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
    ),
];

impl Store {
    /// Every conversation, with its owner.
    pub async fn all_conversations(&self) -> Result<Vec<(ConversationId, String)>, StoreError> {
        let list = sql!("SELECT id, owner FROM conversations WHERE owner <> ''");
        self.read(list, |row| Ok((row.take()?, row.take()?))).await
    }

    /// Whole or not at all.
    pub async fn copy_conversation(
        &self,
        id: ConversationId,
        owner: &str,
        target: &Self,
    ) -> Result<(), StoreError> {
        let mut statements = Vec::new();
        for (select, insert) in TABLES {
            statements.extend(self.rows_as(sql!(select, id), insert).await?);
        }
        statements.push(sql!(
            "UPDATE conversations SET owner = $2 WHERE id = $1",
            id,
            owner
        ));
        let UserName { org, sub } = UserName::of_owner(owner);
        statements.push(sql!(
            "UPDATE catalog SET org = $2, sub = $3 WHERE conversation = $1",
            id,
            org,
            sub
        ));
        // Large copies need not take turns, since there are no callers to make room for.
        target.database.write(statements, Workload::System).await
    }

    /// Secrets, prompt texts and the webhooks that wait.
    pub async fn copy_shared_rows(&self, target: &Self) -> Result<(), StoreError> {
        for (select, insert) in SHARED_TABLES {
            let rows = self.rows_as(sql!(select), insert).await?;
            target.write(rows).await?;
        }
        Ok(())
    }

    pub(super) async fn rows_as(
        &self,
        select: Statement,
        sql: &'static str,
    ) -> Result<Vec<Statement>, StoreError> {
        let params = |row: &mut Row| row.0.by_ref().collect::<Vec<Sql>>();
        self.read(select, |row| {
            Ok(Statement {
                sql,
                params: params(row),
            })
        })
        .await
    }
}
