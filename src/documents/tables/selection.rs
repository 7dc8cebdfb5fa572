//! How the model says to read a sheet, where our own guess is wrong.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::documents::error::{DocumentError, Result};
use crate::documents::sheets::{Area, Grid, Row, Visit, column_bit};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct TableDefinition {
    /// The table's name in the SQL.
    pub name: String,
    pub file: String,
    pub sheet: Option<String>,
    /// Such as B7:F40, which keeps each of those rows, or B7:F.
    pub range: Option<String>,
    /// The sheet's row with the column names, from 1; 0 if there is none. Default: the first of the range.
    pub header_row: Option<u32>,
}

#[derive(Debug, Clone, Hash, Serialize, Deserialize)]
pub struct Selection {
    pub sheet: Option<String>,
    pub area: Area,
    header_row: Option<u64>,
}

impl Selection {
    pub fn new(definition: &TableDefinition) -> Result<Self> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let (mut sheet, mut area, mut header_row) = (
            given(&definition.sheet),
            Area::ALL,
            definition.header_row.map(u64::from),
        );
        if let Some(range) = given(&definition.range) {
            let (named_sheet, cells) = range.rsplit_once('!').unzip();
            sheet = sheet.or(named_sheet.map(|name| name.trim_matches('\'').to_owned()));
            let cells = cells.unwrap_or(&range);
            area = Area::parse(cells).ok_or_else(|| {
                DocumentError::Query(format!(
                    "{range:?} is no range; write one such as B7:F40, B7:F, B:F or 7:40"
                ))
            })?;
            if !cells.contains(':') {
                area.last = Area::ALL.last;
            }
            if cells.contains(|c: char| c.is_ascii_digit()) {
                header_row.get_or_insert(area.first.0);
            }
        }
        Ok(Self {
            sheet,
            area,
            header_row,
        })
    }

    pub fn header_row(&self) -> Option<u64> {
        self.header_row
    }

    pub fn takes_sheet(&self, name: Option<&str>) -> bool {
        let is_same = |(wanted, name): (&String, &str)| {
            wanted.trim().to_lowercase() == name.trim().to_lowercase()
        };
        self.sheet.as_ref().zip(name).is_none_or(is_same)
    }
}

/// The cells of an area, and of a header row that may lie above it.
pub struct Window<'a> {
    pub grid: &'a mut dyn Grid,
    pub area: Area,
    pub header_row: Option<u64>,
}

impl Grid for Window<'_> {
    fn scan(&mut self, visit: Visit) -> Result<()> {
        let Self {
            area, header_row, ..
        } = *self;
        let first_row = area.first.0.max(header_row.unwrap_or(0));
        let (first, last) = (column_bit(area.first.1), column_bit(area.last.1));
        let columns = !(first - 1) & (last | (last - 1));
        self.grid.scan(&mut |row| {
            if row.number > area.last.0 {
                Ok(ControlFlow::Break(()))
            } else if row.number < first_row && Some(row.number) != header_row {
                Ok(ControlFlow::Continue(()))
            } else if area.columns() == Area::ALL.columns() {
                visit(row)
            } else {
                let cells = row
                    .cells
                    .iter()
                    .take(area.last.1 + 1)
                    .skip(area.first.1)
                    .cloned()
                    .collect();
                Row {
                    cells,
                    summing_columns: row.summing_columns & columns,
                    ..*row
                }
                .pass_on(visit)
            }
        })
    }
}
