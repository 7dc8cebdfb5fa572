//! Finds the table in a grid: the titles above it, and its header.

use super::cell_type::{is_date, is_number, is_value, is_word, stands_for_missing};
use crate::documents::error::{DocumentError, Result};
use crate::documents::sheets::{Cell, OwnedRow, Row};
use crate::domain::shorten;

const SAMPLED_ROWS: usize = 100;
/// A block of names and values that is no longer than this may be the head of a statement.
const MAX_PREAMBLE_ROWS: usize = 12;

type Cells = Vec<Cell<'static>>;

#[derive(Default)]
pub struct Layout {
    pub titles: Vec<OwnedRow>,
    pub header: Option<Cells>,
    /// Units, or the parts of a heading that spans several columns.
    pub subheader: Option<OwnedRow>,
    /// The number of the first row below all these.
    pub first_data_row: u64,
}

impl Layout {
    /// `rows` are the first of the grid, at least one.
    pub fn find(rows: &[OwnedRow]) -> Self {
        let rows = first_table(&rows[..rows.len().min(SAMPLED_ROWS)]);
        let cells = without_merged_headings(rows);
        let (mut start, has_header) = find_start(&cells);
        if let [.., above, found] = &cells[..=start]
            && has_header
            && (is_words(above) || is_words_or_years(above))
            && filled(above) > 1
            && found[0].is_empty()
            && is_subheader(found, &cells[start + 1..])
        {
            start -= 1;
        }
        let mut layout = Self {
            titles: rows[..start].to_vec(),
            first_data_row: rows[start].number,
            ..Self::default()
        };
        if has_header {
            let (mut header, mut last) = (cells[start].clone(), &rows[start]);
            if let [parts, below @ ..] = &cells[start + 1..]
                && is_subheader(parts, below)
            {
                name_parts(&mut header, parts);
                last = &rows[start + 1];
                layout.subheader = Some(last.clone());
            }
            (layout.header, layout.first_data_row) =
                (Some(header), last.number + u64::from(last.extra_lines) + 1);
        }
        layout
    }

    /// Row 0 stands for no header.
    pub fn with_header_row(rows: &[OwnedRow], number: u64, first_row: u64) -> Result<Self> {
        let header = rows.iter().find(|row| row.number == number);
        if header.is_none() && number > 0 {
            return Err(DocumentError::Query(format!(
                "row {number} is empty or outside the range, so it cannot be the header; give header_row"
            )));
        }
        Ok(Self {
            header: header.map(|row| row.cells.clone()),
            first_data_row: first_row.max(number + 1),
            ..Self::default()
        })
    }

    pub fn repeats_header(&self, row: &Row) -> bool {
        self.header
            .as_ref()
            .is_some_and(|header| header.len() > 1 && *header == row.cells)
    }

    pub fn heading(&self, index: usize) -> Option<String> {
        let text = self.header.as_ref()?.get(index)?.text();
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        (!words.is_empty()).then(|| shorten(&words.join(" "), 200, "").into_owned())
    }
}

pub fn could_be_header(row: &Row) -> bool {
    is_words_or_years(&row.cells)
}

/// Whether the row has several cells, and all are words or consecutive years.
fn is_words_or_years(row: &[Cell]) -> bool {
    let years: Option<Vec<i32>> = row
        .iter()
        .filter(|cell| !cell.is_empty() && !is_word(cell))
        .map(|cell| {
            cell.text()
                .parse()
                .ok()
                .filter(|year| (1900..=2100).contains(year))
        })
        .collect();
    filled(row) > 1
        && years.is_some_and(|years| {
            years.len() != 1 && years.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1)
        })
}

