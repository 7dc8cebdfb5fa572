//! Builds compact Markdown. It keeps the looks that change what a text means, and drops the rest.

use super::script::Script;
use super::symbols::SymbolFont;

/// Bounds what a single cell can add to the text.
const MAX_COLUMN_SPAN: usize = 64;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Style {
    pub script: Script,
    pub struck: bool,
    pub hidden: bool,
    pub symbol_font: Option<SymbolFont>,
}

#[derive(Clone, Copy)]
pub struct CellSpan {
    pub columns: usize,
    pub rows: usize,
}

impl CellSpan {
    pub fn columns(columns: usize) -> Self {
        Self { columns, rows: 1 }
    }
}

#[derive(Default)]
pub struct Markdown {
    text: String,
    /// The style whose marks are open.
    style: Style,
    /// A heading's or list item's mark. It is written with the line's first text.
    prefix: String,
    line_has_text: bool,
    /// A line ended inside a cell or an aside, which must stay on one line.
    pending_break: bool,
    open_asides: usize,
    open_tables: Vec<Table>,
}

#[derive(Default)]
struct Table {
    column: usize,
    /// For each column, how many rows a merged cell still covers, this one included.
    covered: Vec<usize>,
    in_cell: bool,
}

impl Markdown {
    pub fn finish(mut self) -> String {
        self.end_line();
        self.text.truncate(self.text.trim_end().len());
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text
    }

    /// The place where the next text will stand, for `since` and `close_link`.
    pub fn position(&self) -> usize {
        self.text.len() + self.prefix.len()
    }

    pub fn since(&self, position: usize) -> &str {
        self.text.get(position..).unwrap_or("")
    }

    /// Whether a space here would be a second one, or begin a line.
    pub fn is_after_space(&self) -> bool {
        !self.line_has_text || self.pending_break || self.text.ends_with(' ')
    }

    pub fn write(&mut self, text: &str, mut style: Style) {
        if text.is_empty() {
            return;
        }
        if let Some(font) = style.symbol_font.take() {
            return self.write(&font.decode(text), style);
        }
        // Symbols of an unknown font would be invisible. U+F000 to U+FFFF begin with this byte.
        let is_symbol = |c: char| matches!(c, '\u{f020}'..='\u{f0ff}');
        if text.as_bytes().contains(&0xEF) && text.contains(is_symbol) {
            let visible = |c| {
                if is_symbol(c) {
                    SymbolFont::guess(c)
                } else {
                    c
                }
            };
            return self.write(&text.chars().map(visible).collect::<String>(), style);
        }
        let marks_change = (style.hidden, style.struck) != (self.style.hidden, self.style.struck);
        if marks_change {
            self.close_marks();
        }
        if std::mem::take(&mut self.pending_break) && !self.text.ends_with(' ') {
            // With a space, two lines of figures could be read as one number.
            let parts_figures =
                self.text.ends_with(char::is_numeric) && text.starts_with(char::is_numeric);
            self.text.push_str(if parts_figures { "<br>" } else { " " });
        }
        self.text.push_str(&std::mem::take(&mut self.prefix));
        if marks_change {
            self.text.extend(style.hidden.then_some("[hidden: "));
            self.text.extend(style.struck.then_some("~~"));
        }
        let separator = self.style.script.separator(style.script, &self.text, text);
        self.text.push_str(separator);
        match self.is_inline() && text.contains(['|', '\n']) {
            true => self.text += &text.replace('|', "\\|").replace('\n', " "),
            false => self.text.push_str(text),
        }
        (self.style, self.line_has_text) = (style, true);
    }

    pub fn write_plain(&mut self, text: &str) {
        self.write(text, Style::default());
    }

    /// Stands for something that is not text, as in `[Picture: a red door]`.
    pub fn placeholder(&mut self, kind: &str, description: &str) {
        let words: Vec<&str> = description.split_whitespace().collect();
        match words.is_empty() {
            true => self.write_plain(&format!("[{kind}]")),
            false => self.write_plain(&format!("[{kind}: {}]", words.join(" "))),
        }
    }

    /// Writes lines of their own, such as a chart's numbers.
    pub fn write_block(&mut self, text: &str) {
        for line in text.lines() {
            self.end_line();
            self.write_plain(line);
        }
        self.end_line();
    }

    pub fn start_line(&mut self, prefix: String) {
        self.end_line();
        self.prefix = prefix;
    }

    /// Takes back the mark of a line that has no text yet.
    pub fn take_prefix(&mut self) -> String {
        std::mem::take(&mut self.prefix)
    }

