//! Joins a page's glyphs into spans: text that is drawn in one piece along one baseline.
//!
//! Distances are compared in ems, that is, in units of the font's size.

use hayro::kurbo::{Affine, Point, Rect};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A wider gap parts two words.
pub const WORD_GAP: f32 = 0.12;
/// A wider gap parts two cells or columns, even where a space is drawn in it.
pub const CELL_GAP: f32 = 1.0;
/// No gutter between columns is narrower.
pub const GUTTER: f32 = 0.7;
/// Programs that draw fewer glyphs at a time may also begin a run in the middle of a number.
const LONG_RUN: usize = 8;
/// How far back the start of a column is looked for.
const SPANS_ABOVE: usize = 60;

/// Where text lies, measured along its own direction of writing, so that turned text works too.
#[derive(Clone, Copy)]
pub struct Place {
    /// In degrees.
    pub direction: i16,
    pub left: f32,
    pub right: f32,
    /// Grows down the page.
    pub baseline: f32,
    pub size: f32,
}

impl Place {
    /// The point of the page that is half way along the text, and half way up its small letters.
    pub fn middle(self) -> Point {
        let (along, across) = (
            self.left.midpoint(self.right),
            self.baseline - 0.3 * self.size,
        );
        Affine::rotate(f64::from(self.direction).to_radians())
            * Point::new(along.into(), across.into())
    }
}

/// The looks that change what text means.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Marks {
    pub hidden: bool,
    pub struck: bool,
}

pub struct Span {
    pub text: String,
    pub place: Place,
    /// The baseline of the line that the span is on. It differs for raised and lowered text.
    pub line: f32,
    /// Counts the spans in the order that they are drawn.
    pub order: usize,
    pub space_after: bool,
    /// It begins a cell, although the text before it reaches up to it.
    pub begins_cell: bool,
    /// Of the first space that is drawn after the span, in ems.
    space_width: f32,
    pub marks: Marks,
}

#[derive(Default)]
pub struct SpanBuilder {
    spans: Vec<Span>,
    /// The last glyph's left edge and the length of its text.
    last_glyph: (f32, usize),
    drawn_spaces: usize,
    /// The glyphs of the latest run, and whether the next glyph is the first after a long one.
    run: (usize, bool),
}

impl SpanBuilder {
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// A run is the glyphs that one operator draws.
    pub fn begin_run(&mut self, glyphs: usize) {
        self.run = (glyphs, self.run.0 >= LONG_RUN);
    }

    pub fn add(&mut self, text: &str, place: Place, marks: Marks) {
        let begins_cell = std::mem::take(&mut self.run.1) && self.is_overflowed(text, place);
        if text.chars().all(char::is_whitespace) {
            if let Some(span) = self.spans.last_mut().filter(|_| !text.is_empty()) {
                self.drawn_spaces += usize::from(!span.space_after);
                if !std::mem::replace(&mut span.space_after, true) {
                    span.space_width = (place.right - place.left) / place.size;
                }
            }
            return;
        }
        let last_glyph = std::mem::replace(&mut self.last_glyph, (place.left, text.len()));
        let mut line = place.baseline;
        if let Some(span) = self.spans.last_mut()
            && (span.place.direction, span.marks) == (place.direction, marks)
            && !begins_cell
        {
            if span.absorb(text, place, last_glyph) {
                return;
            }
            let em = span.place.size.max(place.size);
            let is_beside = (place.left - span.place.right).abs() < GUTTER * em
                && (place.baseline - span.line).abs() < 0.6 * em;
            if is_beside && place.size > 1.1 * span.place.size && span.text.len() < 4 {
                span.line = place.baseline;
            } else if is_beside {
                line = span.line;
            }
        }
        self.spans.push(Span {
            text: text.to_owned(),
            place,
            line,
            order: self.spans.len(),
            space_after: false,
            begins_cell,
            space_width: 0.0,
            marks,
        });
    }

    /// Whether this digit begins a column, into which the text of the cell before it has run.
    fn is_overflowed(&self, text: &str, glyph: Place) -> bool {
        let Some((before, earlier)) = self.spans.split_last() else {
            return false;
        };
        let is_above = |span: &Span| {
            (span.place.left - glyph.left).abs() < 0.02 && span.line < glyph.baseline - glyph.size
        };
        text.starts_with(char::is_numeric)
            && !before.space_after
            && before.text.ends_with(char::is_alphanumeric)
            && (glyph.baseline - before.line).abs() < 0.1 * glyph.size
            && earlier.iter().rev().take(SPANS_ABOVE).any(is_above)
    }

    /// Marks the text under a white box of a few lines, which is how editors take text away.
    pub fn mark_covered(&mut self, area: Rect) {
        const MARK: &str = " [whited out, wholly or in part]";
        let [left, top, right, bottom] =
            [area.x0, area.y0, area.x1, area.y1].map(|edge| edge as f32);
        for Span { text, place, .. } in &mut self.spans {
            let is_covered = place.direction == 0
                && top <= place.baseline - 0.6 * place.size
                && (place.baseline..top + 5.0 * place.size).contains(&bottom)
                && right.min(place.right) - left.max(place.left) > 0.5 * place.size;
            if is_covered && !text.ends_with(MARK) {
                text.push_str(MARK);
            }
        }
    }

