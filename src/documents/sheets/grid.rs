//! Rows of cells, as a file holds them before any of them is understood.

use std::borrow::Cow;
use std::ops::ControlFlow;

use super::unit::Unit;
use crate::documents::error::Result;

/// From here on, [`number_text`] would change the last digits of an id.
pub(super) const LEAST_ROUNDED: f64 = 1e15;

#[derive(Debug, Clone, PartialEq)]
pub enum Cell<'a> {
    /// Without padding. Dates of a sheet arrive as ISO text.
    Text(Cow<'a, str>),
    /// A number that the file stores as one, and the unit that its format shows.
    Number(f64, Option<Unit>),
}

impl<'a> Cell<'a> {
    pub const EMPTY: Cell<'static> = Cell::Text(Cow::Borrowed(""));

    #[inline]
    pub fn trimmed(text: &'a str) -> Self {
        let visible = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        let bare = visible(text.as_bytes().first()) && visible(text.as_bytes().last());
        let padding =
            |c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{feff}' | '\u{200b}');
        match bare {
            true => Self::Text(text.into()),
            false => Self::Text(text.trim_matches(padding).into()),
        }
    }

    /// Exports write `="007"` to keep Excel from dropping the zeros.
    #[inline]
    pub fn exported(text: &'a str) -> Self {
        let protected = text
            .strip_prefix("=\"")
            .and_then(|rest| rest.strip_suffix('"'));
        Self::trimmed(protected.unwrap_or(text))
    }

    /// A stored number. A whole one whose 16th digit would be rounded away is an id, and becomes text.
    pub fn number(number: f64) -> Self {
        const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        let is_long = (LEAST_ROUNDED..=LARGEST_EXACT).contains(&number.abs());
        match is_long && number.fract() == 0.0 && number % 10.0 != 0.0 {
            true => Self::Text(format!("{number:.0}").into()),
            false => Self::Number(number, None),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }

    #[inline]
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Number(number, None) => number_text(*number).into(),
            Self::Number(number, Some(Unit::PERCENT)) => (number_text(number * 100.0) + "%").into(),
            Self::Number(number, Some(unit)) => format!("{} {unit}", number_text(*number)).into(),
        }
    }

    pub fn to_owned(&self) -> Cell<'static> {
        match self {
            Self::Text(text) => Cell::Text(text.to_string().into()),
            Self::Number(number, unit) => Cell::Number(*number, *unit),
        }
    }
}

/// Rounded to 15 digits, as spreadsheets show numbers, so that 0.1 + 0.2 is 0.3.
pub fn number_text(number: f64) -> String {
    let rounded: f64 = format!("{number:.14e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-9..1e21).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}

#[derive(Debug, Clone, Default)]
pub struct Row<'a> {
    /// As a spreadsheet numbers it, from 1. In a CSV file it is the line.
    pub number: u64,
    /// The line breaks inside the cells of a CSV row.
    pub extra_lines: u32,
    /// From column A.
    pub cells: Vec<Cell<'a>>,
    pub hidden: bool,
    /// Whether a cell has the value of a merged cell above it.
    pub continues_merge: bool,
    /// The [`column_bit`] of each cell whose formula adds up the cells above it.
    pub summing_columns: u64,
}

/// The columns from the 64th on share a bit.
pub fn column_bit(column: usize) -> u64 {
    1 << column.min(63)
}

pub type OwnedRow = Row<'static>;

impl<'a> Row<'a> {
    pub fn new(number: u64, cells: Vec<Cell<'a>>) -> Self {
        Self {
            number,
            cells,
            ..Self::default()
        }
    }

    pub fn set(&mut self, column: usize, cell: Cell<'a>) {
        self.cells
            .resize(self.cells.len().max(column + 1), Cell::EMPTY);
        self.cells[column] = cell;
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(Cell::is_empty)
    }

    pub fn filled(&self) -> impl Iterator<Item = &Cell<'a>> + Clone {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    pub fn to_owned(&self) -> OwnedRow {
        Row {
            cells: self.cells.iter().map(Cell::to_owned).collect(),
            ..*self
        }
    }

    /// Shows the row to the visitor unless it is empty. Returns whether to go on.
    #[inline]
    pub fn offer(&self, visit: Visit) -> Result<bool> {
        Ok(self.pass_on(visit)?.is_continue())
    }

    /// As [`Self::offer`], for a grid that wraps another.
    #[inline]
    pub fn pass_on(&self, visit: Visit) -> Result<ControlFlow<()>> {
        match self.is_empty() {
            true => Ok(ControlFlow::Continue(())),
            false => visit(self),
        }
    }
}

pub type Visit<'v> = &'v mut dyn FnMut(&Row) -> Result<ControlFlow<()>>;

pub trait Grid {
    /// Visits each row from the first. Empty ones are left out, except for records.
    fn scan(&mut self, visit: Visit) -> Result<()>;
}

impl Grid for Vec<OwnedRow> {
    fn scan(&mut self, visit: Visit) -> Result<()> {
        for row in self {
            if visit(row)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SheetKind {
    /// Laid out by a person or a report, so it may have titles, totals and several tables.
    Free,
    /// The same, in a file whose commas separate cells and so are no decimal marks.
    CommaSeparated,
    /// The first row is the header, and all others are data.
    Records,
}

pub struct Sheet<'a> {
    /// `None` in a format that has no sheets.
    pub name: Option<&'a str>,
    pub kind: SheetKind,
    pub grid: &'a mut dyn Grid,
    /// What was assumed, and what the sheet holds beside its cells.
    pub notes: Vec<String>,
    /// Formulas and links, which only a reader of the whole sheet needs.
    pub appendix: Vec<String>,
}

pub type EachSheet<'e> = &'e mut dyn FnMut(Sheet) -> Result<()>;
