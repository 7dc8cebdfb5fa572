//! Runs one statement that can read the loaded tables and do nothing else.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode};
use serde::{Deserialize, Serialize};

use super::connection::{Database, connect, may_copy};
use super::names::{TableFile, quoted_if_needed};
use super::notes::{ColumnsRead, notes_on_query};
use super::output::{Preview, Save};
use super::schema::Table;
use crate::documents::error::{DocumentError, Result};
use crate::documents::open::open_output;
use crate::documents::worker::Job;
use crate::domain::shorten;

const SHOWN_ROWS: u64 = 200;
const SHOWN_ROWS_IF_SAVED: u64 = 10;

#[derive(Serialize, Deserialize)]
pub struct Query {
    pub sql: String,
    pub databases: Vec<Database>,
    /// Every file with tables, loaded or not, to name in an error.
    pub files: Vec<TableFile>,
    pub save: Option<Save>,
    pub time_limit: Duration,
    pub memory_limit: u64,
}

/// What the hooks of a connection share with the code that runs the statement.
struct Progress {
    deadline: Instant,
    read: ColumnsRead,
}

impl Job for Query {
    const NAME: &str = "query";
    type Output = String;

    fn run(self) -> Result<String> {
        let connection = connect(&self.databases, &self.files, &self.sql);
        let mut connection = connection.map_err(|error| self.explain(error))?;
        let progress = Arc::new(Mutex::new(Progress {
            deadline: Instant::now() + self.time_limit,
            read: ColumnsRead::new(),
        }));
        confine(&mut connection, &progress).map_err(|error| self.explain(error))?;
        let rows = self.execute(&connection, &progress)?;
        Ok(rows + &notes_on_query(&self.sql, self.tables(), &progress.lock().read))
    }
}

impl Query {
    /// Whether the job does more than run SQL, and so may outlast the limit on that.
    pub fn has_other_work(&self) -> bool {
        self.save.is_some() || may_copy(&self.databases, &self.sql)
    }

    fn tables(&self) -> impl Iterator<Item = &Table> {
        self.databases.iter().flat_map(|database| &database.tables)
    }

    fn execute(&self, connection: &Connection, progress: &Mutex<Progress>) -> Result<String> {
        let explain = |error| self.explain(error);
        let mut statement = connection.prepare(&self.sql).map_err(explain)?;
        let names: Vec<String> = statement.column_names().map(Into::into).collect();
        if names.is_empty() || !statement.readonly() {
            return Err(only_select());
        }
        let mut export = self.save.as_ref().map(Save::start).transpose()?;
        let mut preview = Preview::new(if export.is_some() {
            SHOWN_ROWS_IF_SAVED
        } else {
            SHOWN_ROWS
        });
        let mut emit = |row: &[ValueRef]| {
            preview.push(row);
            export.as_mut().map_or(Ok(()), |export| {
                // Writing the file is not the query's time.
                let started = Instant::now();
                export
                    .push(row)
                    .map(|()| progress.lock().deadline += started.elapsed())
            })
        };
        let header: Vec<ValueRef> = names.iter().map(|name| name.as_str().into()).collect();
        emit(&header)?;
        let mut rows = statement.query(()).map_err(explain)?;
        while let Some(row) = rows.next().map_err(explain)? {
            let values: rusqlite::Result<Vec<_>> =
                (0..names.len()).map(|i| row.get_ref(i)).collect();
            emit(&values.map_err(explain)?)?;
        }
        let mut text = preview.finish(self.save.is_some());
        if let Some((export, save)) = export.zip(self.save.as_ref()) {
            let remarks = export.finish(open_output(&save.path)?)?;
            text.extend(remarks.iter().map(|remark| format!("\n[{remark}]")));
        }
        Ok(text)
    }

    fn explain(&self, error: rusqlite::Error) -> DocumentError {
        let code = error.sqlite_error_code();
        let message = match error {
            rusqlite::Error::MultipleStatement => return only_select(),
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            other => other.to_string(),
        };
        let hint = match code {
            Some(ErrorCode::OperationInterrupted) => {
                let seconds = self.time_limit.as_secs_f64();
                return DocumentError::Query(format!(
                    "{}; tables match quickly only on equal columns, so compute any other key \
                     first, in a MATERIALIZED common table expression",
                    DocumentError::TimeLimit { seconds }
                ));
            }
            Some(ErrorCode::OutOfMemory) => {
                let bytes = self.memory_limit;
                return DocumentError::MemoryLimit { bytes };
            }
            Some(ErrorCode::AuthorizationForStatementDenied) => return only_select(),
            _ if message.starts_with("not authorized") => return only_select(),
            _ if message.starts_with("no such table") => self.table_names(),
            _ if message.starts_with("no such column") => self.column_names(),
            _ => String::new(),
        };
        DocumentError::Query(shorten(&(message + &hint), 4000, "…").into_owned())
    }

    fn column_names(&self) -> String {
        let line = |table: &Table| {
            format!(
                "\n{}: {}",
                quoted_if_needed(&table.name),
                table.column_list()
            )
        };
        self.tables().map(line).collect()
    }

    fn table_names(&self) -> String {
        let mut names = Vec::new();
        for file in &self.files {
            match self
                .databases
                .iter()
                .find(|database| database.file.table == file.table)
            {
                Some(loaded) => {
                    names.extend(loaded.tables.iter().map(|t| quoted_if_needed(&t.name)))
                }
                None => names.push(quoted_if_needed(&file.table)),
            }
        }
        match names.is_empty() {
            true => "\nThe workspace has no table.".to_owned(),
            false => format!(
                "\nTables: {}. list_files shows all sheets and columns.",
                names.join(", ")
            ),
        }
    }
}

fn only_select() -> DocumentError {
    DocumentError::Query(
        "only one read-only SELECT over the workspace's tables is allowed; list_files shows the \
         tables and their columns"
            .into(),
    )
}

fn confine(connection: &mut Connection, progress: &Arc<Mutex<Progress>>) -> rusqlite::Result<()> {
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    let clock = Arc::clone(progress);
    connection.progress_handler(10_000, Some(move || Instant::now() > clock.lock().deadline))?;
    let progress = Arc::clone(progress);
    connection.authorizer(Some(move |context: AuthContext| match context.action {
        AuthAction::Select | AuthAction::Recursive => Authorization::Allow,
        AuthAction::Function { function_name } if function_name != "load_extension" => {
            Authorization::Allow
        }
        // The schema table would show none of the attached tables, and mislead.
        AuthAction::Read {
            table_name,
            column_name,
        } if !table_name.starts_with("sqlite_") => {
            progress
                .lock()
                .read
                .insert((table_name.to_owned(), column_name.to_owned()));
            Authorization::Allow
        }
        _ => Authorization::Deny,
    }))
}
