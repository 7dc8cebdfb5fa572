//! The ways to read a cell: as text, as a number or as a date.

use rusqlite::types::Null;

use super::date::{Moment, Order};
use super::insert::Inserter;
use super::number::{Mark, Number};
use super::schema::Kind;
use crate::documents::grid::Cell;

pub const MARKS: [Mark; 2] = [Mark::Point, Mark::Comma];
pub const ORDERS: [Order; 2] = [Order::DayFirst, Order::MonthFirst];

/// How the cells of a column are read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Text,
    Number { mark: Mark, whole: bool },
    Date { order: Order, with_time: bool },
}

/// A cell in the form that programs write, which most cells of a large file have. Looking at it
/// has already read it.
#[derive(Debug, Clone, Copy)]
pub enum Plain {
    Number(f64),
    IsoDate,
}

impl Reading {
    pub fn kind(self) -> Kind {
        match self {
            Self::Text => Kind::Text,
            Self::Number { whole: true, .. } => Kind::Integer,
            Self::Number { .. } => Kind::Real,
            Self::Date {
                with_time: true, ..
            } => Kind::DateTime,
            Self::Date { .. } => Kind::Date,
        }
    }

    /// What cannot be read this way becomes NULL. Once the reading is final, that is only what
    /// stands for a missing value.
    pub fn write(
        self,
        cell: &Cell,
        plain: Option<Plain>,
        inserter: &mut Inserter,
    ) -> rusqlite::Result<()> {
        match (self, plain) {
            _ if cell.is_empty() => inserter.push(Null),
            (Self::Text, _) => inserter.push(&*cell.text()),
            (Self::Date { with_time, .. }, Some(Plain::IsoDate)) if !with_time => {
                inserter.push(&*cell.text())
            }
            (Self::Number { mark, whole }, _) => {
                let value = match plain {
                    Some(Plain::Number(value)) => Some(value),
                    _ => number_in(cell, mark).map(|number| number.value),
                };
                match value {
                    Some(value) if whole => inserter.push(value as i64),
                    value => inserter.push(value),
                }
            }
            (Self::Date { order, with_time }, _) => {
                inserter.push(moment_in(cell, order).map(|moment| moment.iso(with_time)))
            }
        }
    }
}

pub fn number_in(cell: &Cell, mark: Mark) -> Option<Number> {
    match cell {
        Cell::Number(value) => Some(Number::stored(*value)),
        Cell::Text(text) => Number::parse(text, mark),
    }
}

pub fn moment_in<'a>(cell: &'a Cell, order: Order) -> Option<Moment<'a>> {
    match cell {
        Cell::Number(_) => None,
        Cell::Text(text) => Moment::parse(text, order),
    }
}

pub fn is_number(cell: &Cell) -> bool {
    MARKS.iter().any(|mark| number_in(cell, *mark).is_some())
}

pub fn is_date(cell: &Cell) -> bool {
    ORDERS.iter().any(|order| moment_in(cell, *order).is_some())
}

pub fn is_value(cell: &Cell) -> bool {
    is_number(cell) || is_date(cell)
}

pub fn stands_for_missing(cell: &Cell) -> bool {
    const WORDS: [&str; 11] = [
        "n/a", "na", "n.a.", "null", "nan", "none", "\\n", "-", "--", "–", "—",
    ];
    const ERRORS: [&str; 7] = [
        "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!",
    ];
    matches!(cell, Cell::Text(text) if !text.starts_with(|c: char| c.is_ascii_digit())
        && WORDS.iter().chain(&ERRORS).any(|word| word.eq_ignore_ascii_case(text)))
}
