//! The text of one XML part of an OpenDocument file.

use std::collections::HashMap;

use super::styles::{OUTLINE, Styles};
use crate::documents::text::markup::{
    CellSpan, Equation, Markdown, Style, checkbox, heading_prefix,
};
use crate::documents::xml::{Attributes, Node};

/// Bounds what one element that repeats a space or a cell can add to the text.
const MAX_REPEATS: usize = 64;

pub struct Content<'a> {
    pub has_deletions: bool,
    styles: &'a mut Styles,
    objects: &'a HashMap<String, String>,
    output: Markdown,
    /// One for each open element.
    open: Vec<Scope>,
    equation: Equation,
    /// The style of each open list.
    lists: Vec<String>,
    /// A list item is counted at its first paragraph, since it may hold only a deeper list. This
    /// is the number that it restarts at, if any.
    uncounted_item: Option<Option<u16>>,
    /// The text of each form control, by its id.
    controls: HashMap<String, String>,
    slides: usize,
    /// A frame holds a picture or an object, and then stand-ins for it.
    frame_is_filled: bool,
}

#[derive(Default)]
struct Scope {
    style: Style,
    holds_text: bool,
    is_skipped: bool,
    is_frame: bool,
    /// Beside headers and footers, the template of a page or slide holds only sample text.
    is_template: bool,
    /// Where the element's text begins.
    start: usize,
    link: Option<String>,
    repeats: usize,
}

impl<'a> Content<'a> {
    pub fn new(styles: &'a mut Styles, objects: &'a HashMap<String, String>) -> Self {
        Self {
            has_deletions: false,
            styles,
            objects,
            output: Markdown::default(),
            open: Vec::new(),
            equation: Equation::default(),
            lists: Vec::new(),
            uncounted_item: None,
            controls: HashMap::new(),
            slides: 0,
            frame_is_filled: false,
        }
    }

    pub fn finish(self) -> String {
        self.output.finish()
    }

    pub fn read(&mut self, node: Node) {
        let outer = self.open.last();
        let is_skipped = outer.is_some_and(|outer| outer.is_skipped);
        match node {
            _ if self.equation.is_open() || matches!(node, Node::Open("math", _)) => {
                let equation = self.equation.read(&node);
                self.output.write_plain(&equation.unwrap_or_default());
            }
            Node::Open(name, attributes) => {
                let mut scope = Scope {
                    style: outer.map(|outer| outer.style).unwrap_or_default(),
                    holds_text: outer.is_some_and(|outer| outer.holds_text),
                    is_skipped: is_skipped
                        || (outer.is_some_and(|outer| outer.is_template)
                            && !name.starts_with("header")
                            && !name.starts_with("footer")),
                    ..Scope::default()
                };
                if !scope.is_skipped {
                    self.open_text(name, attributes, &mut scope);
                    self.open_structure(name, attributes, &mut scope);
                    self.open_drawing(name, attributes, &mut scope);
                }
                scope.start = self.output.position();
                self.open.push(scope);
            }
            Node::Close(name) => {
                if let Some(scope) = self.open.pop().filter(|scope| !scope.is_skipped) {
                    self.close(name, scope);
                }
            }
            Node::Text(text) => {
                if let Some(scope) = outer.filter(|outer| outer.holds_text && !is_skipped) {
                    self.output.write(&text.replace('\n', " "), scope.style);
                }
            }
        }
    }

    fn open_text(&mut self, name: &str, attributes: Attributes, scope: &mut Scope) {
        match name {
            "p" | "h" | "span" => {
                let style = attributes.text_or_empty("style-name");
                scope.style = self.styles.apply(&style, scope.style);
                scope.holds_text = true;
            }
            "a" => scope.link = attributes.text("href"),
            "s" => {
                let count = attributes.get("c").unwrap_or(1).min(MAX_REPEATS);
                self.output.write(&" ".repeat(count), scope.style);
            }
            "tab" => self.output.write("\t", scope.style),
            "line-break" | "text-box" => self.output.end_line(),
            "section" => scope.style.hidden |= attributes.is("display", "none"),
            "hidden-text" => scope.style.hidden |= attributes.is("is-hidden", "true"),
            "note" | "annotation" => {
                *scope = Scope::default();
                let label = if name == "note" { "Note" } else { "Comment" };
                self.output.open_aside(label);
            }
            "header" | "header-first" => self.output.start_line("[Page header]\n".to_owned()),
            "footer" | "footer-first" => self.output.start_line("[Page footer]\n".to_owned()),
            "param" if attributes.is("name", "Checkbox_Checked") => {
                self.output
                    .write_plain(checkbox(attributes.is("value", "true")));
            }
            "creator" => scope.holds_text = true,
            "deletion" => (self.has_deletions, scope.is_skipped) = (true, true),
            "master-page" => scope.is_template = true,
            "page-number" | "note-citation" | "change-info" | "handout-master" | "binary-data" => {
                scope.is_skipped = true;
            }
            _ => self.styles.define(name, attributes),
        }
    }

