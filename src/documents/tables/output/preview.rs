//! What the model is shown of a result.

use rusqlite::types::ValueRef;

use super::csv::write_line;
use super::export::text_of;
use crate::documents::tables::notes::MAX_NOTE_BYTES;
use crate::documents::tables::schema::count_rows;
use crate::documents::text::MAX_RESULT_BYTES;
use crate::domain::shorten;

/// The header and the first rows as CSV, and how many rows there were.
pub struct Preview {
    text: String,
    max_rows: u64,
    lines: u64,
    shown_lines: u64,
}

impl Preview {
    pub fn new(max_rows: u64) -> Self {
        Self {
            text: String::new(),
            max_rows,
            lines: 0,
            shown_lines: 0,
        }
    }

    pub fn push(&mut self, row: &[ValueRef]) {
        /// Leaves room for notes.
        const MAX_BYTES: usize = MAX_RESULT_BYTES - MAX_NOTE_BYTES - 1024;
        if self.shown_lines == self.lines && self.lines <= self.max_rows {
            let mut line = String::new();
            let cells = row
                .iter()
                .map(|value| shorten(&text_of(value), 2000, "…").into_owned());
            write_line(&mut line, cells);
            if self.text.len() + line.len() <= MAX_BYTES {
                self.text.push_str(&line);
                self.shown_lines += 1;
            }
        }
        self.lines += 1;
    }

    pub fn finish(self, saved: bool) -> String {
        let (rows, shown) = (self.lines - 1, self.shown_lines.saturating_sub(1));
        let rest = match saved {
            _ if shown == rows => String::new(),
            true => format!(", all saved; the first {shown} are shown"),
            false => format!("; the first {shown} are shown. Aggregate, filter, or use save_as"),
        };
        format!("{}[{}{rest}]", self.text, count_rows(rows))
    }
}
