//! The colours of text and of what lies behind it, which tell whether a reader can see the text.

use crate::documents::xml::Attributes;

pub type Rgb = [u8; 3];

const WHITE: Rgb = [255; 3];
/// Colours whose channels differ by no more than this look the same.
const UNSEEN_DIFFERENCE: u8 = 20;

#[derive(Clone, Copy)]
pub enum Background {
    Plain(Rgb),
    /// A pattern, a picture or a fill that we do not follow. Any text counts as visible on it.
    Unknown,
}

impl Background {
    /// Reads `<w:shd>`. `None` lets what is behind show through.
    pub fn of_shading(shading: Attributes) -> Option<Self> {
        match shading.text("val").as_deref() {
            Some("nil") => None,
            Some("clear") | None => colour(shading, "fill").map(Self::Plain),
            Some("solid") => Some(colour(shading, "color").map_or(Self::Unknown, Self::Plain)),
            Some(_) => Some(Self::Unknown),
        }
    }

    pub fn of_highlight(highlight: Attributes) -> Option<Self> {
        match highlight.text("val")?.as_str() {
            "none" => None,
            "white" => Some(Self::Plain(WHITE)),
            "black" => Some(Self::Plain([0; 3])),
            _ => Some(Self::Unknown),
        }
    }

    pub fn hides(self, text: Rgb) -> bool {
        let is_alike = |(a, b): (u8, u8)| a.abs_diff(b) <= UNSEEN_DIFFERENCE;
        matches!(self, Self::Plain(behind) if behind.into_iter().zip(text).all(is_alike))
    }
}

/// `None` for `auto`, with which Word chooses a colour that can be read.
pub fn colour(attributes: Attributes, name: &str) -> Option<Rgb> {
    let number = u32::from_str_radix(&attributes.text(name)?, 16).ok()?;
    let [_, rgb @ ..] = number.to_be_bytes();
    Some(rgb)
}

/// Follows the elements of a document, to know what lies behind the current paragraph.
#[derive(Default)]
pub struct Backgrounds {
    page_colour: Option<Rgb>,
    /// Whether a picture or shape was put behind the text of the current page.
    page_has_drawing: bool,
    /// The fill of each open table, row, cell, text box and paragraph.
    fills: Vec<Option<Background>>,
    in_run_properties: bool,
}

impl Backgrounds {
    pub fn open(&mut self, element: &str, attributes: Attributes) {
        match element {
            "tbl" | "tr" | "tc" | "p" => self.fills.push(None),
            "txbxContent" => self.fills.push(Some(Background::Unknown)),
            "rPr" => self.in_run_properties = true,
            "shd" if !self.in_run_properties => self.set_fill(Background::of_shading(attributes)),
            "background" => self.page_colour = colour(attributes, "color"),
            "anchor" if attributes.is("behindDoc", "1") => self.page_has_drawing = true,
            "br" if attributes.is("type", "page") => self.page_has_drawing = false,
            "lastRenderedPageBreak" => self.page_has_drawing = false,
            _ => {}
        }
    }

    pub fn close(&mut self, element: &str) {
        match element {
            "tbl" | "tr" | "tc" | "p" | "txbxContent" => _ = self.fills.pop(),
            "rPr" => self.in_run_properties = false,
            _ => {}
        }
    }

    /// Sets the fill of the innermost open element.
    pub fn set_fill(&mut self, fill: Option<Background>) {
        if let Some(innermost) = self.fills.last_mut() {
            *innermost = fill;
        }
    }

    pub fn current(&self) -> Background {
        match self.fills.iter().rev().flatten().next() {
            Some(fill) => *fill,
            None if self.page_has_drawing => Background::Unknown,
            None => Background::Plain(self.page_colour.unwrap_or(WHITE)),
        }
    }
}