    fn open_structure(&mut self, name: &str, attributes: Attributes, scope: &mut Scope) {
        match name {
            "p" | "h" => self.label_paragraph(name == "h", attributes),
            "list" => {
                let style = attributes.text("style-name");
                let style = style.or_else(|| self.lists.last().cloned());
                let style = style.unwrap_or_default();
                let goes_on = !self.lists.is_empty()
                    || attributes.is("continue-numbering", "true")
                    || attributes.text("continue-list").is_some();
                if let Some(levels) = self.styles.lists.get_mut(&style).filter(|_| !goes_on) {
                    levels.0.iter_mut().for_each(|level| level.latest = None);
                }
                self.lists.push(style);
            }
            "list-item" => self.uncounted_item = Some(attributes.get("start-value")),
            "table" => self.output.open_table(),
            "table-cell" | "covered-table-cell" => {
                scope.repeats = attributes.get("number-columns-repeated").unwrap_or(1);
                self.output.open_cell();
            }
            _ => {}
        }
    }

    fn label_paragraph(&mut self, is_heading: bool, attributes: Attributes) {
        let level = is_heading.then(|| attributes.get("outline-level").unwrap_or(1_usize).max(1));
        let item = match (self.uncounted_item.take(), self.lists.last(), level) {
            (Some(restart), Some(list), _) => Some((list.as_str(), self.lists.len(), restart)),
            (_, None, Some(level)) if !attributes.is("is-list-header", "true") => {
                Some((OUTLINE, level, attributes.get("start-value")))
            }
            _ => None,
        };
        let number = item.and_then(|(list, depth, restart)| {
            let levels = self.styles.lists.get_mut(list)?;
            levels.next_label(depth - 1, restart)
        });
        let prefix: String = level
            .map(heading_prefix)
            .into_iter()
            .chain(number)
            .collect();
        if !prefix.is_empty() {
            self.output.start_line(prefix);
        }
    }

    fn open_drawing(&mut self, name: &str, attributes: Attributes, scope: &mut Scope) {
        let text = |name: &str| attributes.text_or_empty(name);
        match name {
            "page" => {
                self.slides += 1;
                let page = self.styles.apply(&text("style-name"), scope.style);
                let hidden = if page.hidden { ", hidden" } else { "" };
                self.output.end_paragraph();
                self.output
                    .write_block(&format!("[Slide {}{hidden}]", self.slides));
            }
            "frame" => {
                (self.frame_is_filled, scope.holds_text, scope.is_frame) = (false, false, true);
                match text("class").as_str() {
                    _ if attributes.is("placeholder", "true") => scope.is_skipped = true,
                    "page-number" => scope.is_skipped = true,
                    "title" => self.output.start_line(heading_prefix(2)),
                    "notes" => self.output.start_line("[Speaker notes]\n".to_owned()),
                    _ => {}
                }
            }
            "table" => self.frame_is_filled = true,
            "chart" if attributes.text("class").is_some() => self.output.write_block("[Chart]"),
            "image" | "object" | "object-ole" if !self.frame_is_filled => {
                self.frame_is_filled = true;
                match self.objects.get(text("href").trim_matches(['.', '/'])) {
                    Some(object) if object.trim().contains('\n') => self.output.write_block(object),
                    Some(object) => self.output.write_plain(object.trim()),
                    None if name == "image" => self.output.placeholder("Picture", ""),
                    None => self.output.placeholder("Embedded object", ""),
                }
            }
            // A picture's description. In a chart's cells it only names a range.
            "desc" if self.open.last().is_some_and(|outer| outer.is_frame) => {
                scope.holds_text = true;
                self.output.open_aside("Description");
            }
            "desc" => scope.is_skipped = true,
            "checkbox" | "radio" => {
                let ticked =
                    text("current-state") == "checked" || text("current-selected") == "true";
                let control = format!("{} {}", checkbox(ticked), text("label"));
                self.controls.insert(text("id"), control);
            }
            "text" | "textarea" | "formatted-text" | "combobox" => {
                self.controls.insert(text("id"), text("current-value"));
            }
            "control" if let Some(control) = self.controls.get(&text("control")) => {
                self.output.write_plain(control);
            }
            _ => {}
        }
    }

    fn close(&mut self, name: &str, scope: Scope) {
        match name {
            "p" | "h" => self.output.start_line(String::new()),
            "a" => self
                .output
                .close_link(scope.start, &scope.link.unwrap_or_default()),
            "creator" => self.output.write_plain(": "),
            "note" | "annotation" | "desc" => self.output.close_aside(),
            "list" => _ = self.lists.pop(),
            "table-cell" | "covered-table-cell" => {
                let text = self.output.since(scope.start).to_owned();
                self.output.close_cell(CellSpan::columns(1));
                for _ in 1..scope.repeats.min(MAX_REPEATS) {
                    self.output.open_cell();
                    self.output.write_plain(&text);
                    self.output.close_cell(CellSpan::columns(1));
                }
            }
            "table-row" => self.output.close_row(false),
            "table" => self.output.close_table(),
            _ => {}
        }
    }
}
