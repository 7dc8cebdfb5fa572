//! What is added to a page and is not part of its own text: form values, comments and links.

use std::collections::HashSet;

use hayro::hayro_interpret::{RectExt, TransformExt};
use hayro::hayro_syntax::object::{Array, Dict, Name, Object, Rect};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo;

use super::spans::Place;
use super::strings::{decode, text_string};
use crate::documents::text::markup::checkbox;

const HIDDEN_FLAG: u32 = 2;
/// Ends a circle of fields that are one another's parents.
const MAX_ANCESTORS: usize = 16;

/// Form values and typed text, each with its place on the page, so that it stands by its label.
pub fn placed(page: &Page) -> Vec<(String, Place)> {
    /// The size of ordinary type, in points.
    const SIZE: f64 = 10.0;
    let upright = page.initial_transform(true).to_kurbo();
    let placed = all(page).filter_map(|annotation| {
        let area = upright.transform_rect_bbox(area(&annotation)?.to_kurbo());
        let first_line = area.height().min(2.0 * SIZE);
        let place = Place {
            direction: 0,
            left: area.x0 as f32,
            right: area.x1 as f32,
            baseline: (area.y0 + first_line / 2.0 + 0.3 * SIZE) as f32,
            size: SIZE as f32,
        };
        Some((format!("[{}]", describe(&annotation, "")?), place))
    });
    placed.collect()
}

/// One line for each of the others. A link whose target is written in `page_text` needs none.
pub fn lines(page: &Page, page_text: &str) -> String {
    // Each line of a link repeats its target.
    let mut seen = HashSet::new();
    let others = all(page).filter(|annotation| area(annotation).is_none());
    let lines = others.filter_map(|annotation| describe(&annotation, page_text));
    let lines = lines.filter(|line| seen.insert(line.clone()));
    lines.map(|line| format!("[{line}]\n")).collect()
}

/// The areas of the page that reviewers have struck out.
pub fn struck_areas(page: &Page) -> Vec<kurbo::Rect> {
    let upright = page.initial_transform(true).to_kurbo();
    let is_strike = |annotation: &Dict| {
        annotation
            .get::<Name>("Subtype")
            .is_some_and(|kind| kind.as_str() == "StrikeOut")
            && !is_hidden(annotation)
    };
    let areas = all(page)
        .filter(is_strike)
        .flat_map(|strike| marked_lines(&strike));
    areas
        .map(|area| upright.transform_rect_bbox(area))
        .collect()
}

/// A mark on text lists four corners for each line, since its `Rect` covers those lines whole.
fn marked_lines(annotation: &Dict) -> Vec<kurbo::Rect> {
    let corners = annotation.get::<Vec<f64>>("QuadPoints").unwrap_or_default();
    let bounds = |&[x1, y1, x2, y2, x3, y3, x4, y4]: &[f64; 8]| {
        kurbo::Rect::from_points((x1, y1), (x2, y2))
            .union_pt((x3, y3))
            .union_pt((x4, y4))
    };
    match corners.as_chunks().0 {
        [] => Vec::from_iter(annotation.get::<Rect>("Rect").map(|area| area.to_kurbo())),
        lines => lines.iter().map(bounds).collect(),
    }
}

fn is_hidden(annotation: &Dict) -> bool {
    annotation.get::<u32>("F").unwrap_or(0) & HIDDEN_FLAG != 0
}

fn all<'a>(page: &Page<'a>) -> impl Iterator<Item = Dict<'a>> + use<'a> {
    let annotations = page.raw().get::<Array>("Annots");
    let dictionaries = annotations.iter().flat_map(Array::filter_iter);
    dictionaries.collect::<Vec<_>>().into_iter()
}

/// `None` unless the annotation shows its text on the page.
fn area(annotation: &Dict) -> Option<Rect> {
    let kind = annotation.get::<Name>("Subtype")?;
    matches!(kind.as_str(), "Widget" | "FreeText").then(|| annotation.get("Rect"))?
}

fn describe(annotation: &Dict, page_text: &str) -> Option<String> {
    let text = |key: &str| text_string(annotation, key).filter(|text| !text.trim().is_empty());
    let by = text("T").map_or(String::new(), |author| format!(" by {author}"));
    let (label, content) = match annotation.get::<Name>("Subtype")?.as_str() {
        "Widget" => field(annotation)?,
        "Link" => {
            let target = text_string(&annotation.get("A")?, "URI")?;
            let bare = target.trim_start_matches("mailto:").trim_end_matches('/');
            (!page_text.contains(bare)).then(|| ("Link".to_owned(), target.clone()))?
        }
        "Popup" => return None,
        "FreeText" => ("Text typed onto the page".to_owned(), text("Contents")?),
        "FileAttachment" => {
            let file: Dict = annotation.get("FS")?;
            (
                "Attached file, not read".to_owned(),
                text_string(&file, "F")?,
            )
        }
        "Stamp" => {
            let name = || Some(annotation.get::<Name>("Name")?.as_str().to_owned());
            let content = text("Contents").or_else(name);
            (format!("Stamp{by}"), content.unwrap_or("a picture".into()))
        }
        kind @ ("StrikeOut" | "Highlight" | "Ink" | "Redact") => {
            let content = text("Contents").unwrap_or("look at the page to see where".into());
            (format!("{kind} mark{by}"), content)
        }
        _ => (format!("Comment{by}"), text("Contents")?),
    };
    let hidden = if is_hidden(annotation) {
        ", hidden"
    } else {
        ""
    };
    let content = content.trim().replace(['\r', '\n'], " ");
    Some(format!("{label}{hidden}: {content}"))
}

fn field(widget: &Dict) -> Option<(String, String)> {
    let parents = std::iter::successors(Some(widget.clone()), |field| field.get("Parent"));
    let fields: Vec<Dict> = parents.take(MAX_ANCESTORS).collect();
    let name = |key: &str| fields.iter().find_map(|field| text_string(field, key));
    // Each button of a group has the group's value, and a state of its own.
    let value = match widget.get::<Name>("AS").as_ref().map(Name::as_str) {
        Some("Off") => checkbox(false).to_owned(),
        Some(state) => format!("{} {state}", checkbox(true)),
        None => value_text(fields.iter().find_map(|field| field.get("V"))?)?,
    };
    let name = name("TU")
        .filter(|name| !name.is_empty())
        .or_else(|| name("T"));
    (!value.is_empty()).then_some((format!("Field {}", name?), value))
}

fn value_text(value: Object) -> Option<String> {
    Some(match value {
        Object::String(text) => decode(text.as_bytes()),
        Object::Name(name) => name.as_str().to_owned(),
        Object::Stream(stream) => decode(&stream.decoded().ok()?),
        Object::Array(choices) => {
            let choices = choices.filter_iter::<hayro::hayro_syntax::object::String>();
            let choices: Vec<String> = choices.map(|text| decode(text.as_bytes())).collect();
            choices.join(", ")
        }
        // Only a signature has a dictionary as its value.
        Object::Dict(_) => "signed (not verified)".to_owned(),
        _ => return None,
    })
}
