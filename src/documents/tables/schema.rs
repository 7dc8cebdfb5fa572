//! What a loaded table is like, and how the model is told.

use serde::{Deserialize, Serialize};

use super::names::{quoted, quoted_if_needed};
use crate::domain::shorten;

/// Creates the table of statistics, or has SQLite read it again.
pub const LOAD_STATISTICS: &str = "ANALYZE main.sqlite_schema";

const MAX_LISTED_COLUMNS: usize = 200;
const MAX_DESCRIPTION_CHARS: usize = 20_000;
const MAX_NOTES: usize = 30;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub sheet: Option<String>,
    /// The number in its sheet of the first row, which may be a title.
    pub first_row: u64,
    pub rows: u64,
    pub columns: Vec<Column>,
    /// Which rows were left out or look wrong.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
    /// How its cells were read, where that is not obvious.
    pub note: Option<String>,
    /// A cell of a text column, in quotes.
    pub example: Option<String>,
}

impl Column {
    pub fn sentence(&self) -> Option<String> {
        Some(format!(
            "Column {} {}.",
            quoted_if_needed(&self.name),
            self.note.as_ref()?
        ))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Integer,
    Real,
    Text,
    Date,
    DateTime,
}

impl Kind {
    fn label(self) -> &'static str {
        match self {
            Self::Integer => "INTEGER",
            Self::Real => "REAL",
            Self::Text => "TEXT",
            Self::Date => "DATE",
            Self::DateTime => "DATETIME",
        }
    }
}

impl Table {
    pub fn create_statement(&self) -> String {
        let declare = |column: &Column| {
            let kind = match column.kind {
                // As DATE, SQLite would turn the '2024' of `day >= '2024'` into a number.
                Kind::Date | Kind::DateTime => Kind::Text,
                other => other,
            };
            format!("{} {}", quoted(&column.name), kind.label())
        };
        let columns: Vec<String> = self.columns.iter().map(declare).collect();
        format!(
            "CREATE TABLE {} ({})",
            quoted(&self.name),
            columns.join(", ")
        )
    }

    /// SQLite indexes a table for a correlated subquery only if it believes that the table has
    /// under about 4,000 rows, and otherwise scans it for each outer row. So it is told a size
    /// below that, which still says which of two tables is the larger.
    pub fn statistics_statement(&self) -> String {
        let claimed_rows = 50 * (self.rows + 2).ilog2();
        let name = self.name.replace('\'', "''");
        format!("INSERT INTO main.sqlite_stat1 VALUES ('{name}', NULL, '{claimed_rows}')")
    }

    pub fn column_list(&self) -> String {
        let listed = self.columns.iter().take(MAX_LISTED_COLUMNS);
        let mut columns: Vec<String> = listed
            .map(|column| format!("{} {}", quoted_if_needed(&column.name), column.kind.label()))
            .collect();
        if self.columns.len() > MAX_LISTED_COLUMNS {
            columns.push(format!(
                "and {} more",
                self.columns.len() - MAX_LISTED_COLUMNS
            ));
        }
        columns.join(", ")
    }
}

pub fn describe(file_name: &str, tables: &[Table]) -> String {
    if tables.is_empty() {
        return format!("{file_name}: no table, since all its cells are empty");
    }
    let mut lines = Vec::new();
    for table in tables {
        let sheet = table.sheet.as_ref().map(|sheet| format!(", sheet {sheet}"));
        lines.push(format!(
            "Table {} ({file_name}{}; {}): {}",
            quoted_if_needed(&table.name),
            sheet.unwrap_or_default(),
            count_rows(table.rows),
            table.column_list()
        ));
        let on_columns = table
            .columns
            .iter()
            .filter_map(Column::sentence)
            .take(MAX_NOTES);
        let notes = table
            .notes
            .iter()
            .take(MAX_NOTES)
            .cloned()
            .chain(on_columns);
        lines.extend(notes.map(|note| format!("  {note}")));
    }
    shorten(&lines.join("\n"), MAX_DESCRIPTION_CHARS, "…").into_owned()
}

pub fn count_rows(rows: u64) -> String {
    format!("{rows} {}", if rows == 1 { "row" } else { "rows" })
}
