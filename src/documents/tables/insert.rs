//! Writes rows into the SQLite file that caches a file's tables.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, Result, Statement, ToSql};

use super::names::quoted;
use super::schema::Table;

/// One `INSERT` takes about this many values, since starting a statement costs more than a row.
const VALUES_PER_INSERT: usize = 512;

/// The file must exist: if the call was cancelled, it has to stay deleted. It is only a cache, so
/// it needs no journal.
pub fn open_database(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let database = Connection::open_with_flags(path, flags)?;
    database.execute_batch(
        "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN",
    )?;
    Ok(database)
}

/// Creates a table and fills it value by value, row after row.
pub struct Inserter<'a> {
    database: &'a Connection,
    table: String,
    insert: Statement<'a>,
    columns: usize,
    capacity: usize,
    bound: usize,
}

impl<'a> Inserter<'a> {
    /// The table needs at least one column.
    pub fn create(database: &'a Connection, table: &Table) -> Result<Self> {
        database.execute_batch(&table.create_statement())?;
        let (columns, table) = (table.columns.len(), quoted(&table.name));
        let rows = VALUES_PER_INSERT.div_ceil(columns);
        let row = format!("({})", vec!["?"; columns].join(","));
        let values = vec![row; rows].join(",");
        let insert = format!("INSERT INTO {table} SELECT * FROM (VALUES {values}) LIMIT ?");
        Ok(Self {
            insert: database.prepare(&insert)?,
            database,
            table,
            columns,
            capacity: rows * columns,
            bound: 0,
        })
    }

    #[inline]
    pub fn push(&mut self, value: impl ToSql) -> Result<()> {
        self.bound += 1;
        self.insert.raw_bind_parameter(self.bound, value)?;
        if self.bound == self.capacity {
            self.flush()?;
        }
        Ok(())
    }

    /// The last batch is only partly bound, so `LIMIT` leaves out the rest of it.
    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.bound) / self.columns;
        self.insert
            .raw_bind_parameter(self.capacity + 1, rows as i64)?;
        self.insert.raw_execute().map(drop)
    }

    pub fn discard(self) -> Result<()> {
        drop(self.insert);
        self.database
            .execute_batch(&format!("DROP TABLE {}", self.table))
    }
}
