//! The handle to the database. Each file beside this one adds the queries of its own tables.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::error::StoreError;
use super::sql::{Database, Row, Statement, Workload, sql};
use super::{postgres, sqlite};
use crate::domain::{ConversationId, WebhookKind};
use crate::fairness::write_in_turn;

/// The hashes of prompt texts, each with its conversation if it is personal.
type KnownTexts = HashSet<(Option<ConversationId>, String)>;

#[derive(Clone)]
pub struct Store {
    pub(super) database: Arc<dyn Database>,
    last_write_failed: Arc<AtomicBool>,
    /// Anybody may ask `/ready`, so its checks take one connection at most.
    checking: Arc<tokio::sync::Mutex<()>>,
    pub(super) known_texts: Arc<Mutex<KnownTexts>>,
    pub(super) webhook_kinds: Arc<[WebhookKind]>,
    pub(super) webhook_added: Arc<Notify>,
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
            known_texts: Arc::default(),
            webhook_kinds: Arc::default(),
            webhook_added: Arc::default(),
        }
    }

    pub fn is_failing(&self) -> bool {
        self.last_write_failed.load(Ordering::Relaxed)
    }

    /// Fails while the database does. After a failed write only a write proves that it is back.
    pub async fn check(&self) -> Result<(), StoreError> {
        let _one_at_a_time = self.checking.lock().await;
        if self.is_failing() {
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

    pub(super) async fn write(&self, statements: Vec<Statement>) -> Result<(), StoreError> {
        self.write_as(Workload::System, statements).await
    }

    pub(super) async fn write_as(
        &self,
        workload: Workload,
        statements: Vec<Statement>,
    ) -> Result<(), StoreError> {
        // In an outage, a caller's large commits would each wait out the ones before them.
        let bytes = match self.is_failing() {
            true => 0,
            false => statements.iter().map(Statement::text_bytes).sum(),
        };
        let write = self.database.write(statements, workload);
        let outcome = (write_in_turn(bytes, write).await).map_err(StoreError::failed)?;
        let failed = matches!(outcome, Err(StoreError::Failed(_)));
        self.last_write_failed.store(failed, Ordering::Relaxed);
        outcome
    }

    pub(super) async fn read<T>(
        &self,
        statement: Statement,
        decode: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        self.read_as(Workload::Query, statement, decode).await
    }

    pub(super) async fn read_as<T>(
        &self,
        workload: Workload,
        statement: Statement,
        decode: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let mut rows = self.database.read(statement, workload).await?;
        rows.iter_mut().map(decode).collect()
    }

    pub(super) async fn read_one<T>(
        &self,
        statement: Statement,
        decode: impl Fn(&mut Row) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.read(statement, decode).await?.pop())
    }
}
