//! The styles of a Word document, as far as they change what its text means.

use std::collections::HashMap;

use super::colours::{Background, Rgb, colour};
use crate::documents::text::markup::{Script, Style, SymbolFont};
use crate::documents::xml::{Attributes, Node};

/// Ends a circle of styles that are based on one another.
const MAX_ANCESTORS: usize = 16;
/// In half points. Type of this size looks like a dotted line.
const UNREADABLE_SIZE: u16 = 4;

#[derive(Default)]
pub struct Styles {
    by_id: HashMap<String, Definition>,
    defining: Option<String>,
}

#[derive(Default)]
struct Definition {
    based_on: Option<String>,
    properties: Properties,
}

/// What a style, a paragraph or a run sets. `None` is inherited.
#[derive(Clone, Copy, Default)]
pub struct Properties {
    /// From 1; body text has 10.
    outline_level: Option<usize>,
    pub list: Option<u32>,
    pub list_level: Option<usize>,
    script: Option<Script>,
    struck: Option<bool>,
    hidden: Option<bool>,
    is_tiny: Option<bool>,
    colour: Option<Option<Rgb>>,
    highlight: Option<Background>,
    pub shading: Option<Background>,
    pub symbol_font: Option<Option<SymbolFont>>,
}

impl Styles {
    /// Takes the nodes of `styles.xml`.
    pub fn define(&mut self, node: Node) {
        match (node, &self.defining) {
            (Node::Open("style", attributes), _) => self.defining = attributes.text("styleId"),
            (Node::Close("style") | Node::Open("pPrChange" | "rPrChange", _), _) => {
                self.defining = None;
            }
            (Node::Open(name, attributes), Some(id)) => {
                let style = self.by_id.entry(id.clone()).or_default();
                match name {
                    "basedOn" => style.based_on = attributes.text("val"),
                    // A style's id is in the author's language, and its name in English.
                    "name" => {
                        let name = attributes.text_or_empty("val");
                        style.properties.outline_level = heading_level(&name);
                    }
                    _ => style.properties.set(name, attributes),
                }
            }
            _ => {}
        }
    }

    pub fn properties(&self, id: &str) -> Properties {
        let parent = |style: &&Definition| self.by_id.get(style.based_on.as_ref()?);
        let ancestors = std::iter::successors(self.by_id.get(id), parent).take(MAX_ANCESTORS);
        let by_id = Properties {
            outline_level: heading_level(id),
            ..Properties::default()
        };
        ancestors.fold(by_id, |own, style| own.or(style.properties))
    }
}

impl Properties {
    pub fn set(&mut self, element: &str, attributes: Attributes) {
        match element {
            "outlineLvl" => self.outline_level = attributes.get("val").map(|n: u8| n as usize + 1),
            "numId" => self.list = attributes.get("val"),
            "ilvl" => self.list_level = attributes.get("val"),
            "strike" | "dstrike" => {
                self.struck = Some(is_on(attributes) || self.struck == Some(true));
            }
            "vanish" => self.hidden = Some(is_on(attributes)),
            "sz" => {
                self.is_tiny = attributes
                    .get("val")
                    .map(|size: u16| size <= UNREADABLE_SIZE)
            }
            "color" => self.colour = Some(colour(attributes, "val")),
            "highlight" => self.highlight = Background::of_highlight(attributes),
            "shd" => self.shading = Background::of_shading(attributes).or(self.shading),
            "rFonts" => self.symbol_font = attributes.text("ascii").map(|n| SymbolFont::named(&n)),
            // In half points. A smaller shift only aligns a sign or a picture.
            "position" => match attributes.get::<i32>("val") {
                Some(6..) => self.script = Some(Script::Raised),
                Some(..=-6) => self.script = Some(Script::Lowered),
                _ => {}
            },
            "vertAlign" => {
                self.script = Some(match attributes.text("val").as_deref() {
                    Some("superscript") => Script::Raised,
                    Some("subscript") => Script::Lowered,
                    _ => Script::Normal,
                });
            }
            _ => {}
        }
    }

    pub fn or(self, inherited: Self) -> Self {
        Self {
            outline_level: self.outline_level.or(inherited.outline_level),
            list: self.list.or(inherited.list),
            list_level: self.list_level.or(inherited.list_level),
            script: self.script.or(inherited.script),
            struck: self.struck.or(inherited.struck),
            hidden: self.hidden.or(inherited.hidden),
            is_tiny: self.is_tiny.or(inherited.is_tiny),
            colour: self.colour.or(inherited.colour),
            highlight: self.highlight.or(inherited.highlight),
            shading: self.shading.or(inherited.shading),
            symbol_font: self.symbol_font.or(inherited.symbol_font),
        }
    }

    pub fn heading_level(self) -> Option<usize> {
        self.outline_level.filter(|level| *level <= 9)
    }

    /// Whether the text is too small to read, or has the colour of its background.
    pub fn is_invisible_on(self, paragraph: Background) -> bool {
        let background = self.highlight.or(self.shading).unwrap_or(paragraph);
        self.is_tiny == Some(true)
            || self
                .colour
                .flatten()
                .is_some_and(|text| background.hides(text))
    }

    pub fn style(self) -> Style {
        Style {
            script: self.script.unwrap_or_default(),
            struck: self.struck.unwrap_or(false),
            hidden: self.hidden.unwrap_or(false),
            symbol_font: self.symbol_font.flatten(),
        }
    }
}

/// Whether a switch such as `<w:strike/>` is on.
pub fn is_on(switch: Attributes) -> bool {
    !matches!(switch.text("val").as_deref(), Some("0" | "false" | "off"))
}

fn heading_level(name: &str) -> Option<usize> {
    let level = name.strip_prefix(['H', 'h'])?.strip_prefix("eading")?;
    level.trim().parse().ok()
}
