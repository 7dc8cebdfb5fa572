//! The text of one part of a Word document: its body, its notes or a page header.

use std::collections::HashMap;
use std::mem::take;

use super::colours::{Background, Backgrounds};
use super::fields::Field;
use super::numbering::Numbering;
use super::relationships::Relationships;
use super::styles::{Properties, Styles};
use crate::documents::text::markup::{CellSpan, Equation, Markdown, SymbolFont, heading_prefix};
use crate::documents::xml::{Attributes, Node};
use crate::domain::shorten;

/// How much of the passage that a comment is about is quoted with the comment.
const QUOTED_BYTES: usize = 120;

/// What the parts of one document share.
#[derive(Default)]
pub struct Document {
    pub numbering: Numbering,
    pub styles: Styles,
    pub has_deletions: bool,
    backgrounds: Backgrounds,
    /// The passage that each comment is about.
    commented: HashMap<String, String>,
}

pub struct Part<'a> {
    document: &'a mut Document,
    relationships: Relationships,
    output: Markdown,
    style_id: String,
    /// The properties of the paragraph's style, and those set on the paragraph or run itself.
    inherited: Properties,
    own: Properties,
    /// Whether the latest word of the paragraph cannot be seen for its colour or size.
    in_invisible_text: bool,
    /// Whether the paragraph so far has a tracked deletion.
    has_deletion: bool,
    mark: Mark,
    /// The paragraph goes on in the line, and under the number, of one whose mark was deleted.
    is_joined: bool,
    /// For each open text box, the unwritten label and the style of the paragraph that anchors it.
    anchors: Vec<(String, Properties)>,
    reading: Reading,
    equation: Equation,
    open_fields: Vec<Field>,
    /// Where each open link and each open comment's passage begins.
    open_links: Vec<(usize, String)>,
    open_comments: HashMap<String, usize>,
    /// How many columns each open cell covers.
    open_cells: Vec<usize>,
    picture_description: String,
    /// How deep we are inside an element whose content is left out.
    skipped_depth: usize,
}

/// The mark that ends a paragraph, which a tracked change may delete.
enum Mark {
    Kept,
    /// With the paragraph's properties until it has text, since only then does it take a number.
    Deleted(Option<Properties>),
}

#[derive(PartialEq)]
enum Reading {
    Markup,
    Text,
    FieldInstruction,
}

impl<'a> Part<'a> {
    pub fn new(document: &'a mut Document, relationships: Relationships) -> Self {
        Self {
            document,
            relationships,
            output: Markdown::default(),
            style_id: String::new(),
            inherited: Properties::default(),
            own: Properties::default(),
            in_invisible_text: false,
            has_deletion: false,
            mark: Mark::Kept,
            is_joined: false,
            anchors: Vec::new(),
            reading: Reading::Markup,
            equation: Equation::default(),
            open_fields: Vec::new(),
            open_links: Vec::new(),
            open_comments: HashMap::new(),
            open_cells: Vec::new(),
            picture_description: String::new(),
            skipped_depth: 0,
        }
    }

    pub fn finish(self) -> String {
        self.output.finish()
    }

    pub fn read(&mut self, node: Node) {
        match node {
            Node::Open(..) if self.skipped_depth > 0 => self.skipped_depth += 1,
            Node::Close(_) if self.skipped_depth > 0 => self.skipped_depth -= 1,
            _ if self.equation.is_open()
                || matches!(node, Node::Open("oMath" | "oMathPara", _)) =>
            {
                let equation = self.equation.read(&node);
                self.output.write_plain(&equation.unwrap_or_default());
            }
            Node::Open(name, attributes) => self.open(name, attributes),
            Node::Close(name) => self.close(name),
            Node::Text(text) if self.reading == Reading::Text => self.write(text),
            Node::Text(text) if self.reading == Reading::FieldInstruction => {
                if let Some(field) = self.open_fields.last_mut() {
                    field.instruction.push_str(text);
                }
            }
            Node::Text(_) => {}
        }
    }

