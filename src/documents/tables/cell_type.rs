//! The ways to read a cell: as text, as a number or as a date.

use rusqlite::types::Null;

use super::date::{Moment, Order};
use super::insert::Inserter;
use super::number::{Mark, Number};
use super::schema::Kind;
use crate::documents::sheets::Cell;
use crate::domain::shorten;

pub const MARKS: [Mark; 2] = [Mark::Point, Mark::Comma];
pub const ORDERS: [Order; 2] = [Order::DayFirst, Order::MonthFirst];

/// How the cells of a column are read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CellType {
    Text,
    Number {
        mark: Mark,
        whole: bool,
    },
    Date {
        order: Order,
        with_time: bool,
    },
    /// Days since 1900, as spreadsheets count them.
    SerialDate {
        mark: Mark,
        with_time: bool,
    },
    /// The unit of each number, for a column whose formats show several.
    Unit,
}

/// A cell in the form that programs write, which most cells of a large file have. Profiling it
/// has already parsed it.
#[derive(Debug, Clone, Copy)]
pub enum Parsed {
    Number(f64),
    IsoDate,
}

impl CellType {
    pub fn kind(self) -> Kind {
        match self {
            Self::Text | Self::Unit => Kind::Text,
            Self::Number { whole: true, .. } => Kind::Integer,
            Self::Number { .. } => Kind::Real,
            Self::Date { with_time, .. } | Self::SerialDate { with_time, .. } if with_time => {
                Kind::DateTime
            }
            Self::Date { .. } | Self::SerialDate { .. } => Kind::Date,
        }
    }

    /// What cannot be read this way becomes NULL. Once the type is final, that is only what
    /// stands for a missing value.
    #[inline]
    pub fn write(
        self,
        cell: &Cell,
        parsed: Option<Parsed>,
        inserter: &mut Inserter,
    ) -> rusqlite::Result<()> {
        let number = |mark| match parsed {
            Some(Parsed::Number(value)) => Some(value),
            _ => number_in(cell, mark).map(|number| number.value),
        };
        match (self, parsed) {
            _ if cell.is_empty() => inserter.push(Null),
            (Self::Text, _) => inserter.push(&*cell.text()),
            (Self::Date { with_time, .. }, Some(Parsed::IsoDate)) if !with_time => {
                inserter.push(&*cell.text())
            }
            (Self::Number { mark, whole: true }, _) => {
                inserter.push(number(mark).map(|value| value as i64))
            }
            (Self::Number { mark, .. }, _) => inserter.push(number(mark)),
            (Self::Date { order, with_time }, _) => {
                inserter.push(moment_in(cell, order).map(|moment| moment.iso(with_time)))
            }
            (Self::SerialDate { mark, with_time }, _) => inserter.push(
                number(mark)
                    .and_then(Moment::from_serial)
                    .map(|moment| moment.iso(with_time)),
            ),
            (Self::Unit, _) => match cell {
                Cell::Number(_, Some(unit)) => inserter.push(unit.name()),
                _ => inserter.push(Null),
            },
        }
    }
}

pub fn number_in(cell: &Cell, mark: Mark) -> Option<Number> {
    match cell {
        Cell::Number(value, unit) => Some(Number::stored(*value, *unit)),
        Cell::Text(text) => Number::parse(text, mark),
    }
}

pub fn moment_in<'a>(cell: &'a Cell, order: Order) -> Option<Moment<'a>> {
    match cell {
        Cell::Number(..) => None,
        Cell::Text(text) => Moment::parse(text, order),
    }
}

pub fn example(cell: &Cell) -> String {
    format!("{:?}", shorten(&cell.text(), 40, "…"))
}

/// Whether the cell holds text that is no number, no date and no sign for a missing value.
pub fn is_word(cell: &Cell) -> bool {
    !cell.is_empty() && !stands_for_missing(cell) && !is_value(cell)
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
