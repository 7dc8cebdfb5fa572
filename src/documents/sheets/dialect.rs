//! Finds out how a CSV file separates and quotes its cells.

use std::collections::BTreeMap;
use std::io::Read;

/// On a tie the later wins: a comma is the likeliest to be part of the data.
const DELIMITERS: [u8; 4] = [b',', b'|', b';', b'\t'];
const SAMPLED_ROWS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quoting {
    /// A quotation mark inside a cell is doubled, as RFC 4180 says.
    Doubled,
    /// It follows a backslash, as MySQL and PHP write it.
    Backslash,
    /// Quotation marks are text.
    None,
}

pub fn reader<R: Read>(text: R, delimiter: u8, quoting: Quoting) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .quoting(quoting != Quoting::None)
        .escape((quoting == Quoting::Backslash).then_some(b'\\'))
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(64 << 10)
        .from_reader(text)
}

/// Where a byte stands in its cell.
#[derive(Clone, Copy, PartialEq, Default)]
pub enum Place {
    #[default]
    CellStart,
    Bare,
    Quoted,
    AfterBackslash,
    AfterQuote,
}

impl Place {
    #[inline]
    pub fn after(self, byte: u8, delimiter: u8, quoting: Quoting) -> Self {
        match (self, byte) {
            (Self::Quoted, b'"') => Self::AfterQuote,
            (Self::Quoted, b'\\') if quoting == Quoting::Backslash => Self::AfterBackslash,
            (Self::Quoted | Self::AfterBackslash, _)
            | (Self::CellStart | Self::AfterQuote, b'"') => Self::Quoted,
            _ if byte == delimiter || byte == b'\n' => Self::CellStart,
            (Self::CellStart | Self::AfterQuote, b' ') => self,
            _ => Self::Bare,
        }
    }
}

/// Follows the quotation marks of a whole file, to see whether they fit one way of quoting.
pub struct QuoteCheck {
    delimiter: u8,
    quoting: Quoting,
    place: Place,
    lines: u64,
    opened_at: u64,
    holds_tab: bool,
    previous: u8,
    /// Whether a quotation mark in a quoted cell follows a backslash.
    pub has_escaped_quote: bool,
    /// Whether a space stands before an opening quotation mark.
    pub is_padded: bool,
    /// The line of the first quoted cell that does not end where a cell should.
    misfit: Option<u64>,
}

impl QuoteCheck {
    pub fn new(delimiter: u8, quoting: Quoting) -> Self {
        Self {
            delimiter,
            quoting,
            place: Place::CellStart,
            lines: 0,
            opened_at: 0,
            holds_tab: false,
            previous: 0,
            has_escaped_quote: false,
            is_padded: false,
            misfit: None,
        }
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        if matches!(self.place, Place::CellStart | Place::Bare)
            && memchr::memchr(b'"', bytes).is_none()
        {
            let whole_lines = memchr::memrchr(b'\n', bytes).unwrap_or(0);
            self.lines += memchr::memchr_iter(b'\n', &bytes[..whole_lines]).count() as u64;
            bytes = &bytes[whole_lines..];
        }
        for byte in bytes {
            let next = self.place.after(*byte, self.delimiter, self.quoting);
            match (self.place, next) {
                (Place::CellStart, Place::Quoted) => {
                    (self.opened_at, self.holds_tab) = (self.lines + 1, false);
                    self.is_padded |= self.previous == b' ';
                }
                (Place::Quoted, Place::Quoted) => self.holds_tab |= *byte == b'\t',
                (Place::Quoted, Place::AfterQuote) => {
                    self.has_escaped_quote |= self.previous == b'\\'
                }
                (Place::AfterQuote, Place::Bare) => _ = self.misfit.get_or_insert(self.opened_at),
                // Tabs and lines inside one cell are rows that a lone quotation mark swallowed.
                (Place::AfterQuote, Place::CellStart)
                    if self.delimiter == b'\t'
                        && self.holds_tab
                        && self.lines >= self.opened_at =>
                {
                    self.misfit.get_or_insert(self.opened_at);
                }
                _ => {}
            }
            self.lines += u64::from(*byte == b'\n');
            (self.place, self.previous) = (next, *byte);
        }
    }

    /// The line of a quotation mark that is never closed.
    pub fn unclosed(&self) -> Option<u64> {
        matches!(self.place, Place::Quoted | Place::AfterBackslash).then_some(self.opened_at)
    }

    pub fn misfit(&self) -> Option<u64> {
        self.misfit.or(self.unclosed())
    }
}

/// The delimiter that splits the most rows into the same number of cells.
pub fn find_delimiter(sample: &str) -> u8 {
    let mut lines = sample
        .lines()
        .take(SAMPLED_ROWS)
        .filter(|line| !line.is_empty());
    let is_amount = |line: &str| {
        line.matches(',').count() <= 1
            && line
                .chars()
                .all(|c| c.is_ascii_digit() || c.is_whitespace() || ",.-+'€%".contains(c))
    };
    if lines
        .next()
        .is_some_and(|header| !header.contains([',', ';', '\t', '|']))
        && lines.clone().any(|line| line.contains(','))
        && lines.all(is_amount)
    {
        // One column of numbers with decimal commas.
        return b';';
    }
    let score = |delimiter: &u8| {
        let agreeing = agreeing_rows(sample, *delimiter);
        // With the right delimiter, each quoted cell ends where a cell should.
        let mut check = QuoteCheck::new(*delimiter, Quoting::Doubled);
        check.feed(sample.as_bytes());
        if check.misfit.is_some() && *delimiter != b'\t' {
            agreeing
        } else {
            agreeing * 2
        }
    };
    let best = DELIMITERS.iter().max_by_key(|delimiter| score(delimiter));
    best.filter(|best| score(best) > 0).copied().unwrap_or(b',')
}

fn agreeing_rows(sample: &str, delimiter: u8) -> usize {
    let quoting = if delimiter == b'\t' {
        Quoting::None
    } else {
        Quoting::Doubled
    };
    let mut rows_by_width = BTreeMap::<usize, usize>::new();
    for record in reader(sample.as_bytes(), delimiter, quoting)
        .records()
        .take(SAMPLED_ROWS)
        .flatten()
    {
        *rows_by_width.entry(record.len()).or_default() += 1;
    }
    let rows: usize = rows_by_width.values().sum();
    let agreeing = rows_by_width.split_off(&2).into_values().max().unwrap_or(0);
    // A sign that splits only a stray row or two is part of the text.
    if agreeing * 4 > rows { agreeing } else { 0 }
}
