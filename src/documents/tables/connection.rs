//! Brings the databases of several files together in one connection.

use std::cmp::Reverse;
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Result};
use serde::{Deserialize, Serialize};

use super::functions;
use super::names::{TableFile, Taken, mentions, quoted};
use super::schema::{LOAD_STATISTICS, Table};

/// SQLite attaches ten files. The tenth place is for copying the rest in, one by one.
const MAX_ATTACHED: usize = 9;

#[derive(Serialize, Deserialize)]
pub struct Database {
    pub file: TableFile,
    pub path: PathBuf,
    pub tables: Vec<Table>,
    /// Whether the model gave its table a name that another database has too.
    hides_other_table: bool,
}

impl Database {
    pub fn new(file: TableFile, path: PathBuf, tables: Vec<Table>) -> Self {
        Self {
            file,
            path,
            tables,
            hides_other_table: false,
        }
    }

    /// Adds a table that the model defined, in place of any other of its name.
    pub fn add_over(mut self, databases: &mut Vec<Self>) {
        for other in databases.iter_mut() {
            let count = other.tables.len();
            other
                .tables
                .retain(|table| !table.name.eq_ignore_ascii_case(&self.file.table));
            self.hides_other_table |= other.tables.len() < count;
        }
        databases.push(self);
    }
}

/// Whether connecting may take a while.
pub fn may_copy(databases: &[Database], sql: &str) -> bool {
    databases.len() > MAX_ATTACHED
        || databases.iter().any(|database| database.hides_other_table)
        || !right_joins(sql).is_empty()
}

pub fn connect(databases: &[Database], files: &[TableFile], sql: &str) -> Result<Connection> {
    // No name gives a private database that spills to disk, as large sorts do.
    let connection = Connection::open("")?;
    // Otherwise a misspelt "column" is silently taken for a string.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.execute_batch("PRAGMA threads = 2")?;
    functions::register(&connection)?;

    let mut largest_first: Vec<&Database> = databases.iter().collect();
    largest_first.sort_by_key(|database| {
        Reverse(database.tables.iter().map(|table| table.rows).sum::<u64>())
    });
    let joins = right_joins(sql);
    for (
        index,
        Database {
            path,
            tables,
            hides_other_table,
            ..
        },
    ) in largest_first.into_iter().enumerate()
    {
        let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let schema = format!("file{index}");
        connection.execute_batch(&format!(
            "ATTACH 'file:{path}?mode=ro&immutable=1' AS {schema}"
        ))?;
        for table in tables {
            let is_joined = mentions(&joins, &table.name);
            if is_joined || index >= MAX_ATTACHED || *hides_other_table {
                copy(&connection, &schema, table)?;
            }
            if is_joined {
                index_columns(&connection, table, &joins)?;
            }
        }
        if index >= MAX_ATTACHED {
            connection.execute_batch(&format!("DETACH {schema}"))?;
        }
    }
    add_aliases(&connection, databases, files);
    Ok(connection)
}

/// The RIGHT and FULL joins of a statement, roughly. SQLite makes no index of its own for these,
/// so their tables are copied and given some.
fn right_joins(sql: &str) -> String {
    let words: Vec<String> = sql
        .split_whitespace()
        .map(str::to_ascii_lowercase)
        .collect();
    let (mut joins, mut inside) = (Vec::new(), false);
    for (index, word) in words.iter().enumerate() {
        match (word.as_str(), words.get(index + 1).map(String::as_str)) {
            ("right" | "full", Some("join" | "outer")) => inside = true,
            ("where" | "select", _) | (_, Some("by")) => inside = false,
            _ if inside => joins.push(word.as_str()),
            _ => {}
        }
    }
    joins.join(" ")
}

/// The copy hides the original, since SQLite looks in `main` first.
fn copy(connection: &Connection, schema: &str, table: &Table) -> Result<()> {
    let name = quoted(&table.name);
    let rows = format!("INSERT INTO main.{name} SELECT * FROM {schema}.{name}");
    let (create, statistics) = (table.create_statement(), table.statistics_statement());
    let steps = [
        &create,
        &rows,
        LOAD_STATISTICS,
        &statistics,
        LOAD_STATISTICS,
    ];
    connection.execute_batch(&steps.join(";"))
}

fn index_columns(connection: &Connection, table: &Table, joins: &str) -> Result<()> {
    for column in table
        .columns
        .iter()
        .filter(|column| mentions(joins, &column.name))
    {
        let index = quoted(&format!("{}/{}", table.name, column.name));
        let (table, column) = (quoted(&table.name), quoted(&column.name));
        connection.execute_batch(&format!("CREATE INDEX main.{index} ON {table} ({column})"))?;
    }
    Ok(())
}

fn add_aliases(connection: &Connection, databases: &[Database], files: &[TableFile]) {
    let mut taken = Taken::default();
    let tables = databases.iter().flat_map(|database| &database.tables);
    for name in files
        .iter()
        .map(|file| &file.table)
        .chain(tables.map(|table| &table.name))
    {
        taken.claim(name);
    }
    for Database { file, tables, .. } in databases {
        let Some(table) = tables.iter().find(|table| table.name == file.table) else {
            continue;
        };
        for alias in file
            .aliases()
            .into_iter()
            .filter(|alias| !taken.holds(alias))
        {
            let (alias, table) = (quoted(alias), quoted(&table.name));
            // An alias that SQLite refuses is merely not there.
            let _ = connection.execute(
                &format!("CREATE TEMP VIEW {alias} AS SELECT * FROM {table}"),
                (),
            );
        }
    }
}
