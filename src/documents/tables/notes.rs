//! What a query's result says about the tables that it read.

use std::collections::HashSet;

use super::arithmetic::Statement;
use super::names::quoted_if_needed;
use super::schema::{Column, Kind, Table};
use crate::domain::shorten;

pub const MAX_NOTE_BYTES: usize = 6000;

/// The names of the tables and columns that a statement reads.
pub type ColumnsRead = HashSet<(String, String)>;

/// The model may not have listed the files, so each query repeats all doubts about its tables.
pub fn notes_on_query<'a>(
    sql: &str,
    tables: impl Iterator<Item = &'a Table>,
    read: &ColumnsRead,
) -> String {
    let statement = Statement::new(sql);
    let used: Vec<&Table> = tables
        .filter(|table| read.iter().any(|(name, _)| *name == table.name))
        .collect();
    let mut text = String::new();
    for table in &used {
        let is_read = |column: &&Column| read.contains(&(table.name.clone(), column.name.clone()));
        let (read, unread): (Vec<&Column>, Vec<&Column>) = table.columns.iter().partition(is_read);
        let mut notes: Vec<String> = read
            .iter()
            .filter_map(|column| warning(column, &statement))
            .collect();
        notes.extend(read.iter().filter_map(|column| column.sentence()));
        notes.extend(table.notes.iter().cloned());
        notes.extend(unread.iter().filter_map(|column| column.sentence()));
        let limit = text.len() + MAX_NOTE_BYTES / used.len();
        for (index, note) in notes.iter().enumerate() {
            let line = format!("\n[{}: {}]", table.name, shorten(note, 900, "…"));
            if index > 0 && text.len() + line.len() > limit {
                text += &format!(
                    "\n[{}: {} more notes; list_files and read_file show them.]",
                    table.name,
                    notes.len() - index
                );
                break;
            }
            text += &line;
        }
    }
    text
}

fn warning(column: &Column, statement: &Statement) -> Option<String> {
    let name = quoted_if_needed(&column.name);
    match (column.kind, &column.example) {
        (Kind::Date | Kind::DateTime, _) if statement.computes_with(&column.name) => Some(format!(
            "Warning: {name} holds dates as ISO text, so arithmetic sees only the year. Use julianday({name}), and compare with quoted dates."
        )),
        (Kind::Text, Some(cell))
            if statement.computes_with(&column.name)
                || (cell.contains(char::is_numeric) && statement.computes_by_position()) =>
        {
            Some(format!(
                "Warning: {name} is text, such as {cell}. As a number, text counts as the digits that it starts with, or as 0, so the result is wrong unless each cell was cleaned first."
            ))
        }
        _ => None,
    }
}