    /// Some programs, such as TeX, part words by narrow gaps. Where spaces are drawn instead, a
    /// narrow gap is the border of a tight cell.
    pub fn finish(mut self) -> (Vec<Span>, NarrowGap) {
        self.join_spaced_letters();
        let pairs = self.spans.array_windows();
        let narrow_gaps = pairs.filter(|[a, b]| {
            // Cells seldom begin in lower case, and most words do.
            a.has_narrow_gap_to(b)
                && b.text
                    .starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase())
        });
        let narrow_gaps = narrow_gaps.count();
        if self.drawn_spaces * 2 >= narrow_gaps {
            return (self.spans, NarrowGap::PartsCells);
        }
        self.spans.dedup_by(|next, span| {
            let joins = span.has_narrow_gap_to(next);
            if joins {
                span.text.extend([" ", &next.text]);
                (span.place.right, span.space_after) = (next.place.right, next.space_after);
            }
            joins
        });
        (self.spans, NarrowGap::PartsWords)
    }

    /// Makes "TITLE" of a word that is set as "T I T L E", and "1.50" of "1 . 5 0".
    fn join_spaced_letters(&mut self) {
        let is_chained = |a: &Span, b: &Span| {
            let is_short = |span: &Span| span.text.chars().nth(3).is_none();
            is_short(a) && is_short(b) && a.has_narrow_gap_to(b)
        };
        for chain in self.spans.chunk_by_mut(is_chained).filter(|c| c.len() >= 4) {
            let is_letter = |span: &&Span| span.text.parse().is_ok_and(char::is_alphabetic);
            let is_word =
                chain.len() > 4 && chain.iter().filter(is_letter).count() * 2 > chain.len();
            let is_amount = chain.array_windows().any(|[a, mark, b]| {
                let is_digit = |span: &Span| span.text.parse().is_ok_and(char::is_numeric);
                is_digit(a) && matches!(&*mark.text, "." | ",") && is_digit(b)
            });
            if !is_word && !is_amount {
                continue;
            }
            let gap = |[a, b]: &[Span; 2]| (b.place.left - a.place.right) / a.place.size;
            let gaps: Vec<f32> = chain.array_windows().map(gap).collect();
            let spacing = gaps.iter().sum::<f32>() / gaps.len() as f32;
            let [first, rest @ ..] = chain else { continue };
            for (span, gap) in rest.iter_mut().zip(gaps) {
                let ends_word = first.space_after || gap > spacing + WORD_GAP;
                first.text.extend(ends_word.then_some(' '));
                first.text += &std::mem::take(&mut span.text);
                (first.place.right, first.space_after) = (span.place.right, span.space_after);
            }
        }
        self.spans.retain(|span| !span.text.is_empty());
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum NarrowGap {
    PartsWords,
    PartsCells,
}

impl Span {
    /// Adds the glyph if it goes on where the span ends.
    fn absorb(&mut self, text: &str, glyph: Place, (last_left, last_length): (f32, usize)) -> bool {
        let em = self.place.size.max(glyph.size);
        let gap = (glyph.left - self.place.right) / em;
        let rise = (glyph.baseline - self.place.baseline).abs() / em;
        // Bold type is often faked by drawing each glyph again, a little to the side.
        let is_overprint = (glyph.left - last_left).abs() < 0.4 * (glyph.right - glyph.left)
            && rise < 0.15
            && last_length == text.len()
            && self.text.ends_with(text);
        if is_overprint {
            self.place.right = self.place.right.max(glyph.right);
            return true;
        }
        let is_near = rise < 0.6 && (-1.5..WORD_GAP).contains(&gap);
        if is_near && !self.space_after && text.chars().all(is_combining_mark) {
            self.text.push_str(text);
        } else if is_near
            && gap < -0.15
            && let Some(accent) = self.text.chars().next_back().and_then(combining_accent)
        {
            // TeX draws an accent, steps back, and draws its letter.
            self.text.pop();
            let letter = if text == "ı" { "i" } else { text };
            self.text.extend(letter.chars().chain([accent]).nfc());
        } else {
            let widest = match self.space_after {
                true => GUTTER.max(self.space_width.min(CELL_GAP) + WORD_GAP),
                false => WORD_GAP,
            };
            if rise > 0.1 || !(-0.3..widest).contains(&gap) {
                return false;
            }
            // Some programs kern with spaces that take no room.
            let has_space = std::mem::take(&mut self.space_after) && gap > 0.03;
            self.text.extend(has_space.then_some(' '));
            self.text.push_str(text);
        }
        self.place.right = self.place.right.max(glyph.right);
        true
    }

    fn has_narrow_gap_to(&self, next: &Self) -> bool {
        let (own, other) = (self.place, next.place);
        (own.direction, self.marks) == (other.direction, next.marks)
            && !next.begins_cell
            && (other.baseline - own.baseline).abs() < 0.1 * own.size
            && (WORD_GAP..GUTTER).contains(&((other.left - own.right) / own.size))
    }
}

fn combining_accent(spacing: char) -> Option<char> {
    Some(match spacing {
        '`' => '\u{300}',
        '´' => '\u{301}',
        'ˆ' => '\u{302}',
        '˜' => '\u{303}',
        '¯' => '\u{304}',
        '˘' => '\u{306}',
        '˙' => '\u{307}',
        '¨' => '\u{308}',
        '˚' => '\u{30a}',
        '˝' => '\u{30b}',
        'ˇ' => '\u{30c}',
        '¸' => '\u{327}',
        _ => return None,
    })
}
