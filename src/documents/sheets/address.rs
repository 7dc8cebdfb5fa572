//! Places in a sheet, as spreadsheets write them.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

pub const MAX_COLUMNS: usize = 16_384;

/// A row, counted from 1, and a column, counted from 0.
pub type Position = (u64, usize);

/// A rectangle of cells. An open side reaches to the end of the sheet.
#[derive(Debug, Clone, Copy, PartialEq, Hash, Serialize, Deserialize)]
pub struct Area {
    pub first: Position,
    pub last: Position,
}

impl Area {
    pub const ALL: Self = Self {
        first: (1, 0),
        last: (u64::MAX, MAX_COLUMNS - 1),
    };

    pub fn cell(position: Position) -> Self {
        Self {
            first: position,
            last: position,
        }
    }

    /// Takes `B7`, `B7:D20`, `B7:D`, `B:D` and `7:20`.
    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(':').unwrap_or((text, text));
        let (first, last) = (
            corner(first, Self::ALL.first)?,
            corner(last, Self::ALL.last)?,
        );
        (first.0 <= last.0 && first.1 <= last.1).then_some(Self { first, last })
    }

    pub fn columns(&self) -> RangeInclusive<usize> {
        self.first.1..=self.last.1
    }
}

impl fmt::Display for Area {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", column_name(self.first.1), self.first.0)?;
        if self.last != self.first {
            write!(formatter, ":{}{}", column_name(self.last.1), self.last.0)?;
        }
        Ok(())
    }
}

fn corner(text: &str, default: Position) -> Option<Position> {
    let text = text.trim().replace('$', "").to_ascii_uppercase();
    let digits = text.trim_start_matches(|c: char| c.is_ascii_uppercase());
    let column = match &text.as_bytes()[..text.len() - digits.len()] {
        [] if !digits.is_empty() => default.1,
        letters if (1..=3).contains(&letters.len()) => {
            letters
                .iter()
                .fold(0, |sum, letter| sum * 26 + usize::from(letter - b'A') + 1)
                - 1
        }
        _ => return None,
    };
    let row = if digits.is_empty() {
        default.0
    } else {
        digits.parse::<u32>().ok()?.into()
    };
    (row > 0 && column < MAX_COLUMNS).then_some((row, column))
}

pub fn column_name(column: usize) -> String {
    rust_xlsxwriter::column_number_to_name(column.min(MAX_COLUMNS) as u16)
}

/// Such as "3, 7-9 and more". The ranges are in ascending order.
pub fn list_numbers(ranges: &[RangeInclusive<u64>], name: impl Fn(u64) -> String) -> String {
    const LISTED: usize = 8;
    let listed = ranges
        .iter()
        .take(LISTED)
        .map(|range| match range.start() == range.end() {
            true => name(*range.start()),
            false => format!("{}-{}", name(*range.start()), name(*range.end())),
        });
    let more = if ranges.len() > LISTED {
        " and more"
    } else {
        ""
    };
    listed.collect::<Vec<_>>().join(", ") + more
}
