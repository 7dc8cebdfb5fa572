//! Finds columns of text, so that each is read to its end before the next.
//!
//! A gutter is a strip that stays empty over several lines. Tables and forms have gutters too, and
//! their rows must stay whole, so what stands on the two sides decides.

use std::ops::Range;

use super::lines::{self, SpanLine};
use super::spans::{GUTTER, Span};
use crate::documents::text::folding::is_unspaced;

/// Bounds the work on a page that can be cut again and again.
const MAX_DEPTH: usize = 24;
/// In points.
const NARROWEST_COLUMN: f32 = 90.0;

/// Adds the parts of the page to `regions`, in the order of reading.
pub fn split<'a>(
    mut lines: Vec<SpanLine<'a>>,
    right_to_left: bool,
    depth: usize,
    regions: &mut Vec<Vec<SpanLine<'a>>>,
) {
    let found = (depth < MAX_DEPTH).then(|| find_columns(&lines)).flatten();
    let Some((rows, middle)) = found else {
        return regions.extend((!lines.is_empty()).then_some(lines));
    };
    let below = lines.split_off(rows.end);
    let beside = lines.split_off(rows.start).into_iter().flatten();
    let (first, second) = beside.partition(|span| (span.place.left < middle) != right_to_left);
    for part in [lines, lines::group(first), lines::group(second), below] {
        split(part, right_to_left, depth + 1, regions);
    }
}

/// The lines that are set in two columns, and a position between the columns.
fn find_columns(lines: &[SpanLine]) -> Option<(Range<usize>, f32)> {
    let mut gutters = gutters(lines);
    gutters.sort_by_key(|gutter| std::cmp::Reverse(gutter.lines.len()));
    gutters.into_iter().find_map(|gutter| {
        let middle = gutter.left.midpoint(gutter.right);
        let sides = |rows: &Range<usize>| Sides::new(&lines[rows.clone()], middle);
        let mut blocks = drawn_blocks(lines, gutter.lines.clone());
        let block = blocks.find(|rows| rows.len() > 1 && sides(rows).are_separate_columns());
        let whole = || Some(gutter.lines.clone()).filter(|rows| sides(rows).are_running_text());
        Some((block.or_else(whole)?, middle))
    })
}

struct Gutter {
    left: f32,
    right: f32,
    lines: Range<usize>,
}

fn gutters(lines: &[SpanLine]) -> Vec<Gutter> {
    let (mut open, mut closed) = (Vec::<Gutter>::new(), Vec::new());
    for (index, line) in lines.iter().enumerate() {
        let sizes = line.iter().map(|span| span.place.size);
        let width = GUTTER * sizes.fold(10.0, f32::min);
        let mut previous = std::mem::take(&mut open);
        let mut first = 0;
        for (left, right) in gaps(line).filter(|(left, right)| right - left >= width) {
            first += previous[first..].partition_point(|gutter| gutter.right <= left);
            let count = open.len();
            for gutter in previous[first..].iter_mut().take_while(|g| g.left < right) {
                let (left, right) = (gutter.left.max(left), gutter.right.min(right));
                if right - left >= width {
                    gutter.lines.end = index + 1;
                    let lines = gutter.lines.clone();
                    open.push(Gutter { left, right, lines });
                }
            }
            if open.len() == count {
                let lines = index..index + 1;
                open.push(Gutter { left, right, lines });
            }
        }
        closed.extend(previous.into_iter().filter(|g| g.lines.end == index));
    }
    closed.append(&mut open);
    closed.retain(|gutter| gutter.lines.len() > 1 && (gutter.right - gutter.left).is_finite());
    closed
}

/// The empty stretches of a line, with its two margins.
fn gaps(line: &[&Span]) -> impl Iterator<Item = (f32, f32)> {
    let edges = line.iter().map(|span| (span.place.left, span.place.right));
    let edges = edges.chain([(f32::INFINITY, f32::INFINITY)]);
    edges.scan(f32::NEG_INFINITY, |covered, (left, right)| {
        Some((std::mem::replace(covered, covered.max(right)), left))
    })
}

/// Cuts the lines wherever all that is above was drawn before all that is below. A table falls
/// apart into its rows, while columns that were drawn one after the other stay together.
fn drawn_blocks(lines: &[SpanLine], rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut blocks: Vec<(Range<usize>, usize)> = Vec::new();
    for index in rows {
        let orders = lines[index].iter().map(|span| span.order);
        let earliest = orders.clone().min().unwrap_or(0);
        let (mut start, mut latest) = (index, orders.max().unwrap_or(0));
        while let Some((above, order)) = blocks.pop_if(|(_, order)| *order > earliest) {
            (start, latest) = (above.start, latest.max(order));
        }
        blocks.push((start..index + 1, latest));
    }
    blocks.into_iter().map(|(rows, _)| rows)
}

