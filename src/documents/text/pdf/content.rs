//! Collects what a page draws: its text, and the places of its pictures.

use std::ops::RangeInclusive;

use hayro::hayro_interpret::font::{Glyph, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint, SoftMask,
};
use hayro::hayro_syntax::object::Dict;
use hayro::kurbo::{Affine, BezPath, PathEl, Point, Rect, Vec2};

use super::bidi::is_right_to_left;
use super::spans::{Marks, Place, SpanBuilder};
use super::strikes::MAX_THICKNESS;
use super::strings::text_string;
use crate::documents::text::markup::SymbolFont;

/// Glyphs are measured in thousandths of an em.
const UNITS_PER_EM: f64 = 1000.0;
/// In points, of a check box or a radio button.
const BOX_SIDES: RangeInclusive<f64> = 6.0..=16.0;

#[derive(Default)]
pub struct PageContent {
    pub spans: SpanBuilder,
    pub pictures: Vec<Rect>,
    pub glyphs: usize,
    /// Glyphs whose font does not say which characters they are.
    pub unknown_glyphs: usize,
    /// Glyphs that are not painted. On a scan, they are what OCR made of it.
    pub invisible_glyphs: usize,
    /// How many curved shapes there are, and the area that they cover.
    pub curves: (usize, Option<Rect>),
    /// All that is painted and not white, on which white text can be seen.
    pub backgrounds: Vec<Rect>,
    /// Thin, level lines.
    pub rules: Vec<Rect>,
    /// Small white or outlined squares and circles.
    pub boxes: Vec<Rect>,
    /// The glyphs in these areas are struck through.
    struck_areas: Vec<Rect>,
    page: Rect,
    /// How many marked sequences are open.
    marked_depth: usize,
    replacement: Option<Replacement>,
    /// A buffer for the current glyph's text.
    glyph_text: String,
}

/// `ActualText`: the text that a sequence of glyphs stands for.
struct Replacement {
    text: String,
    marked_depth: usize,
    drawn: Option<(Place, bool)>,
}

impl PageContent {
    pub fn new(page: Rect, struck_areas: Vec<Rect>) -> Self {
        Self {
            page,
            struck_areas,
            ..Self::default()
        }
    }

    pub fn share_of_page(&self, area: Rect) -> f64 {
        area.intersect(self.page).area() / self.page.area()
    }

    fn is_hidden(&self, origin: Point, paint: &Paint, mode: &DrawMode) -> bool {
        let is_on = |area: &Rect| area.inflate(2.0, 2.0).contains(origin);
        match mode {
            _ if !self.page.inflate(20.0, 20.0).contains(origin) => true,
            // A scan may be drawn before its recognised text or after it: the caller decides.
            DrawMode::Invisible => true,
            _ => is_white(paint) && !self.backgrounds.iter().rev().any(is_on),
        }
    }

    fn marks(&self, place: Place, hidden: bool) -> Marks {
        let struck = !self.struck_areas.is_empty() && {
            let middle = place.middle();
            self.struck_areas.iter().any(|area| area.contains(middle))
        };
        Marks { hidden, struck }
    }

    /// Puts the glyph's text in `glyph_text`.
    fn decode(&mut self, glyph: &Glyph) {
        self.glyph_text.clear();
        match glyph.as_unicode() {
            Some(BfString::Char(code @ '\u{f020}'..='\u{f0ff}'))
                if let Some(font) = symbol_font(glyph) =>
            {
                self.glyph_text += &font.decode(code.encode_utf8(&mut [0; 4]));
            }
            Some(BfString::Char(character)) => push_readable(character, &mut self.glyph_text),
            Some(BfString::String(text)) => self.glyph_text.push_str(&drawn_order(&text)),
            // The codes of TeX's bitmap fonts are mostly ASCII, but nothing promises it.
            None if let (Glyph::Type3(_), code @ 0x20..0x7F) = (glyph, glyph.char_code()) => {
                self.unknown_glyphs += 1;
                self.glyph_text.push(char::from(code as u8));
            }
            None => self.glyph_text.push(char::REPLACEMENT_CHARACTER),
        }
        let is_unknown = self.glyph_text.starts_with(char::REPLACEMENT_CHARACTER);
        self.unknown_glyphs += usize::from(is_unknown && self.replacement.is_none());
    }
}

