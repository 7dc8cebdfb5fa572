//! Judges a row by the columns above it: it is data, or something that people put among data.

use super::cell_type::{MARKS, is_date, is_value, is_word, number_in};
use super::labels::{Label, starts_remark};
use super::layout::could_be_header;
use super::profile::Profile;
use crate::documents::sheets::{Cell, Row};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Data,
    /// Data that may also be a total.
    Doubtful,
    /// A total or a balance, wherever it stands.
    Summary,
    /// A summary if no data follows it.
    FinalSummary,
    /// A lone text. The flags say where it cannot be an entry of its column.
    Remark {
        among_data: bool,
        at_end: bool,
    },
    /// The header of another table, if data follows it.
    Header {
        above_values: bool,
    },
}

/// The data rows so far.
#[derive(Default)]
pub struct Above {
    pub rows: u64,
    pub profiles: Vec<Profile>,
    /// The count of rows and each column's sum at the latest summary.
    section_start: (u64, Vec<[f64; 2]>),
}

impl Above {
    pub fn start_section(&mut self) {
        self.section_start = (
            self.rows,
            self.profiles.iter().map(|profile| profile.sums).collect(),
        );
    }

    /// `set_off` says that an empty row or a summary stands between the data and this row.
    pub fn role_of(&self, row: &Row, set_off: bool) -> Role {
        let Some(start) = row.cells.iter().position(|cell| !cell.is_empty()) else {
            return Role::Data;
        };
        let label = Label::of(row);
        if self.rows == 0 {
            return match label {
                Some(Label::Balance) => Role::Summary,
                Some(_) => Role::Doubtful,
                None => Role::Data,
            };
        }
        let has_gaps = self.has_gaps(row);
        let first = &row.cells[start];
        let in_typed_column = self.profiles.get(start).is_some_and(Profile::is_typed);
        if row.summing_columns != 0 {
            return Role::Summary;
        }
        let is_lone = self.profiles.len() > 1 && row.filled().nth(1).is_none();
        if label.is_none() && !has_gaps && !set_off && !is_lone {
            return Role::Data;
        }
        let is_misplaced = in_typed_column && is_word(first);
        let words = row.filled().filter(|cell| is_word(cell)).count();
        let values = row.filled().filter(|cell| is_value(cell)).count();
        if set_off && values > 0 && could_be_header(row) {
            return Role::Header { above_values: true };
        }
        if values == 0 {
            return self.role_of_words(row, first, is_misplaced, set_off);
        }
        // Small counts add up by chance, which must not cost "Colgate Total" its row.
        let is_like_data = label == Some(Label::MentionsTotal) && !has_gaps;
        let adds_up = self.adds_up(row, has_gaps, if is_like_data { 10.0 } else { 1.0 });
        let is_dated = row.filled().any(is_date);
        // A code such as A7 under a column of numbers is an entry, and no label.
        let is_label = start > 0 || !first.text().contains(char::is_numeric);
        match label {
            Some(_) if adds_up || is_misplaced => Role::Summary,
            // TOTAL is also a firm that sells fuel.
            Some(Label::Total) if words == 1 && has_gaps && is_dated => Role::FinalSummary,
            Some(Label::Total) if words == 1 && has_gaps => Role::Summary,
            Some(Label::Balance) if has_gaps => Role::Summary,
            Some(Label::Total) if words == 1 && is_word(first) => Role::FinalSummary,
            Some(Label::Balance) => Role::FinalSummary,
            // Such as an invoice's "VAT 19%", under a column of numbers.
            _ if is_misplaced && words == 1 && (set_off || (has_gaps && is_label)) => {
                Role::FinalSummary
            }
            _ if adds_up && self.rows > 3 && has_gaps && words <= 1 && !in_typed_column => {
                Role::FinalSummary
            }
            None if adds_up && self.rows > 1 && words == 0 && start > 0 && !is_dated => {
                Role::FinalSummary
            }
            Some(_) => Role::Doubtful,
            None if adds_up && self.rows > 1 && has_gaps && !in_typed_column => Role::Doubtful,
            None => Role::Data,
        }
    }

    fn role_of_words(&self, row: &Row, first: &Cell, is_misplaced: bool, set_off: bool) -> Role {
        if row.filled().nth(1).is_some() {
            let mut columns = row.cells.iter().zip(&self.profiles);
            let above_values = columns.any(|(cell, profile)| profile.is_typed() && is_word(cell));
            return if set_off && could_be_header(row) {
                Role::Header { above_values }
            } else {
                Role::Data
            };
        }
        if self
            .profiles
            .iter()
            .filter(|profile| !profile.is_empty())
            .count()
            < 2
        {
            return Role::Data;
        }
        let text = first.text();
        let is_prose = text.contains(' ');
        let at_end = starts_remark(&text) || (is_prose && (is_misplaced || set_off));
        match at_end || set_off {
            true => Role::Remark {
                among_data: is_misplaced,
                at_end,
            },
            false => Role::Data,
        }
    }

    /// Whether the row lacks a cell that all rows above have.
    fn has_gaps(&self, row: &Row) -> bool {
        let mut columns = self.profiles.iter().enumerate();
        columns.any(|(index, profile)| {
            profile.filled == self.rows && row.cells.get(index).is_none_or(Cell::is_empty)
        })
    }

    /// Whether a number of at least `least` is the sum of its column, or of the rows since the latest
    /// summary, give or take a rounded cent. One row proves nothing unless the row also `looks_different`.
    pub fn adds_up(&self, row: &Row, looks_different: bool, least: f64) -> bool {
        let (section_rows, section_sums) = &self.section_start;
        let columns = row.cells.iter().zip(&self.profiles).enumerate();
        columns
            .filter(|(_, (_, profile))| profile.holds_numbers())
            .any(|(index, (cell, profile))| {
                let before_section = section_sums.get(index).unwrap_or(&[0.0; 2]);
                let sums = profile.possible_marks().flat_map(|mark| {
                    let sum = profile.sums[mark];
                    [
                        (self.rows, sum),
                        (self.rows - section_rows, sum - before_section[mark]),
                    ]
                });
                let mut numbers = MARKS.iter().filter_map(|mark| number_in(cell, *mark));
                numbers.any(|number| {
                    sums.clone().any(|(rows, sum)| {
                        (rows > 1 || looks_different)
                            && sum.abs() >= least
                            && (number.value - sum).abs() < 0.015
                    })
                })
            })
    }

    /// Whether the row has a number or a date in a column that has held none.
    pub fn changes_types(&self, row: &Row) -> bool {
        let is_text = |index| {
            self.profiles.get(index).is_none_or(|profile: &Profile| {
                profile
                    .example()
                    .is_none_or(|cell| !cell.text().contains(char::is_numeric))
            })
        };
        row.cells
            .iter()
            .enumerate()
            .any(|(index, cell)| is_value(cell) && is_text(index))
    }
}
