//! One pass over the rows of a table: which of them are data, and what its columns hold.

use std::ops::ControlFlow;

use super::column::{Customs, Profile};
use super::footer::{is_total, mentions_total, starts_remark};
use super::layout::{Layout, Row, is_rule, quote_rows};
use super::names::Taken;
use super::number::Mark;
use super::reading::{Plain, Reading, is_number, is_value, stands_for_missing};
use super::schema::{Column, Table, count_rows};
use crate::documents::error::{DocumentError, Result};
use crate::documents::grid::{Cell, Grid};
use crate::domain::shorten;

/// SQLite's limit.
const MAX_COLUMNS: usize = 2000;
const MAX_FOOTER_ROWS: usize = 8;

/// The columns to store: the place of each in the grid, and how it is read.
pub type Plan = Vec<(usize, Reading)>;

#[derive(Default)]
pub struct Survey {
    rows: u64,
    profiles: Vec<Profile>,
    /// Of the latest row.
    plain: Vec<Option<Plain>>,
    footer: Vec<Row>,
    /// The first row with a cell to the right of the header.
    overlong_row: Option<u64>,
    /// The first row of the data that speaks of a total, and its number.
    total: Option<(u64, Row)>,
    latest_row_has_gaps: bool,
    header_width: Option<usize>,
    repeated_headers: u64,
}

impl Survey {
    pub fn take(
        grid: &mut dyn Grid,
        layout: &Layout,
        max_rows: u64,
        mut store: impl FnMut(&[Cell], &[Option<Plain>]) -> Result<()>,
    ) -> Result<Self> {
        let header_width = layout.header.as_ref().map(Vec::len);
        let mut survey = Self {
            profiles: vec![Profile::default(); header_width.unwrap_or(0)],
            header_width,
            ..Self::default()
        };
        let mut to_skip = layout.rows_before_data();
        grid.scan(&mut |row| {
            if to_skip > 0 {
                to_skip -= 1;
            } else if layout.repeats_header(row) {
                survey.repeated_headers += 1;
            } else if !is_rule(row) {
                survey.add(row, &mut store)?;
            }
            Ok(match survey.rows < max_rows {
                true => ControlFlow::Continue(()),
                false => ControlFlow::Break(()),
            })
        })?;
        Ok(survey)
    }

    /// What may be a footer is held back until a row of data follows it.
    fn add(
        &mut self,
        row: &[Cell],
        store: &mut impl FnMut(&[Cell], &[Option<Plain>]) -> Result<()>,
    ) -> Result<()> {
        let held = self.rows > 0 && self.may_be_footer(row);
        if !held || self.footer.len() == MAX_FOOTER_ROWS {
            for data in std::mem::take(&mut self.footer) {
                self.observe(&data);
                store(&data, &self.plain)?;
            }
        }
        if held {
            self.footer.push(row.iter().map(Cell::to_owned).collect());
            return Ok(());
        }
        self.observe(row);
        store(row, &self.plain)
    }

    /// Whether the row is no data if only rows like it follow.
    fn may_be_footer(&self, row: &[Cell]) -> bool {
        let is_remark = |text: &str| {
            // Prose under numbers, or under a total, cannot be an entry of the first column.
            let out_of_place = !self.footer.is_empty() || self.profiles[0].is_typed();
            starts_remark(text) || (out_of_place && text.contains(' ') && !is_value(&row[0]))
        };
        let stands_alone = self.profiles.len() > 1 && row[1..].iter().all(Cell::is_empty);
        is_total(row) || (stands_alone && is_remark(&row[0].text())) || self.is_summary_line(row)
    }

    /// Such as an invoice's "VAT 19%": a label under a column of numbers, with nothing to its left
    /// and amounts to its right.
    fn is_summary_line(&self, row: &[Cell]) -> bool {
        let start = row.iter().take_while(|cell| cell.is_empty()).count();
        let (Some([label, rest @ ..]), Some([left @ .., column])) =
            (row.get(start..), self.profiles.get(..=start))
        else {
            return false;
        };
        let mut amounts = rest.iter().filter(|cell| !cell.is_empty()).peekable();
        left.iter().any(|profile| !profile.is_empty())
            && column.is_typed()
            && !is_value(label)
            && !stands_for_missing(label)
            && amounts.peek().is_some()
            && amounts.all(is_number)
    }

