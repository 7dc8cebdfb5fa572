//! Narrows down which of two conventions, such as decimal points or commas, a column follows.

use super::cell_type::example;
use crate::documents::sheets::Cell;

/// Which of two conventions a column's cells still allow.
#[derive(Debug, Clone)]
pub struct Candidates {
    allowed: [bool; 2],
    /// A cell whose value depends on the convention.
    doubtful: Option<String>,
}

impl Default for Candidates {
    fn default() -> Self {
        Self {
            allowed: [true; 2],
            doubtful: None,
        }
    }
}

impl Candidates {
    pub fn is_open(&self) -> bool {
        self.allowed != [false; 2]
    }

    /// Reads the cell in each convention that is left, and drops those that fail. `can_differ` says
    /// whether the two could differ on this cell at all.
    pub fn narrow<T: PartialEq + Copy>(
        &mut self,
        cell: &Cell,
        can_differ: impl Fn(&str) -> bool,
        read: impl Fn(usize) -> Option<T>,
    ) -> [Option<T>; 2] {
        let first = self.allowed[0].then(|| read(0)).flatten();
        let may_differ = || matches!(cell, Cell::Text(text) if can_differ(text));
        let second = match self.allowed {
            [_, false] => None,
            [true, true] if !may_differ() => first,
            _ => {
                let second = read(1);
                if first.is_some() && second.is_some() && first != second {
                    self.doubtful.get_or_insert_with(|| example(cell));
                }
                second
            }
        };
        self.allowed = [first.is_some(), second.is_some()];
        [first, second]
    }

    /// The convention, if the cells rule the other one out.
    pub fn proven(&self) -> Option<usize> {
        match self.allowed {
            [true, false] => Some(0),
            [false, true] => Some(1),
            _ => None,
        }
    }

    pub fn doubt(&self) -> Option<&str> {
        self.doubtful
            .as_deref()
            .filter(|_| self.allowed == [true; 2])
    }

    pub fn settle(&self, of_table: Option<usize>) -> Option<usize> {
        match self.doubt() {
            Some(_) => of_table,
            None => self.allowed.iter().position(|allowed| *allowed),
        }
    }
}
