//! Writes lines as text, with tabs that keep a table's cells in their columns.

use super::lines::{Cell, Line};

/// More room between two baselines, in ems, begins a paragraph.
const PARAGRAPH_GAP: f32 = 2.0;
/// A row is compared with this many of the rows above it.
const ROWS_COMPARED: usize = 12;
const ROWS_KEPT: usize = 40;

/// The rows of the last table that had several. Where it goes on, as on the next page, they show
/// the columns that stay empty there.
#[derive(Default)]
pub struct EarlierRows(Vec<Line>);

pub fn write(lines: &[Line], earlier: &mut EarlierRows, text: &mut String) {
    let mut start = 0;
    while start < lines.len() {
        let end = start + table_length(&lines[start..]);
        let mut rows: Vec<&Line> = lines[start..end].iter().collect();
        rows.retain(|line| line.cells.len() > 1);
        let own_rows = rows.len();
        // A row without a figure is the headings of a new table.
        let goes_on = |first: &&Line| first.cells.len() > 2 && first.cells.iter().any(is_figure);
        if rows.first().is_some_and(goes_on) {
            let above: Vec<&Line> = earlier.0.iter().collect();
            if !above.is_empty() && rows.iter().take(3).all(|row| is_aligned(row, &above)) {
                rows.splice(..0, above);
            }
        }
        let borders = borders(&rows);
        if own_rows > 2 {
            earlier.0 = rows.into_iter().take(ROWS_KEPT).cloned().collect();
        }
        for index in start..end {
            if index > 0 && is_far_below(&lines[index - 1], &lines[index]) {
                text.push('\n');
            }
            write_line(&lines[index], &borders, text);
        }
        start = end;
    }
}

fn is_far_below(above: &Line, line: &Line) -> bool {
    line.baseline - above.baseline > PARAGRAPH_GAP * above.size.min(line.size)
}

/// How many lines share their columns with the first. Lines of one cell between rows belong to the
/// table, since they are wrapped cells or headings of its sections.
fn table_length(lines: &[Line]) -> usize {
    if lines[0].cells.len() < 2 {
        return 1;
    }
    let (mut length, mut rows) = (1, vec![&lines[0]]);
    for (index, line) in lines.iter().enumerate().skip(1) {
        let follows = length == index;
        let is_close = follows && !is_far_below(&lines[index - 1], line);
        let recent = &rows[rows.len().saturating_sub(ROWS_COMPARED)..];
        let fits = || recent.last().is_some_and(|row| fits_under(line, row));
        if line.cells.len() == 1 {
            length += usize::from(is_close && fits());
        } else if is_close || (follows && fits()) || is_aligned(line, recent) {
            length = index + 1;
            rows.push(line);
        } else {
            break;
        }
    }
    length
}

/// Whether no cell of the line reaches under two cells of the row.
fn fits_under(line: &Line, row: &Line) -> bool {
    line.cells.iter().all(|cell| {
        let overlaps = |above: &&Cell| above.left < cell.right && cell.left < above.right;
        row.cells.iter().filter(overlaps).count() < 2
    })
}

/// Whether most cells of the line begin or end where cells of these rows do.
fn is_aligned(line: &Line, rows: &[&Line]) -> bool {
    // One row may match by chance, since the ends of texts are ragged.
    let is_shared = |position: f32, edge: fn(&Cell) -> f32| {
        let others = rows.iter().flat_map(|row| &row.cells);
        let near = others.filter(|other| (edge(other) - position).abs() < 0.03 * line.size);
        near.count() >= rows.len().min(2)
    };
    let has_partner =
        |cell: &&Cell| is_shared(cell.left, |c| c.left) || is_shared(cell.right, |c| c.right);
    line.cells.iter().filter(has_partner).count() * 4 >= line.cells.len() * 3
}

