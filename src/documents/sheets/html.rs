//! Reads an HTML page as one sheet, as Excel opens it: each table after an empty row, and other
//! text in rows of its own.

use std::cell::RefCell;
use std::mem::take;
use std::path::Path;

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{
    BufferQueue, Tag, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer,
};

use super::address::{Area, MAX_COLUMNS};
use super::annotations::Annotations;
use super::grid::{Cell, EachSheet, OwnedRow, Row};
use crate::documents::decode::read_text;
use crate::documents::error::Result;

#[derive(Default)]
struct Page {
    rows: Vec<OwnedRow>,
    annotations: Annotations,
    row: OwnedRow,
    column: usize,
    /// For each column, the last row that a cell above covers.
    covered_until: Vec<u64>,
    /// The open cell's width in columns.
    open_cell: Option<usize>,
    in_row: bool,
    in_code: bool,
    text: String,
}

struct Sink(RefCell<Page>);

pub fn read(path: &Path, each: EachSheet) -> Result<()> {
    let input = BufferQueue::default();
    input.push_back(read_text(path)?.into());
    let page = Page {
        row: Row::new(1, Vec::new()),
        ..Page::default()
    };
    let tokenizer = Tokenizer::new(Sink(page.into()), Default::default());
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    let mut page = tokenizer.sink.0.take();
    page.close_row();
    page.rows.retain(|row| !row.is_empty());
    page.annotations.offer(None, &mut page.rows, each)
}

impl TokenSink for Sink {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        let mut page = self.0.borrow_mut();
        match token {
            Token::TagToken(tag) if matches!(&*tag.name, "script" | "style" | "title") => {
                page.in_code = tag.kind == TagKind::StartTag && !tag.self_closing;
                if page.in_code {
                    return TokenSinkResult::RawData(RawKind::Rawtext);
                }
            }
            Token::TagToken(tag) => page.read_tag(&tag),
            Token::CharacterTokens(text) if !page.in_code => page.text.push_str(&text),
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

fn attribute<'a>(tag: &'a Tag, name: &str) -> Option<&'a str> {
    tag.attrs
        .iter()
        .find(|attribute| &*attribute.name.local == name)
        .map(|attribute| &*attribute.value)
}

fn is_hidden(tag: &Tag) -> bool {
    let style = attribute(tag, "style").map(|style| style.replace(' ', "").to_ascii_lowercase());
    attribute(tag, "hidden").is_some() || style.is_some_and(|style| style.contains("display:none"))
}

impl Page {
    /// End tags of cells and rows are optional, so each start tag closes what is open.
    fn read_tag(&mut self, tag: &Tag) {
        let starts = tag.kind == TagKind::StartTag;
        match &*tag.name {
            "td" | "th" if starts => self.open_cell(tag),
            "td" | "th" => self.close_cell(),
            "tr" => {
                self.close_row();
                self.in_row = starts;
                if starts && is_hidden(tag) {
                    self.annotations
                        .hidden_rows
                        .add(self.row.number, self.row.number);
                }
            }
            "table" => {
                self.close_row();
                self.covered_until.clear();
                self.row.number += u64::from(!starts);
            }
            "br" | "p" | "div" | "li" | "caption" | "h1" | "h2" | "h3" | "h4" => {
                match self.in_row {
                    true => self.text.push(' '),
                    false => self.close_row(),
                }
            }
            // A footnote's mark or a power must not run into the number before it.
            "sup" if starts => self.text.push('^'),
            _ => {}
        }
    }

    fn open_cell(&mut self, tag: &Tag) {
        match self.in_row {
            true => self.close_cell(),
            false => self.close_row(),
        }
        let span = |name| {
            attribute(tag, name)
                .and_then(|span| span.trim().parse::<u16>().ok())
                .unwrap_or(1)
                .max(1)
        };
        while self
            .covered_until
            .get(self.column)
            .is_some_and(|last| *last >= self.row.number)
        {
            self.column += 1;
        }
        let (width, first) = (
            usize::from(span("colspan")),
            (self.row.number, self.column.min(MAX_COLUMNS - 1)),
        );
        if span("rowspan") > 1 {
            let last = (
                first.0 + u64::from(span("rowspan")) - 1,
                (first.1 + width).min(MAX_COLUMNS) - 1,
            );
            self.covered_until
                .resize(self.covered_until.len().max(last.1 + 1), 0);
            self.covered_until[first.1..=last.1].fill(last.0);
            self.annotations.merged.push(Area { first, last });
        }
        (self.open_cell, self.in_row) = (Some(width), true);
    }

    fn close_cell(&mut self) {
        let text = self
            .text
            .split_ascii_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        self.text.clear();
        let cell = Cell::exported(&text);
        let width = self
            .open_cell
            .take()
            .unwrap_or(usize::from(!cell.is_empty()));
        if !cell.is_empty() {
            self.row
                .set(self.column.min(MAX_COLUMNS - 1), cell.to_owned());
        }
        self.column += width;
    }

    fn close_row(&mut self) {
        self.close_cell();
        if take(&mut self.in_row) || !self.row.cells.is_empty() {
            let next = Row::new(self.row.number + 1, Vec::new());
            self.rows.push(std::mem::replace(&mut self.row, next));
        }
        self.column = 0;
    }
}