    pub fn end_line(&mut self) {
        self.close_marks();
        self.style = Style::default();
        if self.is_inline() {
            self.pending_break = true;
        } else if std::mem::take(&mut self.line_has_text) {
            self.text.truncate(self.text.trim_end_matches(' ').len());
            self.text.push('\n');
        }
    }

    /// Ends the line and leaves an empty one.
    pub fn end_paragraph(&mut self) {
        self.end_line();
        if !self.is_inline() && !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Makes a link of the text since `start`.
    pub fn close_link(&mut self, start: usize, target: &str) {
        let label = self.since(start).trim_start();
        let bare_target = target.strip_prefix("mailto:").unwrap_or(target);
        let says_target = label.trim_end_matches(['/', ' ']) == bare_target.trim_end_matches('/');
        if label.is_empty() || target.is_empty() || target.starts_with('#') || says_target {
            return;
        }
        if label.contains('\n') {
            return self.write_plain(&format!("<{target}>"));
        }
        self.text.insert(self.text.len() - label.len(), '[');
        let had_space = self.text.ends_with(' ');
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.close_marks();
        self.text.extend(["](", target, ")"]);
        self.text.extend(had_space.then_some(' '));
    }

    /// Begins a note or comment that stands within the line, as in `[Footnote: …]`.
    pub fn open_aside(&mut self, label: &str) {
        let space = if self.is_after_space() { "" } else { " " };
        self.write_plain(&format!("{space}[{label}: "));
        self.open_asides += 1;
    }

    pub fn close_aside(&mut self) {
        self.close_inline();
        self.open_asides = self.open_asides.saturating_sub(1);
        self.text.push(']');
    }

    pub fn open_table(&mut self) {
        self.end_line();
        self.open_tables.push(Table::default());
    }

    pub fn close_table(&mut self) {
        self.open_tables.pop();
        self.end_paragraph();
    }

    pub fn open_cell(&mut self) {
        let Some(table) = self.open_tables.last_mut() else {
            return;
        };
        let covered = table.covered.iter().skip(table.column);
        let skipped = covered.take_while(|rows| **rows > 0).count();
        table.column += skipped;
        table.in_cell = true;
        self.write_borders(skipped + 1);
    }

    pub fn close_cell(&mut self, span: CellSpan) {
        self.close_inline();
        let Some(table) = self.open_tables.last_mut() else {
            return;
        };
        let columns = span.columns.clamp(1, MAX_COLUMN_SPAN);
        let end = table.column + columns;
        table.covered.resize(table.covered.len().max(end), 0);
        table.covered[table.column..end].fill(span.rows);
        (table.column, table.in_cell) = (end, false);
        self.write_borders(columns - 1);
    }

    /// A header row is followed by Markdown's line of dashes.
    pub fn close_row(&mut self, is_header: bool) {
        let Some(table) = self.open_tables.last_mut() else {
            return;
        };
        let columns = std::mem::take(&mut table.column);
        let count_down = |rows: &mut usize| *rows = rows.saturating_sub(1);
        table.covered.iter_mut().for_each(count_down);
        if columns == 0 {
            return;
        }
        self.write_borders(1);
        self.end_line();
        if is_header && !self.is_inline() {
            self.text.extend([&"|---".repeat(columns), "|\n"]);
        }
    }

    /// A table inside a cell gets other borders, so that the outer table keeps its columns.
    fn write_borders(&mut self, count: usize) {
        let is_nested = self.open_tables.len() > 1 || self.open_asides > 0;
        self.prefix.clear();
        for _ in 0..count {
            self.text.extend((!self.is_after_space()).then_some(' '));
            self.text.push_str(if is_nested { "¦ " } else { "| " });
            self.line_has_text = true;
        }
    }

    fn is_inline(&self) -> bool {
        self.open_asides > 0 || self.open_tables.iter().any(|table| table.in_cell)
    }

    fn close_inline(&mut self) {
        self.close_marks();
        (self.style, self.pending_break) = (Style::default(), false);
        self.prefix.clear();
    }

    fn close_marks(&mut self) {
        self.text.extend(self.style.struck.then_some("~~"));
        self.text.extend(self.style.hidden.then_some("]"));
        (self.style.struck, self.style.hidden) = (false, false);
    }
}

pub fn heading_prefix(level: usize) -> String {
    "#".repeat(level.clamp(1, 6)) + " "
}

/// The target of a Word field such as `HYPERLINK "https://example.com"`.
pub fn field_link(instruction: &str) -> Option<&str> {
    let arguments = instruction.trim().strip_prefix("HYPERLINK")?.trim_start();
    match arguments.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => arguments.split(' ').next().filter(|a| !a.starts_with('\\')),
    }
}