/// Cuts off a second table, or a wider one would turn the first into titles.
fn first_table(rows: &[OwnedRow]) -> &[OwnedRow] {
    let is_data = |row: &OwnedRow| !is_words(&row.cells) && !could_be_header(row);
    let is_start = |rows: &[OwnedRow]| could_be_header(&rows[0]) && rows[1..].iter().all(is_data);
    let Some(start) = rows.windows(3).position(is_start) else {
        return rows;
    };
    let end = start
        + 1
        + rows[start + 1..]
            .iter()
            .take_while(|row| is_data(row))
            .count();
    let Some(next) = rows[end..].iter().take(8).find(|row| could_be_header(row)) else {
        return rows;
    };
    let width = filled(&rows[start].cells);
    let is_preamble = rows[start].filled().any(|cell| cell.text().ends_with(':'))
        || (width < 3 && end - start <= MAX_PREAMBLE_ROWS && filled(&next.cells) > width);
    let is_set_off = rows[end].number > rows[end - 1].number + 1;
    if is_set_off && !is_preamble {
        &rows[..end]
    } else {
        rows
    }
}

/// A heading that is merged over two rows counts for the upper one only.
fn without_merged_headings(rows: &[OwnedRow]) -> Vec<Cells> {
    let mut cells: Vec<Cells> = rows.iter().map(|row| row.cells.clone()).collect();
    for index in (1..rows.len())
        .filter(|index| rows[*index].continues_merge && is_words(&rows[*index].cells))
    {
        for (cell, above) in cells[index].iter_mut().zip(&rows[index - 1].cells) {
            if cell == above {
                *cell = Cell::EMPTY;
            }
        }
    }
    cells
}

/// A row of nothing but dashes, as database shells print under a header.
pub fn is_rule(row: &[Cell]) -> bool {
    let is_line = |cell: &Cell| matches!(cell, Cell::Text(text) if text.bytes().all(|byte| matches!(byte, b'-' | b'=')));
    row.len() > 1 && row.iter().all(is_line)
}

pub fn quote_rows(rows: &[OwnedRow]) -> String {
    let line = |row: &OwnedRow| {
        let cells: Vec<_> = row.filled().map(Cell::text).collect();
        shorten(&cells.join(" | "), 150, "…").into_owned()
    };
    let lines: Vec<String> = rows.iter().map(line).collect();
    let place = match rows {
        [first, .., last] => format!("rows {}-{}", first.number, last.number),
        _ => format!("row {}", rows.first().map_or(0, |row| row.number)),
    };
    format!("{:?} ({place})", shorten(&lines.join(" / "), 600, "…"))
}

/// Where the table starts, and whether that row is a header.
fn find_start(rows: &[Cells]) -> (usize, bool) {
    let usual = |measure: fn(&[Cell]) -> usize| {
        // Weighted by size, or a few lines of titles would outvote a short table.
        let sizes: Vec<usize> = rows.iter().map(|row| measure(row)).collect();
        let votes = |size: &usize| sizes.iter().filter(|other| *other == size).count() * size;
        sizes.iter().copied().rev().max_by_key(votes).unwrap_or(0)
    };
    let (width, usually_filled) = (usual(extent), usual(filled));
    let is_full = |row: &Cells| {
        // The first column often has no heading.
        let lacks_only_first = row[0].is_empty() && filled(row) + 1 == width;
        extent(row) >= width && (filled(row) * 2 > usually_filled || lacks_only_first)
    };
    let first = rows.iter().position(is_full).unwrap_or(0);
    let heads = |index: usize| {
        let below = &rows[(index + 1).min(rows.len())..];
        rows.get(index).is_some_and(|row| heads_values(row, below))
    };

    let next_is_words = rows.get(first + 1).is_some_and(|next| is_words(next));
    if next_is_words && heads(first + 1) && filled(&rows[first + 1]) >= filled(&rows[first]) {
        // A title of several cells, or a row that groups the columns.
        let groups = filled(&rows[first + 1]) > filled(&rows[first]);
        if groups || !is_words(&rows[first]) {
            return (first + 1, true);
        }
    }
    if heads(first) || !is_data(&rows[first], rows.get(first + 1)) {
        return (first, true);
    }
    // The header may name fewer columns than the rows have.
    let is_short_header = |row: &Cells| {
        is_words(row) && (extent(row) >= width || filled(row) * 2 >= usually_filled.max(3))
    };
    match rows[..first].iter().rposition(is_short_header) {
        Some(header) => (header, true),
        None => (first, false),
    }
}