    fn write(&mut self, text: &str) {
        if let Mark::Deleted(unlabelled) = &mut self.mark
            && let Some(paragraph) = unlabelled.take()
        {
            self.label_paragraph(paragraph);
            self.is_joined = true;
        }
        let properties = self.own.or(self.inherited);
        // Colour and size hide nothing of a space, so it goes with the word before it.
        if !text.trim().is_empty() {
            self.in_invisible_text =
                properties.is_invisible_on(self.document.backgrounds.current());
        }
        let mut style = properties.style();
        style.hidden |= self.in_invisible_text;
        self.output.write(text, style);
    }

    fn open(&mut self, name: &str, attributes: Attributes) {
        let text = |name: &str| attributes.text_or_empty(name);
        self.document.backgrounds.open(name, attributes);
        match name {
            "del" | "moveFrom" => {
                (self.document.has_deletions, self.skipped_depth) = (true, 1);
                self.has_deletion = true;
            }
            // A second copy for older programs, former styles, and tab stops.
            "Fallback" | "pPrChange" | "rPrChange" | "tcPrChange" | "trPrChange" | "tabs" => {
                self.skipped_depth = 1;
            }
            "p" => {
                (self.style_id, self.inherited, self.own) = Default::default();
                (self.has_deletion, self.mark) = (false, Mark::Kept);
            }
            "r" => self.own = Properties::default(),
            "pStyle" => {
                self.style_id = text("val");
                self.inherited = self.document.styles.properties(&self.style_id);
                self.document
                    .backgrounds
                    .set_fill(self.inherited.shading.take());
            }
            // A table's style may shade only some cells, such as those of the first row.
            "tblStyle"
                if self
                    .document
                    .styles
                    .properties(&text("val"))
                    .shading
                    .is_some() =>
            {
                self.document
                    .backgrounds
                    .set_fill(Some(Background::Unknown));
            }
            "rStyle" => self.own = self.own.or(self.document.styles.properties(&text("val"))),
            "t" => self.reading = Reading::Text,
            "tab" | "ptab" => self.write("\t"),
            "br" | "cr" => self.output.end_line(),
            "txbxContent" => {
                self.anchors
                    .push((self.output.take_prefix(), self.inherited));
                self.output.end_line();
            }
            "noBreakHyphen" => self.write("-"),
            "rt" => self.write("("),
            "sym" | "symEx" => {
                let code = u32::from_str_radix(&text("char"), 16).ok();
                self.own.symbol_font = Some(SymbolFont::named(&text("font")));
                self.write(&String::from_iter(code.and_then(char::from_u32)));
                self.own.symbol_font = None;
            }
            "tbl" => self.output.open_table(),
            "gridBefore" => {
                self.output.open_cell();
                let columns = attributes.get("val").unwrap_or(1);
                self.output.close_cell(CellSpan::columns(columns));
            }
            "tc" => {
                self.open_cells.push(1);
                self.is_joined = false;
                self.output.open_cell();
            }
            "gridSpan" if let Some(columns) = self.open_cells.last_mut() => {
                *columns = attributes.get("val").unwrap_or(1);
            }
            _ => {
                self.own.set(name, attributes);
                self.open_field(name, attributes);
                self.open_note(name, attributes);
                self.open_object(name, attributes);
            }
        }
    }

    fn open_field(&mut self, name: &str, attributes: Attributes) {
        match name {
            "hyperlink" => {
                let target = self.related(attributes, "id");
                self.open_links.push((self.output.position(), target));
            }
            "instrText" => self.reading = Reading::FieldInstruction,
            "fldChar" if attributes.is("fldCharType", "end") => self.close_field(),
            "fldChar" if attributes.is("fldCharType", "separate") => {}
            "fldChar" | "fldSimple" => {
                let instruction = attributes.text_or_empty("instr");
                self.open_fields.push(Field::new(instruction, &self.output));
            }
            _ if let Some(field) = self.open_fields.last_mut() => field.set(name, attributes),
            _ => {}
        }
    }

    fn close_field(&mut self) {
        if let Some(field) = self.open_fields.pop() {
            field.close(&mut self.output);
        }
    }

