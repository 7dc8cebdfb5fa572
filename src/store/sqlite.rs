//! The embedded database. One thread writes, and turns that wait for it share a commit.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{CachedStatement, ToSql, ffi, params_from_iter};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::StoreError;
use super::sql::{Database, Row, Sql, Statement, pending_migrations};
use crate::fairness::Pool;

pub const FILE_NAME: &str = "turnwire.db";
const READERS: u64 = 4;
const READER_WAIT: Duration = Duration::from_secs(30);
const MAX_BATCH: usize = 256;

pub struct Sqlite {
    path: PathBuf,
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    readers: Pool,
    // Fields drop in this order: the queue ends the writer, and the lock outlasts both.
    queue: mpsc::Sender<Write>,
    _writer: Joined,
    _folder_lock: File,
}

struct Write {
    /// None asks for a scrub.
    statements: Vec<Statement>,
    done: oneshot::Sender<Result<(), StoreError>>,
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            let _ = thread.join();
        }
    }
}

impl Sqlite {
    /// Blocks.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let folder_lock = File::create(folder.join("lock")).map_err(StoreError::failed)?;
        folder_lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::failed(
                "another turnwire process is using this folder; stop it, or give this one its own",
            ),
            TryLockError::Error(error) => StoreError::failed(error),
        })?;
        let path = folder.join(FILE_NAME);
        let mut writer = Connection::open(&path)?;
        writer.prepare_for_writing()?;
        let (queue, waiting) = mpsc::channel();
        let writer = std::thread::Builder::new()
            .name("sqlite-writer".to_owned())
            .spawn(move || writer.serve(&waiting))
            .map_err(StoreError::failed)?;
        Ok(Self {
            path,
            idle_readers: Arc::default(),
            readers: Pool::new("database readers", READERS, READER_WAIT),
            queue,
            _writer: Joined(Some(writer)),
            _folder_lock: folder_lock,
        })
    }
}

#[async_trait]
impl Database for Sqlite {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>, StoreError> {
        let (path, idle) = (self.path.clone(), self.idle_readers.clone());
        let read = self.readers.blocking(move || {
            let reader = idle.lock().pop();
            let mut reader = reader.map_or_else(|| Connection::open(&path), Ok)?;
            let rows = reader.read(&statement)?;
            idle.lock().push(reader);
            Ok(rows)
        });
        read.await.map_err(StoreError::failed)?
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<(), StoreError> {
        let (done, outcome) = oneshot::channel();
        let queued = self.queue.send(Write { statements, done });
        queued.map_err(StoreError::failed)?;
        outcome.await.map_err(StoreError::failed)?
    }

    async fn scrub(&self) -> Result<(), StoreError> {
        self.write(Vec::new()).await
    }
}

struct Connection {
    sqlite: rusqlite::Connection,
    /// Statements in SQLite's dialect, by the address of their text.
    translated: HashMap<(usize, usize), String>,
}

impl Connection {
    fn open(path: &Path) -> rusqlite::Result<Self> {
        let sqlite = rusqlite::Connection::open(path)?;
        sqlite.set_prepared_statement_cache_capacity(64);
        Ok(Self {
            sqlite,
            translated: HashMap::new(),
        })
    }

    fn prepare_for_writing(&mut self) -> Result<(), StoreError> {
        self.sqlite.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
             PRAGMA journal_size_limit = 16777216;",
        )?;
        let change = self.sqlite.transaction()?;
        let version: i64 = change.pragma_query_value(None, "user_version", |row| row.get(0))?;
        for (migration, reached) in pending_migrations(version)?.iter().zip(version + 1..) {
            change.execute_batch(
                &migration
                    .replace("{id}", "BLOB")
                    .replace("{by_key}", "WITHOUT ROWID"),
            )?;
            change.pragma_update(None, "user_version", reached)?;
        }
        Ok(change.commit()?)
    }

    fn serve(mut self, waiting: &mpsc::Receiver<Write>) {
        while let Ok(first) = waiting.recv() {
            let more = waiting.try_iter().take(MAX_BATCH);
            let batch: Vec<Write> = [first].into_iter().chain(more).collect();
            let together = self.commit_together(&batch);
            for Write { statements, done } in batch {
                let outcome = match &together {
                    Some(outcome) => outcome.clone(),
                    None => self.write_alone(&statements),
                };
                let _ = done.send(outcome);
            }
        }
    }

    /// `None` when each write must be made alone. One writer's conflict must not fail the others.
    fn commit_together(&mut self, batch: &[Write]) -> Option<Result<(), StoreError>> {
        if batch.len() == 1 || batch.iter().any(|write| write.statements.is_empty()) {
            return None;
        }
        let all = batch.iter().flat_map(|write| &write.statements);
        match self.commit(all).map_err(StoreError::from) {
            Err(StoreError::Conflict | StoreError::Gone) => None,
            outcome => Some(outcome),
        }
    }

    fn write_alone(&mut self, statements: &[Statement]) -> Result<(), StoreError> {
        match statements {
            [] => self
                .sqlite
                .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?,
            _ => self.commit(statements)?,
        }
        Ok(())
    }

    fn commit<'a>(
        &mut self,
        statements: impl IntoIterator<Item = &'a Statement>,
    ) -> rusqlite::Result<()> {
        let committed = self.execute("BEGIN IMMEDIATE", &[]).and_then(|()| {
            for statement in statements {
                self.execute(statement.sql, &statement.params)?;
            }
            self.execute("COMMIT", &[])
        });
        if !self.sqlite.is_autocommit() {
            self.execute("ROLLBACK", &[])?;
        }
        committed
    }

    fn execute(&mut self, sql: &'static str, params: &[Sql]) -> rusqlite::Result<()> {
        let changed = self.prepare(sql)?.execute(params_from_iter(params));
        changed.map(drop)
    }

    fn read(&mut self, statement: &Statement) -> rusqlite::Result<Vec<Row>> {
        let mut prepared = self.prepare(statement.sql)?;
        let columns = prepared.column_count();
        let rows = prepared.query_map(params_from_iter(&statement.params), |row| {
            let values = (0..columns).map(|column| {
                Ok(match row.get_ref(column)? {
                    ValueRef::Integer(number) => Sql::Int(number),
                    ValueRef::Text(_) => Sql::Text(row.get(column)?),
                    ValueRef::Blob(_) => Sql::Id(Uuid::from_bytes(row.get(column)?)),
                    ValueRef::Null | ValueRef::Real(_) => Sql::Null,
                })
            });
            Ok(Row(values
                .collect::<rusqlite::Result<Vec<_>>>()?
                .into_iter()))
        });
        rows?.collect()
    }

    fn prepare(&mut self, sql: &'static str) -> rusqlite::Result<CachedStatement<'_>> {
        let slot = self.translated.entry((sql.as_ptr().addr(), sql.len()));
        let translated = slot.or_insert_with(|| {
            let now = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";
            sql.replace('$', "?").replace("{now}", now)
        });
        self.sqlite.prepare_cached(translated)
    }
}

impl ToSql for Sql {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Int(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Id(id) => ValueRef::Blob(id.as_bytes()),
        };
        value.to_sql(parameter)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|error| error.extended_code.get()) {
            Some(ffi::SQLITE_CONSTRAINT_PRIMARYKEY | ffi::SQLITE_CONSTRAINT_UNIQUE) => {
                Self::Conflict
            }
            Some(ffi::SQLITE_CONSTRAINT_FOREIGNKEY) => Self::Gone,
            _ => Self::failed(error),
        }
    }
}