fn filled(row: &[Cell]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn extent(row: &[Cell]) -> usize {
    row.iter()
        .rposition(|cell| !cell.is_empty())
        .map_or(0, |last| last + 1)
}

fn is_words(row: &[Cell]) -> bool {
    !row.iter().any(is_value)
}

fn is_present(cell: &Cell) -> bool {
    !cell.is_empty() && !stands_for_missing(cell)
}

/// Whether the cell is a word above a column of numbers or dates.
fn is_heading(cell: &Cell, index: usize, below: &[Cells]) -> bool {
    let mut column = below.iter().filter_map(|row| row.get(index));
    is_present(cell)
        && !is_value(cell)
        && !cell
            .text()
            .starts_with(|c: char| c.is_ascii_digit() || c == '+')
        && column.find(|cell| is_present(cell)).is_some_and(is_value)
}

fn heads_values(row: &[Cell], below: &[Cells]) -> bool {
    row.iter()
        .enumerate()
        .any(|(index, cell)| is_heading(cell, index, below))
}

fn is_subheader(row: &[Cell], below: &[Cells]) -> bool {
    let fits = |(index, cell): (usize, &Cell)| {
        !is_present(cell)
            || (is_heading(cell, index, below)
                && !cell.text().contains(|c: char| c.is_ascii_digit()))
    };
    row.len() > 1 && heads_values(row, below) && row.iter().enumerate().all(fits)
}

/// "Price" that spans "net" and "gross" gives "Price net" and "Price gross".
fn name_parts(header: &mut Cells, parts: &[Cell]) {
    header.resize(header.len().max(parts.len()), Cell::EMPTY);
    // Where the lower row alone names a column, it is no row of units, and what stands above its
    // other names may be a title.
    let first_heading = header.iter().skip(1).position(|cell| !cell.is_empty());
    let has_own_names = parts
        .iter()
        .skip(1)
        .take(first_heading.unwrap_or(0))
        .any(is_present);
    let mut start = 0;
    for span in header.chunk_by_mut(|_, next| next.is_empty()) {
        let parts = parts.get(start..).unwrap_or_default();
        start += span.len();
        let spanned = parts
            .iter()
            .take(span.len())
            .take_while(|part| is_present(part))
            .count();
        let group = span[0].text().into_owned();
        for (index, (cell, part)) in span.iter_mut().zip(parts).enumerate() {
            if spanned > 1 && index < spanned {
                *cell = Cell::Text(format!("{group} {}", part.text()).into());
            } else if cell.is_empty() && is_present(part) {
                *cell = part.to_owned();
            } else if has_own_names && is_present(part) {
                *cell = Cell::Text(format!("{} {group}", part.text()).into());
            }
        }
    }
}

/// Years and dates can head columns too, but then the next row holds something else.
fn is_data(row: &[Cell], next: Option<&Cells>) -> bool {
    let is_period = |cell: &Cell| is_date(cell) || matches!(cell.text().parse(), Ok(1900..=2100));
    // An amount under one of several years may look like a year itself.
    if is_words_or_years(row) && !next.is_some_and(|next| is_words_or_years(next)) {
        let mut pairs = row.iter().zip(next.into_iter().flatten());
        if pairs.any(|(cell, below)| is_period(cell) && is_number(below) && !is_period(below)) {
            return false;
        }
    }
    row.iter()
        .enumerate()
        .any(|(index, cell)| match is_period(cell) {
            true => next.and_then(|next| next.get(index)).is_some_and(is_period),
            false => is_number(cell),
        })
}
