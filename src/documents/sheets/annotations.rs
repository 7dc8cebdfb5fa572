//! What a sheet holds beside the values of its cells. Each format's reader collects it, and it is
//! applied to the rows and put into words here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use super::address::{Area, Position, column_name, list_numbers};
use super::grid::{Cell, EachSheet, Grid, Row, Sheet, SheetKind, Visit, column_bit};
use super::number_format::NumberFormat;
use super::unit::split_unit;
use crate::documents::error::Result;
use crate::domain::shorten;

const MAX_LISTED: usize = 10_000;

#[derive(Default)]
pub struct Annotations {
    pub hidden: bool,
    pub hidden_rows: Spans,
    pub hidden_columns: Spans,
    pub merged: Vec<Area>,
    /// For formats whose cells arrive without their number format.
    pub formats: BTreeMap<Position, NumberFormat>,
    pub struck: BTreeSet<Position>,
    pub formulas: Formulas,
    /// The formulas whose saved result is a placeholder.
    pub uncalculated: HashSet<Position>,
    pub comments: Vec<(Position, String)>,
    pub text_boxes: Vec<String>,
    pub links: Vec<(Area, String)>,
    /// Charts and pictures.
    pub drawings: usize,
    pub notes: Vec<String>,
}

/// Numbers of rows or columns, added in ascending order.
#[derive(Default)]
pub struct Spans(Vec<RangeInclusive<u64>>);

impl Spans {
    pub fn add(&mut self, first: u64, last: u64) {
        match self.0.last_mut() {
            Some(span) if span.end().saturating_add(1) == first => *span = *span.start()..=last,
            _ => self.0.push(first..=last),
        }
    }

    fn contains(&self, number: u64) -> bool {
        let index = self.0.partition_point(|span| *span.end() < number);
        self.0.get(index).is_some_and(|span| span.contains(&number))
    }
}

/// A formula that was filled down a column is kept once.
#[derive(Default)]
pub struct Formulas {
    runs: Vec<(Area, String)>,
    latest_run: HashMap<usize, usize>,
    /// For each row that has any, the bits of its summing columns.
    summing_rows: HashMap<u64, u64>,
}

impl Formulas {
    pub fn add(&mut self, position: Position, formula: &str) {
        let formula = formula.trim_start_matches('=');
        if sums_cells_above(position, formula) {
            *self.summing_rows.entry(position.0).or_default() |= column_bit(position.1);
        }
        if let Some((area, first)) = self
            .latest_run
            .get(&position.1)
            .map(|run| &mut self.runs[*run])
            && area.last.0 + 1 == position.0
            && (first == formula
                || moved(first, area.first, position).is_some_and(|moved| moved == formula))
        {
            area.last = position;
        } else if self.runs.len() < MAX_LISTED {
            self.latest_run.insert(position.1, self.runs.len());
            self.runs.push((Area::cell(position), formula.to_owned()));
        }
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let lines = self
            .runs
            .iter()
            .map(|(area, formula)| match area.first == area.last {
                true => format!("{area} ={formula}"),
                false => format!("{area} ={formula}, filled down"),
            });
        lines.chain(
            (self.runs.len() == MAX_LISTED).then(|| "Later formulas are not listed.".to_owned()),
        )
    }
}

/// The formula as it reads when it is copied to another cell.
pub fn moved(formula: &str, from: Position, to: Position) -> Option<String> {
    let from_zero = |(row, column): Position| (row.saturating_sub(1) as u32, column as u32);
    calamine::expand_shared_formula(formula, from_zero(from), from_zero(to)).ok()
}

fn sums_cells_above((row, column): Position, formula: &str) -> bool {
    let range = formula
        .strip_prefix("SUM(")
        .or_else(|| Some(formula.strip_prefix("SUBTOTAL(")?.split_once([',', ';'])?.1));
    let area = range.and_then(|range| Area::parse(range.strip_suffix(')')?));
    area.is_some_and(|area| {
        area.columns() == (column..=column) && area.first.0 < area.last.0 && area.last.0 < row
    })
}

