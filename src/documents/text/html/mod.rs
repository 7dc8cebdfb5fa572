//! Turns a web page into compact Markdown: what a browser displays, with links and forms' values.

mod dom;

use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::TreeBuilderOpts;
use html5ever::{ParseOpts, parse_document};
use markup5ever_rcdom::{Handle, NodeData, RcDom};
use simplecss::StyleSheet;

use super::markup::{
    CellSpan, Equation, Markdown, NumberFormat, Script, Style, SymbolFont, checkbox, heading_prefix,
};
use dom::{Element, descendants, tag_name, text_content};

const READ_PROPERTIES: [&str; 6] = [
    "font-family",
    "display",
    "visibility",
    "text-decoration",
    "vertical-align",
    "float",
];
const HIDDEN_MARK: &str = "[hidden text left out]";

pub fn to_markdown(html: &str) -> String {
    let options = ParseOpts {
        tree_builder: TreeBuilderOpts {
            scripting_enabled: false,
            ..TreeBuilderOpts::default()
        },
        ..ParseOpts::default()
    };
    let page = parse_document(RcDom::default(), options).one(html);
    let styles = descendants(&page.document).filter(|node| tag_name(node) == "style");
    let css: Vec<String> = styles.map(|style| text_content(&style)).collect();
    let css = css.join("\n");
    let mut sheet = StyleSheet::parse(&css);
    sheet.rules.retain_mut(|rule| {
        let declarations = &mut rule.declarations;
        declarations.retain(|found| READ_PROPERTIES.contains(&found.name));
        !declarations.is_empty()
    });
    let mut writer = Writer {
        sheet,
        output: Markdown::default(),
        lists: Vec::new(),
        after_hidden_mark: None,
    };
    let root = Element {
        node: &page.document,
        parent: None,
    };
    writer.write_children(&root, Context::default());
    writer.output.finish()
}

struct Writer<'a> {
    sheet: StyleSheet<'a>,
    output: Markdown,
    /// The format and the next number of each open list.
    lists: Vec<(NumberFormat, u16)>,
    after_hidden_mark: Option<usize>,
}

/// What an element passes on to its children.
#[derive(Clone, Copy, Default)]
struct Context {
    style: Style,
    preformatted: bool,
    /// False in a table that only lays the page out, as most e-mails have.
    in_data_table: bool,
}