    fn open_note(&mut self, name: &str, attributes: Attributes) {
        let id = || attributes.text_or_empty("id");
        let label = match name {
            // A note with a type is only the rule that is drawn above the others.
            "footnote" | "endnote" if attributes.text("type").is_some_and(|t| t != "normal") => {
                return self.skipped_depth = 1;
            }
            "commentRangeStart" => {
                self.open_comments.insert(id(), self.output.position());
                return;
            }
            "commentRangeEnd" if let Some(start) = self.open_comments.remove(&id()) => {
                let passage = shorten(self.output.since(start).trim(), QUOTED_BYTES, "…");
                let quote = format!(" on \"{}\"", passage.replace('\n', " "));
                self.document.commented.insert(id(), quote);
                return;
            }
            "footnoteReference" | "footnote" => format!("[^{}]", id()),
            "endnoteReference" | "endnote" => format!("[^e{}]", id()),
            "commentReference" => format!("[^c{}]", id()),
            "comment" => {
                let author = attributes.text_or_empty("author");
                let quote = self.document.commented.remove(&id()).unwrap_or_default();
                format!("[^c{}] {author}{quote}: ", id())
            }
            _ => return,
        };
        self.output.write_plain(&label);
    }

    fn open_object(&mut self, name: &str, attributes: Attributes) {
        let (kind, content) = match name {
            "docPr" | "shape" => {
                let description = attributes.text("descr").or_else(|| attributes.text("alt"));
                return self.picture_description = description.unwrap_or_default();
            }
            "blip" | "imagedata" => {
                let description = take(&mut self.picture_description);
                return self.output.placeholder("Picture", &description);
            }
            "OLEObject" => {
                let program = attributes.text_or_empty("ProgID");
                return self.output.placeholder("Embedded object", &program);
            }
            "textpath" if let Some(text) = attributes.text("string") => {
                return self.output.placeholder("Watermark or WordArt", &text);
            }
            "chart" => ("Chart", self.related(attributes, "id")),
            "relIds" => ("Diagram", self.related(attributes, "dm")),
            "altChunk" => ("Embedded document", self.related(attributes, "id")),
            _ => return,
        };
        self.output.write_block(&format!("[{kind}]\n{content}"));
    }

    fn related(&self, attributes: Attributes, name: &str) -> String {
        let id = attributes.text_or_empty(name);
        self.relationships.get(&id).cloned().unwrap_or_default()
    }

    fn close(&mut self, name: &str) {
        self.document.backgrounds.close(name);
        match name {
            "t" | "instrText" => self.reading = Reading::Markup,
            "pPr" => match take(&mut self.own).or(self.inherited) {
                paragraph if self.has_deletion => self.mark = Mark::Deleted(Some(paragraph)),
                paragraph => self.label_paragraph(paragraph),
            },
            "p" => {
                self.is_joined &= matches!(self.mark, Mark::Deleted(_));
                if !self.is_joined {
                    self.output.start_line(String::new());
                }
                (self.inherited, self.in_invisible_text) = Default::default();
            }
            "txbxContent" if let Some((label, inherited)) = self.anchors.pop() => {
                self.output.start_line(label);
                self.inherited = inherited;
            }
            "rt" => self.write(")"),
            "fldSimple" => self.close_field(),
            "hyperlink" if let Some((start, target)) = self.open_links.pop() => {
                self.output.close_link(start, &target);
            }
            "tc" if let Some(columns) = self.open_cells.pop() => {
                self.output.close_cell(CellSpan::columns(columns));
            }
            "tr" => self.output.close_row(false),
            "tbl" => self.output.close_table(),
            _ => {}
        }
    }

    fn label_paragraph(&mut self, properties: Properties) {
        if self.is_joined {
            return;
        }
        let numbering = &mut self.document.numbering;
        let number = numbering.next_label(properties.list, properties.list_level, &self.style_id);
        let heading = properties.heading_level().map(heading_prefix);
        let prefix: String = heading.into_iter().chain(number).collect();
        if !prefix.is_empty() {
            self.output.start_line(prefix);
        }
    }
}
