//! The operator's list of everybody's conversations.

use uuid::Uuid;

use super::sql::{Row, Statement, sql};
use super::subject::Subject;
use super::{Store, StoreError};
use crate::domain::{ConversationId, Outcome, Rating, TurnStatus, UserName};

/// A text that is empty matches all.
#[derive(Default)]
pub struct CatalogFilter<'a> {
    pub org: &'a str,
    pub sub: &'a str,
    pub agent: &'a str,
    pub rating: Option<Rating>,
    /// Some turn has it or, for `Completed`, every turn.
    pub status: Option<TurnStatus>,
}

pub struct CatalogEntry {
    pub id: ConversationId,
    pub started_at: i64,
    pub updated_at: i64,
    pub user: UserName,
    pub agent: String,
    pub title: String,
    pub message_count: u64,
    pub hidden: bool,
    pub ups: u64,
    pub downs: u64,
    /// That of the active turn, else the worst outcome of any turn.
    pub status: TurnStatus,
}

macro_rules! select_from {
    ($tables:literal, $($condition:literal),+) => {
        concat!(
            "SELECT id, started_at, updated_at, org, sub, catalog.agent, COALESCE(title, preview, ''),
                 message_count, hidden, ups, downs, due_at, failed, cancelled FROM ",
            $tables, " WHERE id = conversation AND ", $($condition),+
        )
    };
}

/// SQLite reads the tables in the order given, and finds no index through an `OR`. So `$lead`
/// picks its index. Postgres sees the parameters' values, and picks its own.
macro_rules! list {
    ($tables:literal, $lead:literal) => {
        select_from!(
            $tables,
            $lead,
            " AND ($1 = '' OR org = $1) AND ($2 = '' OR sub = $2) AND ($3 = '' OR catalog.agent = $3)
              AND ($4 = 0 OR ups > 0) AND ($5 = 0 OR downs > 0)
              AND ($6 = 0 OR failed = 1) AND ($7 = 0 OR cancelled = 1)
              AND ($8 = 0 OR (failed = 0 AND cancelled = 0)) AND ($8 = 0 OR due_at IS NULL)
              AND (started_at, conversation) < ($9, $10)
              ORDER BY started_at DESC, conversation DESC LIMIT $11"
        )
    };
    ($lead:literal) => {
        list!("catalog CROSS JOIN conversations", $lead)
    };
}

impl Store {
    /// Newest first, from the first that started before `before`.
    pub async fn catalog(
        &self,
        filter: &CatalogFilter<'_>,
        before: Option<(i64, ConversationId)>,
        limit: u32,
    ) -> Result<Vec<CatalogEntry>, StoreError> {
        let has = |status| filter.status == Some(status);
        let is_marked =
            filter.rating.is_some() || has(TurnStatus::Failed) || has(TurnStatus::Cancelled);
        let query = if has(TurnStatus::Running) {
            // Either side of the `OR` is a range of `conversations_due`.
            list!(
                "conversations CROSS JOIN catalog",
                "((runner IS NULL AND due_at = 0) OR (runner > $12 AND due_at = 0))"
            )
        } else if has(TurnStatus::Waiting) {
            list!(
                "conversations CROSS JOIN catalog",
                "runner IS NULL AND due_at > 0"
            )
        } else if !filter.sub.is_empty() {
            list!("sub = $2")
        } else if is_marked {
            list!("failed + cancelled + ups + downs > 0")
        } else if !filter.org.is_empty() {
            list!("org = $1 AND org <> ''")
        } else if !filter.agent.is_empty() {
            list!("catalog.agent = $3")
        } else {
            list!("TRUE")
        };
        let (started_at, id) = before.unwrap_or((i64::MAX, ConversationId(Uuid::max())));
        let mut list = sql!(
            query,
            filter.org,
            filter.sub,
            filter.agent,
            filter.rating == Some(Rating::Up),
            filter.rating == Some(Rating::Down),
            has(TurnStatus::Failed),
            has(TurnStatus::Cancelled),
            has(TurnStatus::Completed),
            started_at,
            id,
            limit
        );
        list.params
            .extend(has(TurnStatus::Running).then(|| Uuid::nil().into()));
        self.read(list, catalog_entry).await
    }

    /// `id` is the conversation's own, or the one that its client knows.
    pub async fn catalog_entry(&self, id: Uuid) -> Result<Option<CatalogEntry>, StoreError> {
        let query = select_from!(
            "conversations CROSS JOIN catalog",
            "(id = $1 OR public_id = $1)"
        );
        self.read_one(sql!(query, id), catalog_entry).await
    }
}

/// For a conversation's first message.
pub(super) fn add(subject: Subject, at: i64) -> Statement {
    let UserName { org, sub } = UserName::of_owner(subject.owner);
    sql!(
        "INSERT INTO catalog (conversation, started_at, org, sub, agent) VALUES ($1, $2, $3, $4, $5)",
        subject.conversation,
        at,
        org,
        sub,
        subject.agent
    )
}

pub(super) fn mark_outcome(conversation: ConversationId, outcome: &Outcome) -> Option<Statement> {
    let update = match outcome {
        Outcome::Completed => return None,
        Outcome::Cancelled => "UPDATE catalog SET cancelled = 1 WHERE conversation = $1",
        Outcome::Failed(_) => "UPDATE catalog SET failed = 1 WHERE conversation = $1",
    };
    Some(sql!(update, conversation))
}

pub(super) fn count_ratings(conversation: ConversationId) -> Statement {
    sql!(
        "UPDATE catalog SET ups = (SELECT COUNT(*) FROM feedback WHERE conversation = $1 AND is_up = 1),
             downs = (SELECT COUNT(*) FROM feedback WHERE conversation = $1 AND is_up = 0)
         WHERE conversation = $1",
        conversation
    )
}

fn catalog_entry(row: &mut Row) -> Result<CatalogEntry, StoreError> {
    Ok(CatalogEntry {
        id: row.take()?,
        started_at: row.take()?,
        updated_at: row.take()?,
        user: UserName {
            org: row.take()?,
            sub: row.take()?,
        },
        agent: row.take()?,
        title: row.take()?,
        message_count: row.take()?,
        hidden: row.take()?,
        ups: row.take()?,
        downs: row.take()?,
        status: match (row.take::<Option<i64>>()?, row.take()?, row.take()?) {
            (Some(0), ..) => TurnStatus::Running,
            (Some(_), ..) => TurnStatus::Waiting,
            (None, true, _) => TurnStatus::Failed,
            (None, false, true) => TurnStatus::Cancelled,
            (None, false, false) => TurnStatus::Completed,
        },
    })
}
