//! The columns to store for a surveyed table.

use super::cell_type::{CellType, Parsed, example};
use super::headings::Topic;
use super::insert::Inserter;
use super::layout::Layout;
use super::names::Taken;
use super::number::Mark;
use super::profile::{Conventions, Profile};
use super::schema::{Column, Kind};
use super::survey::Survey;
use crate::documents::error::{DocumentError, Result};
use crate::documents::sheets::{Cell, Row, column_name};

/// SQLite's limit.
const MAX_COLUMNS: usize = 2000;

#[derive(PartialEq)]
pub struct Plan {
    /// The place of each column in the grid, and how it is read.
    columns: Vec<(usize, CellType)>,
    marks_hidden_rows: bool,
}

impl Plan {
    pub fn new(survey: &Survey, layout: &Layout, usual_mark: Option<Mark>) -> Result<Self> {
        let conventions = Conventions::of(&survey.above.profiles, usual_mark);
        let mut columns = Vec::new();
        for (index, profile) in survey.above.profiles.iter().enumerate() {
            let heading = layout.heading(index);
            if profile.is_empty() && heading.is_none() {
                continue;
            }
            let cell_type = profile.cell_type(Topic::of(&heading.unwrap_or_default()), conventions);
            columns.push((index, cell_type));
            if cell_type != CellType::Text && profile.mixed_units().is_some() {
                columns.push((index, CellType::Unit));
            }
        }
        let count = columns.len() + usize::from(survey.has_hidden_rows);
        if count > MAX_COLUMNS {
            return Err(DocumentError::Refused(format!(
                "the table has {count} columns, over the limit of {MAX_COLUMNS}"
            )));
        }
        Ok(Self {
            columns,
            marks_hidden_rows: survey.has_hidden_rows,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub fn write(
        &self,
        row: &Row,
        parsed: &[Option<Parsed>],
        inserter: &mut Inserter,
    ) -> Result<()> {
        for (index, cell_type) in &self.columns {
            let cell = row.cells.get(*index).unwrap_or(&Cell::EMPTY);
            cell_type.write(cell, parsed.get(*index).copied().flatten(), inserter)?;
        }
        if self.marks_hidden_rows {
            inserter.push(row.hidden)?;
        }
        Ok(())
    }

    pub fn columns(&self, profiles: &[Profile], layout: &Layout) -> Vec<Column> {
        let (mut taken, mut columns) = (Taken::default(), Vec::new());
        for (&(index, cell_type), number) in self.columns.iter().zip(1..) {
            let name = layout
                .heading(index)
                .unwrap_or_else(|| format!("column_{number}"));
            columns.push(Column {
                note: profiles[index].note(Topic::of(&name), cell_type),
                name: taken.claim(&if cell_type == CellType::Unit {
                    name + "_unit"
                } else {
                    name
                }),
                kind: cell_type.kind(),
                example: profiles[index]
                    .example()
                    .filter(|_| cell_type == CellType::Text)
                    .map(example),
            });
        }
        columns.extend(self.marks_hidden_rows.then(|| Column {
            name: taken.claim("row_hidden"),
            kind: Kind::Integer,
            note: Some("is 1 in hidden rows; filter on it to get what the user sees".to_owned()),
            example: None,
        }));
        columns
    }

    /// Columns beyond an empty one are often a table of their own. `offset` is the place of the
    /// grid's first column in the sheet.
    pub fn note_on_side_table(&self, profiles: &[Profile], offset: usize) -> Option<String> {
        let split = self
            .columns
            .windows(2)
            .position(|pair| pair[1].0 > pair[0].0 + 1)?
            + 1;
        let (left, right) = self.columns.split_at(split);
        let last_row = |side: &[(usize, CellType)]| {
            side.iter()
                .map(|(index, _)| profiles[*index].last_row)
                .max()
        };
        let has_own_labels = right.len() > 1 && left.len() > 1 && right[0].1 == CellType::Text;
        let (first, last) = (
            column_name(right[0].0 + offset),
            column_name(right.last()?.0 + offset),
        );
        (has_own_labels || last_row(left) != last_row(right)).then(|| {
            format!("Columns {first}:{last} stand apart, and may be a table of their own; `tables` can read that range alone.")
        })
    }
}
