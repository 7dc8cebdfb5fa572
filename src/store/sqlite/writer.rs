//! The one thread that writes. Writes that wait for it share a commit.

use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use tokio::sync::oneshot;

use super::connection::Connection;
use super::reserve::Reserve;
use crate::store::StoreError;
use crate::store::sql::{Statement, Workload, pending_migrations};

const MAX_BATCH: usize = 256;
/// A scrub syncs several times while commits wait, so the deletions of this long share one.
const BETWEEN_SCRUBS: Duration = Duration::from_secs(1);
/// How long a scrub holds up commits for a reader to finish. After that it is tried again later.
const READER_WAIT: Duration = Duration::from_millis(10);
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// After this long without a write, the log is copied into the database's own file.
const IDLE: Duration = Duration::from_secs(5);

pub struct Job {
    pub task: Task,
    pub done: oneshot::Sender<Result<(), StoreError>>,
}

pub enum Task {
    Write(Vec<Statement>, Workload),
    /// Empties the write-ahead log, which still holds the text of deleted rows.
    Scrub,
    /// The same, without delay. It conflicts with a reader that still needs the log.
    ScrubNow,
}

pub struct Writer {
    connection: Connection,
    reserve: Reserve,
    scrub_is_due: bool,
    next_scrub: Instant,
}

impl Writer {
    pub fn open(folder: &Path, database: &Path) -> Result<Self, StoreError> {
        let mut reserve = Reserve::open(folder).map_err(StoreError::failed)?;
        // A server must start on a full disk, or nobody could delete anything.
        let connection = open_and_migrate(database).or_else(|_| {
            reserve.release();
            open_and_migrate(database)
        });
        reserve.refill();
        Ok(Self {
            connection: connection?,
            reserve,
            scrub_is_due: false,
            next_scrub: Instant::now(),
        })
    }

    pub fn serve(mut self, jobs: &Receiver<Job>) {
        let mut last_batch_size = 0;
        loop {
            self.scrub_if_due();
            let wait = match self.scrub_is_due {
                true => self.next_scrub.saturating_duration_since(Instant::now()),
                false => IDLE,
            };
            match jobs.recv_timeout(wait) {
                Ok(first) => {
                    // On a shared core, waking this thread has cut off the tasks that were about to
                    // add their writes. A lone writer has nobody to wait for.
                    if last_batch_size > 1 {
                        std::thread::yield_now();
                    }
                    let more = jobs.try_iter().take(MAX_BATCH);
                    let batch: Vec<_> = [first].into_iter().chain(more).collect();
                    last_batch_size = batch.len();
                    self.run_batch(batch);
                }
                Err(RecvTimeoutError::Timeout) if self.scrub_is_due => {}
                Err(RecvTimeoutError::Timeout) => {
                    let _ = self
                        .connection
                        .sqlite
                        .execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
                    self.reserve.refill();
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn run_batch(&mut self, batch: Vec<Job>) {
        let (mut writes, mut scrubs) = (Vec::new(), Vec::new());
        for Job { task, done } in batch {
            match task {
                Task::Write(statements, workload) => writes.push((statements, workload, done)),
                Task::Scrub => scrubs.push(done),
                Task::ScrubNow => drop(done.send(match self.empty_log() {
                    Ok(true) => Ok(()),
                    Ok(false) => Err(StoreError::Conflict),
                    Err(error) => Err(error.into()),
                })),
            }
        }
        let all = writes.iter().flat_map(|(statements, ..)| statements);
        let together = (writes.len() > 1).then(|| self.connection.commit(all));
        for (statements, workload, done) in writes {
            let _ = done.send(match (&together, workload) {
                (Some(Ok(())), _) => Ok(()),
                (_, Workload::Deletion) => self.delete(&statements),
                (Some(Err(failure @ StoreError::Failed(_))), _) => Err(failure.clone()),
                // One writer's conflict must not fail the others.
                _ => self.connection.commit(&statements),
            });
        }
        if !scrubs.is_empty() {
            self.scrub_is_due = true;
            self.scrub_if_due();
        }
        for done in scrubs {
            let _ = done.send(Ok(()));
        }
    }

    fn delete(&mut self, statements: &[Statement]) -> Result<(), StoreError> {
        match self.connection.commit(statements) {
            Err(StoreError::Failed(_)) => self.reserve.release(),
            outcome => return outcome,
        }
        let _ = self.empty_log();
        let outcome = self.connection.commit(statements).or_else(|_| {
            // Overwriting takes as much room in the log as the rows had. The scrubs that follow
            // cut their pages off the file instead.
            self.connection
                .sqlite
                .execute_batch("PRAGMA secure_delete = FAST")?;
            let outcome = self.connection.commit(statements);
            self.connection
                .sqlite
                .execute_batch("PRAGMA secure_delete = ON")?;
            outcome
        });
        self.scrub_is_due = true;
        let _ = self.scrub();
        outcome
    }

    fn scrub_if_due(&mut self) {
        if self.scrub_is_due && Instant::now() >= self.next_scrub {
            self.scrub_is_due = !self.scrub().unwrap_or(false);
            self.next_scrub = Instant::now() + BETWEEN_SCRUBS;
        }
    }

    /// False when there is more to do. On a nearly full disk it also gives free pages back.
    fn scrub(&mut self) -> rusqlite::Result<bool> {
        let scrubbed = self.empty_log().and_then(|emptied| {
            let has_shrunk = emptied && self.reserve.is_short() && self.shrink()?;
            Ok(if has_shrunk {
                self.empty_log().map(|_| false)?
            } else {
                emptied
            })
        });
        self.reserve.refill();
        scrubbed
    }

    /// False while a reader, such as a backup, still needs the log.
    fn empty_log(&self) -> rusqlite::Result<bool> {
        let sqlite = &self.connection.sqlite;
        sqlite.busy_timeout(READER_WAIT)?;
        let is_busy = sqlite.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| {
            row.get::<_, bool>(0)
        });
        sqlite.busy_timeout(LOCK_WAIT)?;
        Ok(!is_busy?)
    }

    /// Cuts some free pages off the file, and says whether there were any.
    fn shrink(&self) -> rusqlite::Result<bool> {
        let mut vacuum = self
            .connection
            .sqlite
            .prepare("PRAGMA incremental_vacuum(2048)")?;
        // The statement gives a row for each page.
        let (mut pages, mut any) = (vacuum.raw_query(), false);
        while pages.next()?.is_some() {
            any = true;
        }
        Ok(any)
    }
}

fn open_and_migrate(database: &Path) -> Result<Connection, StoreError> {
    let mut connection = Connection::open(database)?;
    // Without this, SQLite plans some statements again for each new set of values.
    (connection.sqlite).set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    let pages: i64 = connection
        .sqlite
        .pragma_query_value(None, "page_count", |row| row.get(0))?;
    if pages == 0 {
        // Only a new file can be given this setting.
        connection
            .sqlite
            .execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    connection.sqlite.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
         PRAGMA journal_size_limit = 16777216;",
    )?;
    let change = connection.sqlite.transaction()?;
    let version: i64 = change.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (migration, reached) in pending_migrations(version)?.iter().zip(version + 1..) {
        change.execute_batch(
            &migration
                .replace("{id}", "BLOB")
                .replace("{json}", "TEXT")
                .replace("{by_key}", "WITHOUT ROWID"),
        )?;
        change.pragma_update(None, "user_version", reached)?;
    }
    change.commit()?;
    Ok(connection)
}
