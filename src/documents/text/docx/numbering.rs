//! The lists of a Word document, as `numbering.xml` defines them.

use std::collections::HashMap;

use super::styles::is_on;
use crate::documents::text::markup::{LEVELS, ListLevels, NumberFormat};
use crate::documents::xml::Node;

#[derive(Default)]
pub struct Numbering {
    schemes: HashMap<u32, ListLevels>,
    lists: HashMap<u32, List>,
    /// The scheme and level of each style that numbers its paragraphs.
    styles: HashMap<String, (u32, usize)>,
    /// The list style that each scheme without levels points to, and the scheme of each list style.
    linked_styles: HashMap<u32, String>,
    style_schemes: HashMap<String, u32>,
    /// The scheme, list and level whose definition is being read.
    defining: (Option<u32>, u32, usize),
}

/// Lists of one scheme count on from one another, unless they restart a level.
#[derive(Default)]
struct List {
    scheme: u32,
    restarts: [Option<u16>; LEVELS],
}

impl Numbering {
    pub fn define(&mut self, node: Node) {
        let Node::Open(name, attributes) = node else {
            return;
        };
        let (scheme, list, depth) = self.defining;
        let level = scheme.map(|scheme| &mut self.schemes.entry(scheme).or_default().0[depth]);
        let text = || attributes.text_or_empty("val");
        match (name, level) {
            ("abstractNum", _) => self.defining.0 = attributes.get("abstractNumId"),
            ("num", _) => self.defining = (None, attributes.get("numId").unwrap_or(0), 0),
            ("lvl" | "lvlOverride", _) => {
                self.defining.2 = attributes.get("ilvl").unwrap_or(0).min(LEVELS - 1);
            }
            ("start", Some(level)) => level.start = attributes.get("val").unwrap_or(0),
            ("numFmt", Some(level)) => level.format = number_format(&text()),
            ("lvlText", Some(level)) => level.pattern = text(),
            ("isLgl", Some(level)) => level.is_legal = is_on(attributes),
            ("numStyleLink", _) => self.linked_styles.extend(scheme.zip(Some(text()))),
            ("styleLink", _) => self.style_schemes.extend(Some(text()).zip(scheme)),
            ("pStyle", _) => self
                .styles
                .extend(scheme.map(|scheme| (text(), (scheme, depth)))),
            ("abstractNumId", _) => {
                self.lists.entry(list).or_default().scheme = attributes.get("val").unwrap_or(0);
            }
            ("startOverride", _) => {
                self.lists.entry(list).or_default().restarts[depth] = attributes.get("val");
            }
            _ => {}
        }
    }

    /// Counts the paragraph if it is in a list, and gives what stands before its text.
    pub fn next_label(
        &mut self,
        list: Option<u32>,
        level: Option<usize>,
        style: &str,
    ) -> Option<String> {
        let by_style = self.styles.get(style).copied();
        let depth = level.or(by_style.map(|(_, depth)| depth)).unwrap_or(0);
        let (scheme, restart) = match list {
            Some(list) => {
                let list = self.lists.get_mut(&list)?;
                (list.scheme, list.restarts.get_mut(depth)?.take())
            }
            None => (by_style?.0, None),
        };
        let linked = self.linked_styles.get(&scheme);
        let scheme = linked
            .and_then(|style| self.style_schemes.get(style))
            .unwrap_or(&scheme);
        self.schemes.get_mut(scheme)?.next_label(depth, restart)
    }
}

fn number_format(name: &str) -> NumberFormat {
    match name {
        "none" => NumberFormat::None,
        "bullet" => NumberFormat::Bullet,
        "lowerLetter" => NumberFormat::LowerLetter,
        "upperLetter" => NumberFormat::UpperLetter,
        "lowerRoman" => NumberFormat::LowerRoman,
        "upperRoman" => NumberFormat::UpperRoman,
        "decimalZero" => NumberFormat::TwoDigits,
        _ => NumberFormat::Decimal,
    }
}
