//! Finds the lines that strike text through. To a PDF they are shapes like any other.

use hayro::kurbo::Rect;

use super::spans::Span;

/// In points. A thicker shape is a bar or a highlight.
pub const MAX_THICKNESS: f64 = 3.0;
/// In ems above the baseline. An underline is lower, and the border of a cell is higher.
const HEIGHTS: [f64; 2] = [0.15, 0.45];
/// In ems, as is how far a strike may reach beyond its text.
const MAX_RELATIVE_THICKNESS: f64 = 0.15;
const MAX_OVERHANG: f64 = 0.6;

/// The areas whose glyphs these level lines strike through. A line counts if it runs through the
/// middle of text and both its ends are at that text, which those of a chart's grid are not.
pub fn struck_areas(mut rules: Vec<Rect>, spans: &[Span]) -> Vec<Rect> {
    rules.sort_unstable_by(|a, b| a.center().y.total_cmp(&b.center().y));
    let mut ends_at_text = vec![[false; 2]; rules.len()];
    let mut areas = Vec::new();
    for Span { place, .. } in spans.iter().filter(|span| span.place.direction == 0) {
        let [left, right, baseline, em] =
            [place.left, place.right, place.baseline, place.size].map(f64::from);
        let [lowest, highest] = HEIGHTS.map(|height| baseline - height * em);
        let first = rules.partition_point(|rule| rule.center().y < highest);
        let level = rules[first..]
            .iter()
            .take_while(|rule| rule.center().y <= lowest);
        for (rule, ends) in level.zip(&mut ends_at_text[first..]) {
            let crosses = rule.x0 < right && left < rule.x1;
            if !crosses || rule.height() > MAX_RELATIVE_THICKNESS * em || *ends == [true; 2] {
                continue;
            }
            ends[0] |= rule.x0 > left - MAX_OVERHANG * em;
            ends[1] |= rule.x1 < right + MAX_OVERHANG * em;
            if *ends == [true; 2] {
                areas.push(Rect::new(rule.x0, highest, rule.x1, baseline));
            }
        }
    }
    areas
}
