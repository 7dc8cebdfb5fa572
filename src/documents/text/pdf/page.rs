//! The text of one page, and whether that text can stand for the page.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro::hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, InterpreterWarning, RenderContent,
    TransformExt, interpret_page,
};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::Rect;

use super::bidi::is_mostly_right_to_left;
use super::content::PageContent;
use super::lines::{self, Line};
use super::spans::{Marks, NarrowGap, Span};
use super::tables::EarlierRows;
use super::{annotations, columns, strikes, tables};

/// A scanner's stamp or a page number has fewer glyphs.
const STAMP_GLYPHS: usize = 120;
/// As shares of the page: a logo is smaller than a picture, and a picture than a scan.
const PICTURE_SHARE: f64 = 0.02;
const SCAN_SHARE: f64 = 0.4;
/// Rounded boxes and bullets are fewer curved shapes than a drawing has.
const DRAWING_CURVES: usize = 20;
/// In points.
const WATERMARK_SIZE: f32 = 30.0;
/// A chart may have thousands of small marks, and each is compared with all text.
const MAX_BOXES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Quality {
    Sound,
    /// The page is a picture, with little or no text.
    Scanned,
    /// The page is a picture, and its text is what OCR made of that.
    Recognised,
    /// A font is missing, or does not say which characters it draws.
    Untrusted,
    Damaged,
}

pub fn read<'a>(
    page: &Page<'a>,
    cache: &InterpreterCache<'a>,
    earlier_rows: &mut EarlierRows,
) -> (String, Quality) {
    let mut struck = annotations::struck_areas(page);
    let (mut content, lacks_font) = interpret(page, cache, struck.clone());
    // A line may be drawn after the glyphs that it strikes, so such a page is read a second time.
    let by_lines = strikes::struck_areas(std::mem::take(&mut content.rules), content.spans.spans());
    if !by_lines.is_empty() {
        struck.extend(by_lines);
        content = interpret(page, cache, struck).0;
    }
    let quality = quality(&content, lacks_font, page);
    for (text, place) in annotations::placed(page) {
        content.spans.add(&text, place, Marks::default());
    }
    let (mut spans, narrow_gap) = std::mem::take(&mut content.spans).finish();
    if quality == Quality::Recognised {
        spans.iter_mut().for_each(|span| span.marks.hidden = false);
    }
    let mut text = lay_out(&spans, narrow_gap, earlier_rows);
    if quality == Quality::Sound {
        text += &picture_note(&content);
        text += box_note(&content.boxes, &spans);
    }
    text += &annotations::lines(page, &text);
    if text.is_empty() && quality == Quality::Sound {
        text += "[Blank]\n";
    }
    (text, quality)
}

fn interpret<'a>(
    page: &Page<'a>,
    cache: &InterpreterCache<'a>,
    struck_areas: Vec<Rect>,
) -> (PageContent, bool) {
    let lacks_font = Arc::new(AtomicBool::new(false));
    let flag = lacks_font.clone();
    let settings = InterpreterSettings {
        render_content: RenderContent::PAGE,
        warning_sink: Arc::new(move |warning| {
            let is_font = matches!(warning, InterpreterWarning::UnsupportedFont);
            flag.fetch_or(is_font, Ordering::Relaxed);
        }),
        ..InterpreterSettings::default()
    };
    let (width, height) = page.render_dimensions();
    let area = Rect::new(0.0, 0.0, width.into(), height.into());
    let upright = page.initial_transform(true).to_kurbo();
    let mut context = Context::new(upright, area, cache, page.xref(), settings);
    let mut content = PageContent::new(area, struck_areas);
    interpret_page(page, &mut context, &mut content);
    (content, lacks_font.load(Ordering::Relaxed))
}

