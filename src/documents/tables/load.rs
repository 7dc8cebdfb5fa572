//! Turns a CSV file or a workbook into a database with typed columns.

use std::path::PathBuf;

use rusqlite::Connection;
use rusqlite::types::Null;
use serde::{Deserialize, Serialize};

use super::delimited::Delimited;
use super::insert::{Inserter, open_database};
use super::layout::Layout;
use super::names::{Taken, quoted, sheet_table};
use super::number::Mark;
use super::reading::Plain;
use super::schema::{LOAD_STATISTICS, Table};
use super::survey::{Plan, Survey};
use crate::documents::error::{DocumentError, Result};
use crate::documents::format::{Format, Input};
use crate::documents::grid::{Cell, Grid};
use crate::documents::workbook::for_each_sheet;
use crate::documents::worker::Job;

const SAMPLED_ROWS: u64 = 2000;

#[derive(Serialize, Deserialize)]
pub struct LoadTables {
    pub input: Input,
    /// The name of the file's table, or the start of the names if it has several.
    pub table: String,
    pub output: PathBuf,
}

impl Job for LoadTables {
    const NAME: &str = "load_tables";
    type Output = Vec<Table>;

    fn run(self) -> Result<Vec<Table>> {
        let database = open_database(&self.output)?;
        let mut tables = Vec::new();
        if let Format::Workbook(format) = self.input.format {
            let mut taken = Taken::default();
            for_each_sheet(&self.input.path, format, |sheet| {
                let name = taken.claim(&sheet_table(&self.table, sheet.name));
                if let Some(mut table) = load(sheet.grid, &name, None, &database)? {
                    table.sheet = Some(sheet.name.to_owned());
                    table.notes.extend(sheet.caveats);
                    tables.push(table);
                }
                Ok(())
            })?;
            if let [only] = &mut tables[..] {
                let (old, new) = (quoted(&only.name), quoted(&self.table));
                database.execute_batch(&format!("ALTER TABLE {old} RENAME TO {new}"))?;
                only.name = self.table;
            }
        } else {
            let mut grid = Delimited::open(&self.input.path)?;
            let usual_mark = grid.usual_mark();
            tables.extend(load(&mut grid, &self.table, usual_mark, &database)?);
        }
        database.execute_batch(LOAD_STATISTICS)?;
        for table in &tables {
            database.execute_batch(&table.statistics_statement())?;
        }
        database.execute_batch("COMMIT")?;
        Ok(tables)
    }
}

/// Plans by the first rows and checks the plan against all of them while writing. Only a file
/// whose later rows differ is written twice.
fn load(
    grid: &mut dyn Grid,
    name: &str,
    usual_mark: Option<Mark>,
    database: &Connection,
) -> Result<Option<Table>> {
    let Some(layout) = Layout::of(grid)? else {
        return Ok(None);
    };
    let mut survey = Survey::take(grid, &layout, SAMPLED_ROWS, |_, _| Ok(()))?;
    loop {
        let plan = survey.plan(&layout, usual_mark)?;
        if plan.is_empty() {
            return Ok(None);
        }
        let mut inserter = Inserter::create(database, &survey.table(name, &layout, &plan))?;
        let store = |row: &[Cell], plain: &[_]| write_row(row, plain, &plan, &mut inserter);
        survey = Survey::take(grid, &layout, u64::MAX, store)?;
        if survey.plan(&layout, usual_mark)? == plan {
            inserter.finish()?;
            return Ok(Some(survey.table(name, &layout, &plan)));
        }
        inserter.discard()?;
    }
}

fn write_row(
    row: &[Cell],
    plain: &[Option<Plain>],
    plan: &Plan,
    inserter: &mut Inserter,
) -> Result<()> {
    for (index, reading) in plan {
        match row.get(*index) {
            Some(cell) => reading.write(cell, plain[*index], inserter)?,
            None => inserter.push(Null)?,
        }
    }
    Ok(())
}

impl From<rusqlite::Error> for DocumentError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Disk(error.to_string())
    }
}
