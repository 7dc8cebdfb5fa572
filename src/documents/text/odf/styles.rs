//! The styles of an OpenDocument file, as far as they change what its text means.

use std::collections::HashMap;

use crate::documents::text::markup::{
    LEVELS, Level, ListLevels, NumberFormat, Script, Style, SymbolFont,
};
use crate::documents::xml::Attributes;

/// The list style that numbers headings.
pub const OUTLINE: &str = "Outline";
/// Ends a circle of styles that inherit from one another.
const MAX_ANCESTORS: usize = 16;

#[derive(Default)]
pub struct Styles {
    by_name: HashMap<String, Definition>,
    /// The symbol fonts, by the names that the file gives them.
    fonts: HashMap<String, SymbolFont>,
    pub lists: HashMap<String, ListLevels>,
    /// The name of the style that is being defined; empty between definitions.
    defining: String,
}

#[derive(Default)]
struct Definition {
    parent: Option<String>,
    script: Option<Script>,
    struck: Option<bool>,
    hidden: Option<bool>,
    symbol_font: Option<Option<SymbolFont>>,
}

impl Styles {
    pub fn define(&mut self, element: &str, attributes: Attributes) {
        let text = |name: &str| attributes.text(name);
        match element {
            "style" => {
                self.defining = text("name").unwrap_or_default();
                let definition = Definition {
                    parent: text("parent-style-name"),
                    ..Definition::default()
                };
                self.by_name.insert(self.defining.clone(), definition);
            }
            "font-face" => {
                let family = text("font-family").unwrap_or_default();
                let font = SymbolFont::named(family.trim_matches('\''));
                self.fonts.extend(text("name").zip(font));
            }
            "default-style" => self.defining.clear(),
            "list-style" => self.defining = text("name").unwrap_or_default(),
            "outline-style" => self.defining = OUTLINE.to_owned(),
            // ODF has a tenth level, which must not take the place of the ninth.
            _ if element.contains("-level-style") && attributes.get("level") > Some(LEVELS) => {}
            "list-level-style-number" | "outline-level-style" => self.define_level(attributes),
            "list-level-style-bullet" | "list-level-style-image" => {
                self.level(attributes).format = NumberFormat::Bullet;
            }
            "text-properties" if let Some(style) = self.by_name.get_mut(&self.defining) => {
                style.script = text("text-position").map(|position| script(&position));
                style.struck = text("text-line-through-style").map(|line| line != "none");
                style.hidden = text("display").map(|display| display == "none");
                style.symbol_font = text("font-name").map(|name| self.fonts.get(&name).copied());
            }
            "drawing-page-properties" if let Some(style) = self.by_name.get_mut(&self.defining) => {
                style.hidden = Some(attributes.is("visibility", "hidden"));
            }
            _ => {}
        }
    }

    fn level(&mut self, attributes: Attributes) -> &mut Level {
        let levels = self.lists.entry(self.defining.clone()).or_default();
        &mut levels.0[level_number(attributes) - 1]
    }

    fn define_level(&mut self, attributes: Attributes) {
        let text = |name: &str| attributes.text_or_empty(name);
        let last = level_number(attributes);
        let shown: usize = attributes.get("display-levels").unwrap_or(1);
        let places = (last + 1 - shown.clamp(1, last)..=last).map(|place| format!("%{place}"));
        let places = places.collect::<Vec<_>>().join(".");
        let format = NumberFormat::starting_with(&text("num-format"));
        *self.level(attributes) = Level {
            is_legal: false,
            start: attributes.get("start-value").unwrap_or(1),
            format,
            pattern: match format {
                NumberFormat::None => String::new(),
                _ => text("num-prefix") + &places + &text("num-suffix"),
            },
            latest: None,
        };
    }

    /// The look of text in the named style, inside text that looks like `outer`.
    pub fn apply(&self, name: &str, outer: Style) -> Style {
        let parent = |style: &&Definition| self.by_name.get(style.parent.as_ref()?);
        let ancestors = std::iter::successors(self.by_name.get(name), parent);
        let ancestors: Vec<&Definition> = ancestors.take(MAX_ANCESTORS).collect();
        ancestors.iter().rfold(outer, |outer, own| Style {
            script: own.script.unwrap_or(outer.script),
            struck: own.struck.unwrap_or(outer.struck),
            hidden: own.hidden.unwrap_or(outer.hidden),
            symbol_font: own.symbol_font.unwrap_or(outer.symbol_font),
        })
    }
}

fn level_number(attributes: Attributes) -> usize {
    attributes.get("level").unwrap_or(1).clamp(1, LEVELS)
}

/// A position is `super`, `sub` or a percentage of the font's height, and then a size.
fn script(position: &str) -> Script {
    match position.split([' ', '%']).next() {
        Some("0") | None => Script::Normal,
        Some(height) if height == "sub" || height.starts_with('-') => Script::Lowered,
        Some(_) => Script::Raised,
    }
}
