//! RTF has no element for a table, only marks that end cells and rows.

use crate::documents::text::markup::{CellSpan, Markdown};

#[derive(Default)]
pub struct Table {
    /// Whether the current paragraph belongs to a table.
    pub holds_paragraph: bool,
    /// The right edge of each cell of this row, and of the table's fullest row so far.
    pub edges: Vec<i32>,
    column_edges: Vec<i32>,
    is_open: bool,
    in_cell: bool,
    closed_cells: usize,
}

impl Table {
    /// Opens a cell for the next text, or ends the table if the text is outside it.
    pub fn before_text(&mut self, output: &mut Markdown) {
        if self.holds_paragraph {
            self.open_cell(output);
        } else if self.is_open && !self.in_cell {
            self.close_row(output);
            output.close_table();
            self.is_open = false;
            self.column_edges.clear();
        }
    }

    fn open_cell(&mut self, output: &mut Markdown) {
        if !std::mem::replace(&mut self.is_open, true) {
            output.open_table();
        }
        if !std::mem::replace(&mut self.in_cell, true) {
            output.open_cell();
        }
    }

    /// A merged cell is only wider than the others.
    pub fn close_cell(&mut self, output: &mut Markdown) {
        /// Edges of one column differ by this many twips from row to row.
        const SLACK: i32 = 30;
        self.open_cell(output);
        let columns_up_to = |cells: usize| {
            let edge = self.edges.get(cells.checked_sub(1)?)?.saturating_add(SLACK);
            Some(self.column_edges.partition_point(|column| *column <= edge))
        };
        let before = columns_up_to(self.closed_cells).unwrap_or(0);
        let after = columns_up_to(self.closed_cells + 1).unwrap_or(0);
        output.close_cell(CellSpan::columns(after.saturating_sub(before)));
        self.in_cell = false;
        self.closed_cells += 1;
    }

    pub fn close_row(&mut self, output: &mut Markdown) {
        if self.in_cell {
            self.close_cell(output);
        }
        if self.edges.len() > self.column_edges.len() {
            self.column_edges.clone_from(&self.edges);
        }
        output.close_row(false);
        self.closed_cells = 0;
    }
}