impl Annotations {
    /// Hands the sheet on, with the annotations applied to its rows.
    pub fn offer(mut self, name: Option<&str>, grid: &mut dyn Grid, each: EachSheet) -> Result<()> {
        self.merged.retain(|area| area.first.0 < area.last.0);
        self.merged.sort_by_key(|area| area.first);
        each(Sheet {
            name,
            kind: SheetKind::Free,
            notes: self.notes(),
            appendix: self.appendix(),
            grid: &mut Annotated {
                grid,
                annotations: &self,
            },
        })
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        if self.hidden {
            notes.push("This sheet is hidden in the workbook.".to_owned());
        }
        if !self.hidden_rows.0.is_empty() {
            let rows = list_numbers(&self.hidden_rows.0, |row| row.to_string());
            notes.push(format!(
                "Rows that are hidden or filtered out in the sheet are included here: {rows}."
            ));
        }
        if !self.hidden_columns.0.is_empty() {
            let columns = list_numbers(&self.hidden_columns.0, |column| {
                column_name(column as usize)
            });
            notes.push(format!(
                "Columns that are hidden in the sheet are included here: {columns}."
            ));
        }
        if !self.struck.is_empty() {
            let mut rows = Spans::default();
            let numbers: BTreeSet<u64> = self.struck.iter().map(|(row, _)| *row).collect();
            numbers.into_iter().for_each(|row| rows.add(row, row));
            let rows = list_numbers(&rows.0, |row| row.to_string());
            notes.push(format!(
                "Rows with cells that are struck through, and so may be void, are included here, with such words as ~~word~~: {rows}."
            ));
        }
        let mut formats = self.formats.iter();
        if let Some((first, _)) = formats.find(|(_, f)| matches!(f, NumberFormat::Scaled(_))) {
            notes.push(format!(
                "The sheet shows cells such as {} in thousands or millions. Here they have their full value, whatever a heading says.",
                Area::cell(*first)
            ));
        }
        if let Some(first) = self.uncalculated.iter().min() {
            let formulas: Vec<String> = self.formulas.lines().take(3).collect();
            notes.push(format!(
                "Formulas such as that in {} were saved without their results, and are empty here; compute them from their inputs: {}.",
                Area::cell(*first),
                shorten(&formulas.join("; "), 300, "…")
            ));
        }
        notes.extend(self.merged.first().map(|area| format!(
            "Cells that are merged over several rows, such as {area}, repeat a label in each row, but have an amount only in the first."
        )));
        let quoted = |text: &str| format!("{:?}", shorten(text.trim(), 2000, "…"));
        let text_boxes = self
            .text_boxes
            .iter()
            .filter(|text| !text.trim().is_empty());
        notes.extend(text_boxes.map(|text| format!("Text box: {}.", quoted(text))));
        if self.drawings > 0 {
            notes.push(format!(
                "Charts or pictures on the sheet, which are not shown: {}.",
                self.drawings
            ));
        }
        let comments = self.comments.iter().take(MAX_LISTED);
        notes.extend(
            comments
                .map(|(cell, text)| format!("Note on {}: {}.", Area::cell(*cell), quoted(text))),
        );
        notes
    }

    fn appendix(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.formulas.runs.is_empty() {
            lines.push("[Formulas]".to_owned());
            lines.extend(self.formulas.lines());
        }
        if !self.links.is_empty() {
            lines.push("[Links]".to_owned());
            lines.extend(
                self.links
                    .iter()
                    .map(|(area, target)| format!("{area} {target}")),
            );
        }
        lines
    }

    fn changes_rows(&self) -> bool {
        !(self.hidden_rows.0.is_empty()
            && self.merged.is_empty()
            && self.formats.is_empty()
            && self.struck.is_empty()
            && self.uncalculated.is_empty()
            && self.formulas.summing_rows.is_empty())
    }

    fn apply(&self, row: &mut Row) {
        row.hidden = self.hidden_rows.contains(row.number);
        row.summing_columns = *self.formulas.summing_rows.get(&row.number).unwrap_or(&0);
        for ((_, column), format) in self.formats.range((row.number, 0)..(row.number + 1, 0)) {
            if let Some(Cell::Number(number, _)) = row.cells.get(*column) {
                row.cells[*column] = format.apply(*number);
            }
        }
        for (_, column) in self.struck.range((row.number, 0)..(row.number + 1, 0)) {
            // A mark on a number or a date would turn its whole column into text.
            if let Some(Cell::Text(text)) = row.cells.get_mut(*column)
                && text.starts_with(char::is_alphabetic)
            {
                *text = format!("~~{text}~~").into();
            }
        }
        for (column, cell) in row.cells.iter_mut().enumerate() {
            if self.uncalculated.contains(&(row.number, column)) {
                *cell = Cell::EMPTY;
            }
        }
    }
}

struct Annotated<'a> {
    grid: &'a mut dyn Grid,
    annotations: &'a Annotations,
}

impl Grid for Annotated<'_> {
    fn scan(&mut self, visit: Visit) -> Result<()> {
        let annotations = self.annotations;
        if !annotations.changes_rows() {
            return self.grid.scan(visit);
        }
        let mut merged = annotations.merged.iter().peekable();
        let mut open: Vec<(Area, Cell<'static>)> = Vec::new();
        self.grid.scan(&mut |row| {
            let mut row = row.clone();
            annotations.apply(&mut row);
            open.retain(|(area, _)| area.last.0 >= row.number);
            for (area, label) in &open {
                row.set(area.first.1, label.clone());
                row.continues_merge = true;
            }
            while let Some(area) = merged.next_if(|area| area.first.0 <= row.number) {
                let label = label_at(&row, area.first.1).filter(|_| area.first.0 == row.number);
                open.extend(label.map(|label| (*area, label)));
            }
            row.pass_on(visit)
        })
    }
}

/// A repeated amount would be summed twice, so a number is a label only where it starts its row.
fn label_at(row: &Row, column: usize) -> Option<Cell<'static>> {
    let cell = row.cells.get(column).filter(|cell| !cell.is_empty())?;
    let is_amount = match cell {
        Cell::Number(..) => true,
        Cell::Text(text) => {
            let (_, bare) = split_unit(text);
            bare.contains(char::is_numeric)
                && !bare.contains(char::is_alphabetic)
                && !is_like_a_date(bare)
        }
    };
    (!is_amount || row.cells[..column].iter().all(Cell::is_empty)).then(|| cell.to_owned())
}

/// As 2024-03, 05.03.2024, 03/15/2024 and 09:30 are, and 1.234.567 is not.
fn is_like_a_date(digits: &str) -> bool {
    let parts: Vec<usize> = digits.split(['.', '-']).map(str::len).collect();
    digits.contains(['/', ':'])
        || digits.find('-') == Some(4)
        || matches!(parts[..], [(1..), 1 | 2, (2..)])
}
