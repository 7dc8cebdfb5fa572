//! Reads Excel's "XML Spreadsheet 2003", which many programs export as `.xls`.

use std::collections::HashMap;
use std::mem::take;
use std::path::Path;

use super::address::{Area, MAX_COLUMNS};
use super::annotations::Annotations;
use super::grid::{Cell, EachSheet, LEAST_ROUNDED, OwnedRow, Row};
use super::number_format::NumberFormat;
use super::unit::Unit;
use crate::documents::decode::read_text;
use crate::documents::error::Result;
use crate::documents::xml::{Attributes, Node, walk};

#[derive(Default)]
struct Worksheet {
    name: String,
    rows: Vec<OwnedRow>,
    annotations: Annotations,
    declared_columns: u64,
}

#[derive(Default)]
struct Reader {
    sheets: Vec<Worksheet>,
    sheet: Worksheet,
    formats: HashMap<String, NumberFormat>,
    style: String,
    row: OwnedRow,
    last_row: u64,
    column: usize,
    next_column: usize,
    data_type: String,
    in_comment: bool,
    text: String,
}

pub fn read(path: &Path, each: EachSheet) -> Result<()> {
    let mut reader = Reader::default();
    // The text is UTF-8 by now, whatever its declaration says.
    let text = read_text(path)?;
    let body = text
        .split_once("?>")
        .filter(|_| text.trim_start().starts_with("<?xml"))
        .map_or(&*text, |(_, body)| body);
    walk(body.as_bytes(), |node| reader.read(node))?;
    for Worksheet {
        name,
        mut rows,
        annotations,
        ..
    } in reader.sheets
    {
        rows.retain(|row| !row.is_empty());
        annotations.offer(Some(&name), &mut rows, each)?;
    }
    Ok(())
}

fn number(attributes: Attributes, name: &str) -> Option<u64> {
    attributes.get::<u32>(name).map(u64::from)
}

impl Reader {
    fn read(&mut self, node: Node) {
        let annotations = &mut self.sheet.annotations;
        match node {
            Node::Open("Style", attributes) => self.style = attributes.text_or_empty("ID"),
            Node::Open("NumberFormat", attributes) => {
                let format = match attributes.text_or_empty("Format").as_str() {
                    "Percent" => NumberFormat::Unit(Unit::PERCENT),
                    "Euro Currency" => NumberFormat::parse("0€"),
                    code => NumberFormat::parse(code),
                };
                self.formats.insert(take(&mut self.style), format);
            }
            Node::Open("Worksheet", attributes) => {
                (self.sheet.name, self.last_row) = (attributes.text_or_empty("Name"), 0)
            }
            Node::Close("Worksheet") => self.sheets.push(take(&mut self.sheet)),
            Node::Open("Column", attributes) => {
                let first = number(attributes, "Index")
                    .map_or(self.sheet.declared_columns, |index| index.saturating_sub(1));
                self.sheet.declared_columns = first + number(attributes, "Span").unwrap_or(0) + 1;
                if attributes.is_true("Hidden") {
                    annotations
                        .hidden_columns
                        .add(first, self.sheet.declared_columns - 1);
                }
            }
            Node::Open("Row", attributes) => {
                let first = number(attributes, "Index")
                    .unwrap_or(0)
                    .max(self.last_row + 1);
                self.last_row = first + number(attributes, "Span").unwrap_or(0);
                (self.row, self.next_column) = (Row::new(first, Vec::new()), 0);
                if attributes.is_true("Hidden") {
                    annotations.hidden_rows.add(first, self.last_row);
                }
            }
            Node::Close("Row") => self.sheet.rows.push(take(&mut self.row)),
            Node::Open("Cell", attributes) => self.open_cell(attributes),
            Node::Open("Comment", _) => self.in_comment = true,
            Node::Close("Comment") => self.in_comment = false,
            Node::Open("Data" | "Visible", attributes) => {
                (self.data_type, self.text) = (attributes.text_or_empty("Type"), String::new())
            }
            Node::Close("Visible") => annotations.hidden = self.text.contains("Hidden"),
            Node::Close("Data") if self.in_comment => annotations
                .comments
                .push(((self.row.number, self.column), take(&mut self.text))),
            Node::Close("Data") => self.row.set(self.column, self.cell()),
            Node::Text(text) => self.text.push_str(text),
            _ => {}
        }
    }

    fn open_cell(&mut self, attributes: Attributes) {
        let index = number(attributes, "Index").map(|index| index.saturating_sub(1) as usize);
        self.column = index.unwrap_or(self.next_column).min(MAX_COLUMNS - 1);
        self.next_column =
            self.column + 1 + number(attributes, "MergeAcross").unwrap_or(0) as usize;
        self.style = attributes.text_or_empty("StyleID");
        let (first, annotations) = ((self.row.number, self.column), &mut self.sheet.annotations);
        let merged = number(attributes, "MergeDown").map(|rows| Area {
            first,
            last: (first.0 + rows, first.1),
        });
        annotations.merged.extend(merged);
        annotations.links.extend(
            attributes
                .get("HRef")
                .map(|target| (Area::cell(first), target)),
        );
        if let Some(formula) = attributes.get::<String>("Formula") {
            annotations.formulas.add(first, &formula);
        }
    }

    fn cell(&self) -> Cell<'static> {
        let text = self.text.trim();
        match (self.data_type.as_str(), text.parse::<f64>()) {
            ("Number", Ok(number)) if number.abs() < LEAST_ROUNDED => self
                .formats
                .get(&self.style)
                .copied()
                .unwrap_or_default()
                .apply(number),
            ("Boolean", _) => Cell::trimmed(if text == "1" { "TRUE" } else { "FALSE" }),
            ("DateTime", _) => {
                // A time alone is stored on this day.
                let text = text.trim_start_matches("1899-12-31T");
                let text = text.trim_end_matches(".000").trim_end_matches("T00:00:00");
                Cell::Text(text.replace('T', " ").into())
            }
            _ => Cell::trimmed(text).to_owned(),
        }
    }
}