fn quality(content: &PageContent, lacks_font: bool, page: &Page) -> Quality {
    let pictured: f64 = content
        .pictures
        .iter()
        .map(|p| content.share_of_page(*p))
        .sum();
    let is_picture = pictured > SCAN_SHARE || content.curves.0 > 5 * DRAWING_CURVES;
    if lacks_font || (content.unknown_glyphs > 2 && content.unknown_glyphs * 20 > content.glyphs) {
        Quality::Untrusted
    } else if content.glyphs == 0 && !content.backgrounds.is_empty() {
        Quality::Scanned
    } else if pictured > PICTURE_SHARE && content.invisible_glyphs * 2 > content.glyphs {
        Quality::Recognised
    } else if is_picture && content.glyphs < STAMP_GLYPHS {
        Quality::Scanned
    } else if page.raw().contains_key("Contents") && page.page_stream().is_none() {
        Quality::Damaged
    } else {
        Quality::Sound
    }
}

/// A watermark, and text that runs in another direction than most, come after the rest.
fn lay_out(spans: &[Span], narrow_gap: NarrowGap, earlier_rows: &mut EarlierRows) -> String {
    let right_to_left = is_mostly_right_to_left(spans.iter().map(|span| span.text.as_str()));
    let mut by_direction: BTreeMap<(bool, i16), Vec<&Span>> = BTreeMap::new();
    for span in spans {
        by_direction
            .entry((is_watermark(span, spans), span.place.direction))
            .or_default()
            .push(span);
    }
    let mut groups: Vec<Vec<&Span>> = by_direction.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let mut regions = Vec::new();
    for group in groups {
        columns::split(lines::group(group), right_to_left, 0, &mut regions);
    }
    let mut text = String::new();
    for region in regions {
        let line = |spans: &Vec<&Span>| Line::new(spans, narrow_gap, right_to_left);
        text.extend((!text.is_empty()).then_some('\n'));
        tables::write(
            &region.iter().map(line).collect::<Vec<_>>(),
            earlier_rows,
            &mut text,
        );
    }
    text
}

/// Whether the span is in very large type, and much smaller text is written across it.
fn is_watermark(span: &Span, spans: &[Span]) -> bool {
    let own = span.place;
    let is_across = |Span { place, .. }: &Span| {
        place.direction == own.direction
            && place.size * 3.0 < own.size
            && (own.baseline - 0.7 * own.size..own.baseline).contains(&place.baseline)
            && place.right.min(own.right) - place.left.max(own.left) > 0.3 * place.size
    };
    own.size >= WATERMARK_SIZE && span.text.chars().nth(1).is_some() && spans.iter().any(is_across)
}

/// A printed form draws its boxes and their ticks as shapes.
fn box_note(boxes: &[Rect], spans: &[Span]) -> &'static str {
    let has_label = |area: &Rect| {
        spans.iter().any(|Span { place, .. }| {
            let [left, right, em] = [place.left, place.right, place.size].map(f64::from);
            let gap = (left - area.x1).max(area.x0 - right);
            (area.y0..area.y1).contains(&place.middle().y) && (-1.0..2.0 * em).contains(&gap)
        })
    };
    match boxes.iter().take(MAX_BOXES).any(has_label) {
        true => {
            "[This page has drawn boxes, whose ticks are not in the text. read_file with `page` shows them.]\n"
        }
        false => "",
    }
}

fn picture_note(content: &PageContent) -> String {
    let is_large = |area: &Rect| content.share_of_page(*area) > PICTURE_SHARE;
    let (curves, covered) = content.curves;
    let has_drawing = curves > DRAWING_CURVES && covered.as_ref().is_some_and(is_large);
    let shown = match content
        .pictures
        .iter()
        .filter(|area| is_large(area))
        .count()
    {
        0 if has_drawing => "a drawing".to_owned(),
        0 => return String::new(),
        1 => "a picture".to_owned(),
        count => format!("{count} pictures"),
    };
    format!("[This page has {shown}. read_file with `page` shows it.]\n")
}