impl Writer<'_> {
    fn write_children(&mut self, parent: &Element, context: Context) {
        for node in parent.node.children.borrow().iter() {
            let parent = Some(parent);
            match &node.data {
                NodeData::Text { contents } => self.write_text(&contents.borrow(), context),
                NodeData::Element { .. } => self.write_element(&Element { node, parent }, context),
                _ => {}
            }
        }
    }

    fn write_text(&mut self, text: &str, context: Context) {
        if context.preformatted {
            return self.output.write(text, context.style);
        }
        for (index, word) in text.split([' ', '\t', '\r', '\n', '\u{a0}']).enumerate() {
            if index > 0 {
                self.write_space(context);
            }
            self.output.write(word, context.style);
        }
    }

    fn write_space(&mut self, context: Context) {
        if !self.output.is_after_space() {
            self.output.write(" ", context.style);
        }
    }

    fn write_element(&mut self, element: &Element, mut context: Context) {
        let name = element.name();
        match name {
            "script" | "style" | "template" | "datalist" | "rp" => return,
            _ if element.is_hidden(&self.sheet) => return self.mark_hidden(element, context),
            "sup" => context.style.script = Script::Raised,
            "sub" => context.style.script = Script::Lowered,
            "s" | "strike" | "del" => context.style.struck = true,
            _ => {}
        }
        let decoration = element.css("text-decoration", &self.sheet);
        context.style.struck |= decoration.is_some_and(|lines| lines.contains("line-through"));
        match element.css("vertical-align", &self.sheet).as_deref() {
            Some("super") => context.style.script = Script::Raised,
            Some("sub") => context.style.script = Script::Lowered,
            _ => {}
        }
        let font = element
            .attribute("face")
            .or_else(|| element.css("font-family", &self.sheet));
        if let Some(font) = font {
            let first = font.split(',').next().unwrap_or_default();
            context.style.symbol_font = SymbolFont::named(first.trim_matches(['"', '\'']));
        }
        let attribute = |name: &str| element.attribute(name).unwrap_or_default();
        match name {
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.output.end_paragraph();
                let level = name[1..].parse().unwrap_or(1);
                let list_label = self.output.take_prefix();
                self.output.start_line(list_label + &heading_prefix(level));
                self.write_children(element, context);
                self.output.start_line(String::new());
                self.output.end_paragraph();
            }
            "a" => {
                let start = self.output.position();
                self.write_children(element, context);
                let target = attribute("href");
                if !target.starts_with("javascript:") && !target.starts_with("data:") {
                    self.output.close_link(start, target.trim());
                }
            }
            "pre" => {
                self.output.write_block("```");
                context.preformatted = true;
                self.write_children(element, context);
                self.output.write_block("```");
            }
            // An empty description says that the picture is decoration.
            "img" if element.attribute("alt").as_deref() == Some("") => {}
            "img" => self.output.placeholder("Picture", &attribute("alt")),
            "iframe" | "video" | "audio" | "embed" => {
                let source = Some(attribute("src")).filter(|url| !url.starts_with("data:"));
                self.output.placeholder(name, &source.unwrap_or_default());
            }
            "math" => {
                let text = equation_text(element.node, &mut Equation::default());
                self.output.write_plain(&text.unwrap_or_default());
            }
            "input" | "select" | "textarea" => self.write_control(element, context),
            "ul" | "ol" | "menu" | "li" => self.write_list(element, context),
            "table" | "tr" | "td" | "th" => self.write_table(element, context),
            _ => self.write_container(element, context),
        }
    }

    fn write_container(&mut self, element: &Element, context: Context) {
        let is_box = element.is_own_box(&self.sheet);
        let separate = |writer: &mut Self| match element.name() {
            "p" | "blockquote" | "figure" | "title" | "hr" if writer.lists.is_empty() => {
                writer.output.end_paragraph();
            }
            "p" | "blockquote" | "figure" | "div" | "br" | "dt" | "dd" | "caption" | "section"
            | "article" | "header" | "footer" | "main" | "nav" | "aside" | "address" | "form"
            | "fieldset" | "legend" | "figcaption" | "details" | "summary" | "center" | "table"
            | "tr" | "td" | "th" | "hr" => writer.output.end_line(),
            "button" | "label" | "rt" | "text" => writer.write_space(context),
            _ if is_box => writer.write_space(context),
            _ => {}
        };
        separate(self);
        self.write_children(element, context);
        separate(self);
    }

    /// Hidden elements that follow one another share one mark.
    fn mark_hidden(&mut self, element: &Element, context: Context) {
        let since_mark = self.after_hidden_mark.map(|end| self.output.since(end));
        if since_mark.is_some_and(|text| text.trim().is_empty())
            || text_content(element.node).trim().is_empty()
            || (context.in_data_table && matches!(element.name(), "td" | "th"))
        {
            return;
        }
        self.output.write_plain(HIDDEN_MARK);
        if matches!(element.name(), "tr" | "tbody") {
            self.output.end_line();
        }
        self.after_hidden_mark = Some(self.output.position());
    }

    fn write_control(&mut self, control: &Element, context: Context) {
        let kind = control.attribute("type").unwrap_or_default();
        let value = match (control.name(), kind.to_ascii_lowercase().as_str()) {
            ("input", "hidden" | "password") => return,
            ("input", "checkbox" | "radio") => checkbox(control.has("checked")).to_owned(),
            ("input", _) => format!("[{}]", control.attribute("value").unwrap_or_default()),
            ("select", _) => format!("[{}]", selected_options(control).join(", ")),
            _ => format!("[{}]", text_content(control.node).trim()),
        };
        self.write_text(&format!(" {value} "), context);
    }

    fn write_list(&mut self, element: &Element, context: Context) {
        if element.name() == "li" {
            let indent = "  ".repeat(self.lists.len().saturating_sub(1));
            let label = match self.lists.last_mut() {
                Some((NumberFormat::Bullet, _)) | None => "-".to_owned(),
                Some((format, next)) => {
                    let number = element.number("value").unwrap_or(*next);
                    *next = number.saturating_add(1);
                    format.spell(number) + "."
                }
            };
            self.output.start_line(format!("{indent}{label} "));
            self.write_children(element, context);
            return self.output.start_line(String::new());
        }
        let format = match element.attribute("type") {
            _ if element.name() != "ol" => NumberFormat::Bullet,
            first => NumberFormat::starting_with(first.as_deref().unwrap_or("1")),
        };
        self.lists
            .push((format, element.number("start").unwrap_or(1)));
        self.write_children(element, context);
        self.lists.pop();
        if self.lists.is_empty() {
            self.output.end_paragraph();
        }
    }

    fn write_table(&mut self, element: &Element, mut context: Context) {
        if element.name() == "table" {
            context.in_data_table = is_data_table(element);
        }
        match element.name() {
            _ if !context.in_data_table => self.write_container(element, context),
            "table" => {
                self.output.end_paragraph();
                self.output.open_table();
                self.write_children(element, context);
                self.output.close_table();
            }
            "tr" => {
                self.write_children(element, context);
                let cells = element.node.children.borrow();
                let is_header = cells.iter().all(|cell| tag_name(cell) != "td");
                self.output.close_row(is_header);
            }
            _ => {
                self.output.open_cell();
                self.write_children(element, context);
                self.output.close_cell(CellSpan {
                    columns: element.number("colspan").unwrap_or(1),
                    rows: element.number("rowspan").unwrap_or(1),
                });
            }
        }
    }
}

/// A table lays the page out if it has one column, or holds other tables and has no heading cells.
fn is_data_table(table: &Element) -> bool {
    let children = |node: &Handle| node.children.borrow().clone();
    let rows: Vec<Handle> = children(table.node).iter().flat_map(children).collect();
    let cells_of = |row: &Handle| {
        let mut cells = children(row);
        cells.retain(|cell| matches!(tag_name(cell), "td" | "th"));
        cells
    };
    let has_headings = || rows.iter().flat_map(cells_of).any(|c| tag_name(&c) == "th");
    let holds_tables = || {
        descendants(table.node)
            .skip(1)
            .any(|n| tag_name(&n) == "table")
    };
    rows.iter().any(|row| cells_of(row).len() > 1) && (has_headings() || !holds_tables())
}

/// A drop-down list with no choice shows its first option.
fn selected_options(select: &Element) -> Vec<String> {
    let options = descendants(select.node).filter(|node| tag_name(node) == "option");
    let (mut selected, others): (Vec<Handle>, Vec<Handle>) =
        options.partition(|node| Element { node, parent: None }.has("selected"));
    if selected.is_empty() && !select.has("multiple") {
        selected.extend(others.into_iter().take(1));
    }
    let text = |option: &Handle| text_content(option).trim().to_owned();
    selected.iter().map(text).collect()
}

fn equation_text(node: &Handle, equation: &mut Equation) -> Option<String> {
    equation.open(tag_name(node));
    for child in node.children.borrow().iter() {
        match &child.data {
            NodeData::Text { contents } => equation.text(&contents.borrow()),
            NodeData::Element { .. } => _ = equation_text(child, equation),
            _ => {}
        }
    }
    equation.close()
}