impl<'a> Device<'a> for PageContent {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let Some(first) = run.glyphs().first() else {
            return;
        };
        let transform = props.transform * first.transform();
        let hidden = self.is_hidden(transform * Point::ZERO, &props.paint, mode);
        let Some(axes) = Axes::new(transform, run) else {
            return;
        };
        self.glyphs += run.glyphs().len();
        self.spans.begin_run(run.glyphs().len());
        if matches!(mode, DrawMode::Invisible) {
            self.invisible_glyphs += run.glyphs().len();
        }
        for glyph in run.glyphs() {
            self.decode(glyph);
            let origin = props.transform * glyph.transform().translation().to_point();
            let place = axes.place(origin, glyph);
            match &mut self.replacement {
                Some(Replacement { drawn, .. }) => {
                    let (whole, _) = drawn.get_or_insert((place, hidden));
                    if (place.baseline - whole.baseline).abs() < whole.size {
                        whole.left = whole.left.min(place.left);
                        whole.right = whole.right.max(place.right);
                    }
                }
                None => {
                    let marks = self.marks(place, hidden);
                    self.spans.add(&self.glyph_text, place, marks);
                }
            }
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.marked_depth += 1;
        if self.replacement.is_none()
            && let Some(text) = properties.and_then(|found| text_string(found, "ActualText"))
        {
            self.replacement = Some(Replacement {
                text,
                marked_depth: self.marked_depth,
                drawn: None,
            });
        }
    }

