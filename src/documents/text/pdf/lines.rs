//! Sorts spans into lines by their position, and joins those of a line into cells.

use super::bidi::reading_order;
use super::spans::{CELL_GAP, NarrowGap, Span, WORD_GAP};
use crate::documents::text::markup::Script;

/// Spans on one line, from left to right.
pub type SpanLine<'a> = Vec<&'a Span>;

#[derive(Clone)]
pub struct Line {
    pub cells: Vec<Cell>,
    pub baseline: f32,
    pub size: f32,
}

#[derive(Clone)]
pub struct Cell {
    pub text: String,
    pub left: f32,
    pub right: f32,
}

/// From the top down.
pub fn group(mut spans: Vec<&Span>) -> Vec<SpanLine<'_>> {
    spans.sort_by(|a, b| a.line.total_cmp(&b.line));
    let mut lines: Vec<SpanLine> = Vec::new();
    // The span in the largest type sets the line's baseline.
    let mut largest: Option<&Span> = None;
    for span in spans {
        let is_level_with = |other: &&Span| {
            let sizes = (span.place.size, other.place.size);
            span.line - other.line < (0.45 * sizes.0.max(sizes.1)).min(0.75 * sizes.0.min(sizes.1))
        };
        match (largest.filter(is_level_with), lines.last_mut()) {
            (Some(other), Some(line)) => {
                line.push(span);
                largest = Some(if span.place.size > other.place.size {
                    span
                } else {
                    other
                });
            }
            _ => {
                lines.push(vec![span]);
                largest = Some(span);
            }
        }
    }
    for line in &mut lines {
        line.sort_by(|a, b| a.place.left.total_cmp(&b.place.left));
        // Faked bold type and shadows draw the same words twice.
        line.dedup_by(|copy, span| {
            (copy.place.left - span.place.left).abs() < 0.18 * span.place.size
                && copy.text == span.text
        });
    }
    lines
}

impl Line {
    /// On a right-to-left page the line is mirrored, so that its first cell is the first to read.
    pub fn new(spans: &[&Span], narrow_gap: NarrowGap, right_to_left: bool) -> Self {
        let longest = spans.iter().max_by_key(|span| span.text.len());
        let (baseline, size) = longest.map_or((0.0, 0.0), |span| (span.line, span.place.size));
        let mut cells: Vec<Cell> = Vec::new();
        let mut before: Option<(&Span, Script)> = None;
        for span in spans {
            let script = before.map_or(Script::Normal, |before| script_after(before, span));
            let joint = before
                .zip(cells.last())
                .and_then(|((last, last_script), cell)| {
                    let gap = (span.place.left - cell.right) / span.place.size.max(last.place.size);
                    let has_space = last.space_after || (right_to_left && span.space_after);
                    match gap {
                        CELL_GAP.. => None,
                        _ if span.begins_cell => None,
                        WORD_GAP.. if has_space || narrow_gap == NarrowGap::PartsWords => Some(" "),
                        WORD_GAP.. if gap < 0.25 && script != last_script => Some(" "),
                        WORD_GAP.. => None,
                        // One text runs on under the next.
                        ..-0.5 if span.text.chars().count() > 1 => None,
                        _ => Some(last_script.separator(script, &cell.text, &span.text)),
                    }
                });
            let text = match (span.marks.hidden, span.marks.struck) {
                (true, _) => &format!("[hidden: {}]", span.text),
                (false, true) => &format!("~~{}~~", span.text),
                (false, false) => &span.text,
            };
            match joint.zip(cells.last_mut()) {
                Some((joint, cell)) => {
                    cell.text.extend([joint, text]);
                    cell.right = cell.right.max(span.place.right);
                }
                None => cells.push(Cell {
                    text: text.clone(),
                    left: span.place.left,
                    right: span.place.right,
                }),
            }
            before = Some((span, script));
        }
        for cell in &mut cells {
            cell.text = reading_order(std::mem::take(&mut cell.text), right_to_left);
        }
        if right_to_left {
            cells.reverse();
            let mirror = |cell: &mut Cell| (cell.left, cell.right) = (-cell.right, -cell.left);
            cells.iter_mut().for_each(mirror);
        }
        Self {
            cells,
            baseline,
            size,
        }
    }
}

fn script_after((last, last_script): (&Span, Script), span: &Span) -> Script {
    let rise = (last.place.baseline - span.place.baseline) / last.place.size;
    let is_larger = span.place.size > 1.05 * last.place.size;
    match (rise, last_script) {
        (-0.1..0.15, _) => last_script,
        _ if is_larger => Script::Normal,
        (0.15.., Script::Normal) => Script::Raised,
        (_, Script::Normal) => Script::Lowered,
        _ => Script::Normal,
    }
}