/// What stands to the left and to the right of a gutter.
struct Sides {
    sides: [Side; 2],
    /// How often the drawing goes from one side to the other.
    crossings: usize,
    /// Lines on which both sides have text, and those on which it has the very same baseline.
    shared_lines: usize,
    level_lines: usize,
}

/// Counts of a side's lines.
#[derive(Default)]
struct Side {
    lines: usize,
    /// Long stretches of words.
    prose: usize,
    /// Those that begin in the middle of a sentence.
    continuing: usize,
    /// Those of several cells, of which one is short.
    tabular: usize,
    widths: Vec<f32>,
    /// When the first and the last span of each line were drawn.
    orders: Vec<(usize, usize)>,
}

impl Sides {
    fn new(lines: &[SpanLine], middle: f32) -> Self {
        let mut sides = [Side::default(), Side::default()];
        let (mut drawn, mut shared_lines, mut level_lines) = (Vec::new(), 0, 0);
        for line in lines {
            let (left, right) = line.split_at(line.partition_point(|s| s.place.left < middle));
            for (index, spans) in [left, right].into_iter().enumerate() {
                sides[index].count(spans);
                drawn.extend(spans.first().map(|span| (span.order, index)));
            }
            if let (Some(left), Some(right)) = (left.last(), right.first()) {
                shared_lines += 1;
                level_lines += usize::from((left.line - right.line).abs() < 0.1 * left.place.size);
            }
        }
        drawn.sort_unstable();
        Self {
            sides,
            crossings: drawn.array_windows().filter(|[a, b]| a.1 != b.1).count(),
            shared_lines,
            level_lines,
        }
    }

    /// Whether the sides were drawn one after the other, and do not form rows.
    fn are_separate_columns(&self) -> bool {
        let [left, right] = &self.sides;
        let shorter = left.lines.min(right.lines);
        if shorter == 0 || self.crossings * 3 > shorter + 2 {
            return false;
        }
        let is_prose = |side: &Side| {
            side.lines > 1 && side.prose * 2 >= side.lines && (side.tabular == 0 || shorter >= 6)
        };
        // In a table or form, one side has a partner for nearly each of its lines.
        let has_own_lines = |side: &Side| {
            let own = side.lines - self.shared_lines;
            side.lines >= 6 && own >= 2 && own * 10 >= side.lines
        };
        let is_beside_figure = |side: &Side| {
            side.lines >= 8 && side.is_running_text() && self.level_lines * 2 < shorter
        };
        // Such as the halves of an index.
        let is_block =
            |side: &Side| side.lines >= 8 && side.is_filled() && side.is_drawn_line_by_line();
        self.sides.iter().all(is_prose)
            || self.sides.iter().all(is_block)
            || self.sides.iter().all(has_own_lines)
            || self.sides.iter().any(is_beside_figure)
    }

    fn are_running_text(&self) -> bool {
        self.sides.iter().all(Side::is_running_text)
    }
}

impl Side {
    fn count(&mut self, spans: &[&Span]) {
        let (Some(first), Some(last)) = (spans.first(), spans.last()) else {
            return;
        };
        let continues = |c: char| c.is_alphabetic() && !c.is_uppercase();
        // Justifying a narrow column leaves wide gaps, but within sentences.
        let begins_cell = |span: &Span| !span.text.starts_with(char::is_lowercase);
        let cells = spans
            .chunk_by(|a, b| b.place.left - a.place.right < 1.5 * a.place.size || !begins_cell(b));
        let is_prose = cells.clone().all(|cell| {
            let characters = cell.iter().flat_map(|span| span.text.chars());
            let letters = characters.filter(|c| c.is_alphabetic());
            let mut weights = letters.scan(0, |sum, c| {
                *sum += if is_unspaced(c) { 2 } else { 1 };
                Some(*sum)
            });
            weights.any(|letters| letters >= 14)
        });
        self.lines += 1;
        self.prose += usize::from(is_prose);
        self.continuing += usize::from(first.text.starts_with(continues));
        self.tabular += usize::from(!is_prose && cells.count() > 1);
        self.orders.push((first.order, last.order));
        self.widths.push(last.place.right - first.place.left);
    }

    /// Whether sentences run on from line to line, and fill the lines.
    fn is_running_text(&self) -> bool {
        self.lines >= 3
            && self.prose * 10 >= self.lines * 7
            && self.continuing * 2 >= self.lines
            && self.is_filled()
    }

    /// False for the part of a table that is drawn column by column.
    fn is_drawn_line_by_line(&self) -> bool {
        let returns = self.orders.array_windows().filter(|[a, b]| b.0 < a.1);
        returns.count() * 5 < self.lines
    }

    /// Whether the side is wider than a value, and most of its lines are about as wide.
    fn is_filled(&self) -> bool {
        let widest = self.widths.iter().copied().fold(0.0, f32::max);
        let full = self.widths.iter().filter(|width| **width > 0.65 * widest);
        widest > NARROWEST_COLUMN && full.count() * 10 >= self.lines * 6
    }
}