    fn end_marked_content(&mut self) {
        let ends = |open: &mut Replacement| open.marked_depth == self.marked_depth;
        if let Some(Replacement { text, drawn, .. }) = self.replacement.take_if(ends)
            && let Some((place, hidden)) = drawn
        {
            let marks = self.marks(place, hidden);
            self.spans.add(&drawn_order(&text), place, marks);
        }
        self.marked_depth = self.marked_depth.saturating_sub(1);
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let area = props.transform.transform_rect_bbox(path.control_box());
        let is_curve = |element: &PathEl| matches!(element, PathEl::CurveTo(..));
        if path.elements().iter().any(is_curve) {
            let (count, covered) = self.curves;
            self.curves = (count + 1, Some(covered.unwrap_or(area).union(area)));
        }
        let is_white = is_white(&props.paint);
        if BOX_SIDES.contains(&area.width())
            && (area.width() - area.height()).abs() < 1.0
            && path.elements().len() > 3
            && (is_white || matches!(mode, DrawMode::Stroke(_)))
        {
            self.boxes.push(area);
        }
        if !is_white {
            self.backgrounds.push(area);
            self.rules.extend(as_rule(area, props.transform, mode));
        } else if matches!(mode, DrawMode::Fill(_) | DrawMode::FillAndStroke(..))
            && path.elements().len() <= 6
        {
            self.spans.mark_covered(area);
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        let area = props.transform.transform_rect_bbox(pixels);
        self.backgrounds.push(area);
        // Some programs cut a picture into strips.
        match self.pictures.last_mut() {
            Some(last) if last.inflate(1.0, 1.0).overlaps(area) => *last = last.union(area),
            _ => self.pictures.push(area),
        }
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn push_clip_rect(&mut self, _: &Rect) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'a>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }
    fn pop_transparency_group(&mut self) {}
}

/// The direction of writing and the size of a run of glyphs.
struct Axes {
    direction: i16,
    along: Vec2,
    /// The length on the page of one unit of a glyph's width.
    unit: f64,
    size: f64,
    is_vertical: bool,
}

impl Axes {
    fn new(transform: Affine, run: &GlyphRun) -> Option<Self> {
        let [a, b, c, d, ..] = transform.as_coeffs();
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let advance = if is_vertical { (-c, -d) } else { (a, b) };
        let advance = Vec2::from(advance);
        let unit = advance.length();
        let mut size = UNITS_PER_EM * transform.determinant().abs() / unit;
        // A Type 3 font may have any scale, so its size is judged by the width of its glyphs.
        if let Glyph::Type3(_) = &*run.glyphs()[0] {
            let widths = run.glyphs().iter().map(|glyph| width(glyph));
            let mean = widths.sum::<f64>() / run.glyphs().len() as f64;
            if mean > 0.0 && !(100.0..1500.0).contains(&mean) {
                size = 2.0 * mean * unit;
            }
        }
        // The lines of a crooked scan are each a little off the right angle.
        let degrees = advance.atan2().to_degrees();
        let right_angle = (degrees / 90.0).round() * 90.0;
        let is_straight = (degrees - right_angle).abs() < 5.0;
        let direction = if is_straight {
            right_angle
        } else {
            degrees.round()
        };
        (size > 0.0 && size.is_finite()).then(|| Self {
            direction: (direction as i16).rem_euclid(360),
            along: Vec2::from_angle(direction.to_radians()),
            unit,
            size,
            is_vertical,
        })
    }

    fn place(&self, origin: Point, glyph: &Glyph) -> Place {
        let left = self.along.dot(origin.to_vec2());
        let length = match self.is_vertical {
            true => self.size,
            false => width(glyph) * self.unit,
        };
        Place {
            direction: self.direction,
            left: left as f32,
            right: (left + length) as f32,
            baseline: self.along.cross(origin.to_vec2()) as f32,
            size: self.size as f32,
        }
    }
}

/// The area that a path paints, if that is a thin, level line.
fn as_rule(path: Rect, transform: Affine, mode: &DrawMode) -> Option<Rect> {
    let pen = match mode {
        DrawMode::Stroke(stroke) | DrawMode::FillAndStroke(_, stroke) => {
            f64::from(stroke.line_width) * transform.determinant().abs().sqrt()
        }
        _ => 0.0,
    };
    let painted = path.inflate(0.0, pen / 2.0);
    (painted.height() <= MAX_THICKNESS && painted.width() > 2.0 * painted.height())
        .then_some(painted)
}

fn width(glyph: &Glyph) -> f64 {
    let width = match glyph {
        Glyph::Outline(glyph) => glyph.advance_width(),
        Glyph::Type3(glyph) => glyph.advance_width(),
    };
    width.map_or(UNITS_PER_EM / 2.0, f64::from)
}

fn symbol_font(glyph: &Glyph) -> Option<SymbolFont> {
    match glyph {
        Glyph::Outline(glyph) => SymbolFont::named(&glyph.font_data()?.postscript_name?),
        Glyph::Type3(_) => None,
    }
}

/// Converting a colour can mean building a large table, so most are judged by their numbers.
fn is_white(paint: &Paint) -> bool {
    let Paint::Color(colour) = paint else {
        return false;
    };
    match colour.components() {
        // A grey or a spot colour.
        [1.0] => colour.to_rgba().to_rgba8()[..3] == [255; 3],
        components => matches!(components, [1.0, 1.0, 1.0] | [0.0, 0.0, 0.0, 0.0]),
    }
}

fn push_readable(character: char, text: &mut String) {
    match character {
        ' '..='~' => text.push(character),
        '\u{ad}' => text.push('-'),
        '\u{feff}' | '\u{200b}' => {}
        _ if character.is_whitespace() => text.push(' '),
        'ﬀ'..='ﬆ' | '⼀'..='⿕' => {
            unicode_normalization::char::decompose_compatible(character, |c| text.push(c))
        }
        // Office maps its bullets, boxes and signs to this range, whatever their font.
        '\u{f020}'..='\u{f0ff}' => text.push(SymbolFont::guess(character)),
        '\u{e000}'..='\u{f8ff}' => text.push(char::REPLACEMENT_CHARACTER),
        _ if character.is_control() => text.push(char::REPLACEMENT_CHARACTER),
        _ => text.push(character),
    }
}

/// Lines are collected from left to right, so the letters of one right-to-left glyph must be too.
fn drawn_order(text: &str) -> String {
    let mut readable = String::new();
    text.chars().for_each(|c| push_readable(c, &mut readable));
    match readable.chars().any(is_right_to_left) {
        true => super::bidi::reorder(&readable, true),
        false => readable,
    }
}