/// The positions between the table's columns: where far fewer rows have text than on both sides.
/// No row need be full, and a few cells may reach across a border.
fn borders(rows: &[&Line]) -> Vec<f32> {
    let cells = rows.iter().flat_map(|row| &row.cells);
    let mut edges: Vec<(f32, i32)> = cells.flat_map(|c| [(c.left, 1), (c.right, -1)]).collect();
    edges.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut borders, mut covering, mut peak) = (Vec::new(), 0, 0);
    // The fewest rows with text since the peak, and where that is.
    let mut valley: Option<(i32, f32)> = None;
    for [(position, change), (next, _)] in edges.array_windows() {
        covering += change;
        match valley {
            Some((fewest, border)) if covering.min(peak) > 2 * fewest => {
                borders.push(border);
                (peak, valley) = (covering, None);
            }
            _ if covering >= peak => (peak, valley) = (covering, None),
            Some((fewest, _)) if fewest <= covering => {}
            _ => valley = Some((covering, position.midpoint(*next))),
        }
    }
    join_headings_to_their_figures(&mut borders, rows);
    borders
}

/// A heading may be set to the left and its figures to the right, so that they do not overlap.
/// The last column shows whether this table has them the other way round.
fn join_headings_to_their_figures(borders: &mut Vec<f32>, rows: &[&Line]) {
    let mut columns = vec![Vec::new(); borders.len() + 1];
    for (number, row) in rows.iter().enumerate() {
        for cell in &row.cells {
            let is_year = matches!(cell.text.parse(), Ok(1900..2100));
            let is_amount = is_figure(cell) && !(is_year && number == 0);
            columns[column_of(cell, row, borders)].push((number, is_amount));
        }
    }
    let is_heading_of = |heading: &[(usize, bool)], body: &[(usize, bool)]| {
        let is_above = |number: &usize| body.iter().all(|(row, _)| row > number);
        heading.len() <= 2
            && heading
                .iter()
                .all(|(number, is_amount)| !is_amount && is_above(number))
    };
    let holds_amounts = |column: &[(usize, bool)]| column.iter().any(|(_, is_amount)| *is_amount);
    let stands_right = matches!(&columns[..], [.., body, last] if holds_amounts(body) && is_heading_of(last, body));
    let mut joined = vec![false; borders.len()];
    for index in 0..columns.len() {
        let heads = |other: usize| {
            columns
                .get(other)
                .is_some_and(|body| is_heading_of(&columns[index], body))
        };
        let heads_left = index > 0 && heads(index - 1) && (index < 2 || !joined[index - 2]);
        if heads_left && (!heads(index + 1) || stands_right && holds_amounts(&columns[index - 1])) {
            joined[index - 1] = true;
        } else if heads(index + 1) {
            joined[index] = true;
        }
    }
    let mut joined = joined.into_iter();
    borders.retain(|_| joined.next() != Some(true));
}

fn write_line(line: &Line, borders: &[f32], text: &mut String) {
    let columns = line.cells.iter().map(|cell| column_of(cell, line, borders));
    let columns: Vec<usize> = columns.collect();
    let mut written = 0;
    for (index, cell) in line.cells.iter().enumerate() {
        let column = columns[index];
        if index == 0 || column > written {
            text.extend(std::iter::repeat_n('\t', column - written));
            written = column;
        } else if (0.0..0.35 * line.size).contains(&(cell.left - line.cells[index - 1].right)) {
            // As in `98 452`, in a column of other numbers.
            text.push(' ');
        } else if columns.last() == Some(&column) {
            text.push('\t');
        } else {
            // A tab would push the later cells out of their columns.
            text.push_str("  ");
        }
        text.push_str(&cell.text);
    }
    text.push('\n');
}

/// A cell that reaches across a border belongs where it begins, and a figure where its middle is.
fn column_of(cell: &Cell, line: &Line, borders: &[f32]) -> usize {
    let middle = cell.left.midpoint(cell.right);
    let anchor = match is_figure(cell) {
        true => middle,
        false => middle.min(cell.left + line.size),
    };
    borders.partition_point(|border| *border < anchor)
}

/// An amount, perhaps with a currency's code.
fn is_figure(cell: &Cell) -> bool {
    cell.text.matches(char::is_alphabetic).nth(3).is_none() && cell.text.contains(char::is_numeric)
}
