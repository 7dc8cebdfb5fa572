//! What must outlast the process: conversations, their journals, and the names of their files.

mod conversations;
mod copy;
mod deletions;
mod feedback;
mod files;
mod journal;
mod knowledge;
mod leases;
mod listing;
mod lookup;
mod postgres;
mod spending;
mod sql;
mod sqlite;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use conversations::ConversationRow;
pub use files::StoredFile;
pub use journal::{Append, Head, ResultText};
pub use knowledge::KnowledgeDocument;
pub use leases::{DueTurn, TurnState};
pub use listing::{ListPosition, ListedConversation};
use sql::{Database, Row, Statement, Workload, sql};
pub use sqlite::Snapshot;

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("another writer came first")]
    Conflict,
    #[error("the conversation no longer exists")]
    Gone,
    /// A row that this version cannot decode. The database itself is healthy.
    #[error("an entry is damaged, or was written by a newer turnwire; upgrade this replica ({0})")]
    Unreadable(String),
    /// The text is for the operator's log, never for a client.
    #[error("{0}")]
    Failed(String),
}

impl StoreError {
    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }
}

#[derive(Clone)]
pub struct Store {
    database: Arc<dyn Database>,
    last_write_failed: Arc<AtomicBool>,
    /// Anybody may ask `/ready`, so its checks take one connection at most.
    checking: Arc<tokio::sync::Mutex<()>>,
}

impl Store {
    pub async fn embedded(folder: &Path) -> Result<Self, StoreError> {
        let folder = folder.to_owned();
        let opened = tokio::task::spawn_blocking(move || sqlite::Sqlite::open(&folder));
        Ok(Self::new(opened.await.map_err(StoreError::failed)??))
    }

    pub async fn is_embedded_in(folder: &Path) -> bool {
        let found = tokio::fs::try_exists(folder.join(sqlite::FILE_NAME)).await;
        found.unwrap_or(false)
    }

    pub async fn postgres(url: &str, connections: usize) -> Result<Self, StoreError> {
        Ok(Self::new(
            postgres::Postgres::connect(url, connections).await?,
        ))
    }

    fn new(database: impl Database + 'static) -> Self {
        Self {
            database: Arc::new(database),
            last_write_failed: Arc::default(),
            checking: Arc::default(),
        }
    }

    /// Fails while the database does. After a failed write only a write proves that it is back.
    pub async fn check(&self) -> Result<(), StoreError> {
        let _one_at_a_time = self.checking.lock().await;
        if self.last_write_failed.load(Ordering::Relaxed) {
            let probe = sql!(
                "INSERT INTO secrets (name, value) VALUES ('probe', $1)
                 ON CONFLICT (name) DO UPDATE SET value = $1",
                uuid::Uuid::new_v4().to_string()
            );
            return self.write(vec![probe]).await;
        }
        let probe = sql!("SELECT name FROM secrets LIMIT 1");
        self.database.read(probe, Workload::System).await.map(drop)
    }

    /// The secret of this name, which is made the first time that anyone asks.
    pub async fn secret(&self, name: &str) -> Result<String, StoreError> {
        let random = || uuid::Uuid::new_v4().simple();
        self.first_value(name, format!("{}{}", random(), random()))
            .await
    }

    /// Stores `proposed` under this name unless somebody was first, and gives what is stored.
    pub async fn first_value(&self, name: &str, proposed: String) -> Result<String, StoreError> {
        if let Some(value) = self.value(name).await? {
            return Ok(value);
        }
        let make = sql!(
            "INSERT INTO secrets (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            name,
            proposed
        );
        self.write(vec![make]).await?;
        self.value(name).await?.ok_or(StoreError::Gone)
    }

    pub async fn value(&self, name: &str) -> Result<Option<String>, StoreError> {
        let find = sql!("SELECT value FROM secrets WHERE name = $1", name);
        self.read_one(find, |row| row.take()).await
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<(), StoreError> {
        self.write_as(Workload::System, statements).await
    }

    async fn write_as(
        &self,
        workload: Workload,
        statements: Vec<Statement>,
    ) -> Result<(), StoreError> {
        let outcome = self.database.write(statements, workload).await;
        let failed = matches!(outcome, Err(StoreError::Failed(_)));
        self.last_write_failed.store(failed, Ordering::Relaxed);
        outcome
    }

    async fn read<T>(
        &self,
        statement: Statement,
        decode: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        self.read_as(Workload::Query, statement, decode).await
    }

    async fn read_as<T>(
        &self,
        workload: Workload,
        statement: Statement,
        decode: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let mut rows = self.database.read(statement, workload).await?;
        rows.iter_mut().map(decode).collect()
    }

    async fn read_one<T>(
        &self,
        statement: Statement,
        decode: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.read(statement, decode).await?.pop())
    }
}

fn to_json(value: &impl serde::Serialize) -> Result<String, StoreError> {
    serde_json::to_string(value).map_err(StoreError::failed)
}

fn take_json<T: serde::de::DeserializeOwned>(row: &mut Row) -> Result<T, StoreError> {
    let text = row.take::<String>()?;
    let mut parser = serde_json::Deserializer::from_str(&text);
    // A value that was parsed within the limit lies a few levels deeper inside its entry.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).map_err(|error| {
        // The parser's own message may quote a user's text.
        StoreError::Unreadable(format!("at column {}", error.column()))
    })
}