    fn observe(&mut self, row: &[Cell]) {
        self.rows += 1;
        let beyond = self.header_width.and_then(|width| row.get(width..));
        if beyond.is_some_and(|cells| !cells.iter().all(Cell::is_empty)) {
            self.overlong_row.get_or_insert(self.rows);
        }
        if row.len() > self.profiles.len() {
            self.profiles.resize_with(row.len(), Profile::default);
        }
        self.plain.clear();
        let cells = self.profiles.iter_mut().zip(row);
        self.plain
            .extend(cells.map(|(profile, cell)| profile.observe(cell)));
        let is_gap = |(cell, profile): (&Cell, &Profile)| cell.is_empty() && !profile.is_empty();
        self.latest_row_has_gaps = row.iter().zip(&self.profiles).any(is_gap);
        if self.total.is_none() && mentions_total(row) {
            self.total = Some((self.rows, row.iter().map(Cell::to_owned).collect()));
        }
    }

    pub fn plan(&self, layout: &Layout, usual_mark: Option<Mark>) -> Result<Plan> {
        let customs = Customs::of(&self.profiles, usual_mark);
        let plan: Plan = (self.profiles.iter().enumerate())
            .filter(|(index, profile)| !profile.is_empty() || heading(layout, *index).is_some())
            .map(|(index, profile)| (index, profile.reading(customs)))
            .collect();
        if plan.len() > MAX_COLUMNS {
            return Err(DocumentError::Refused(format!(
                "the table has {} columns, over the limit of {MAX_COLUMNS}",
                plan.len()
            )));
        }
        Ok(plan)
    }

    pub fn table(&self, name: &str, layout: &Layout, plan: &Plan) -> Table {
        let mut taken = Taken::default();
        let column = |(&(index, reading), number): (&(usize, Reading), usize)| {
            let name = heading(layout, index).unwrap_or_else(|| format!("column_{number}"));
            Column {
                name: taken.claim(&name),
                kind: reading.kind(),
                note: self.profiles[index].note(&name, reading),
            }
        };
        Table {
            name: name.to_owned(),
            sheet: None,
            rows: self.rows,
            columns: plan.iter().zip(1..).map(column).collect(),
            notes: self.notes(layout),
        }
    }

    fn notes(&self, layout: &Layout) -> Vec<String> {
        let mut notes = Vec::new();
        for (place, rows) in [
            ("above the table", &layout.titles[..]),
            ("under the header", layout.subheader.as_slice()),
            ("below the table", &self.footer),
        ] {
            if !rows.is_empty() {
                notes.push(format!("Left out, {place}: {}.", quote_rows(rows)));
            }
        }
        if layout.header.is_none() {
            notes.push("The first row looks like data, so the columns are numbered.".to_owned());
        }
        if self.repeated_headers > 0 {
            let rows = count_rows(self.repeated_headers);
            notes.push(format!("Left out: {rows} repeating the header."));
        }
        notes.extend(self.overlong_row.map(|row| {
            format!("Some rows have more cells than the header, first at rowid {row}.")
        }));
        notes.extend(self.total.as_ref().map(|(number, row)| {
            let row = quote_rows(std::slice::from_ref(row));
            format!("Some rows may be totals of others, first {row} at rowid {number}; leave totals out of sums.")
        }));
        if self.latest_row_has_gaps && self.profiles.iter().any(Profile::ends_with_its_sum) {
            notes.push(format!(
                "The last row, rowid {}, holds the sum of those above it; if it is a total, leave it out of sums.",
                self.rows
            ));
        }
        notes
    }
}

fn heading(layout: &Layout, index: usize) -> Option<String> {
    let text = layout.header.as_ref()?.get(index)?.text();
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    (!words.is_empty()).then(|| shorten(&words.join(" "), 200, "").into_owned())
}
