//! Turns a file into a database with typed columns.

use std::ops::ControlFlow;
use std::path::PathBuf;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::insert::{Inserter, open_database};
use super::layout::Layout;
use super::names::{Taken, quoted, quoted_if_needed, sheet_table};
use super::number::Mark;
use super::plan::Plan;
use super::schema::{LOAD_STATISTICS, Table, count_rows};
use super::selection::{Selection, Window};
use super::survey::{Rules, Survey};
use crate::documents::error::{DocumentError, Result};
use crate::documents::format::Input;
use crate::documents::sheets::{Area, Grid, OwnedRow, Sheet, SheetKind, for_each_sheet};
use crate::documents::worker::Job;

const SAMPLED_ROWS: usize = 2000;
const SAMPLED_CELLS: usize = 2_000_000;
/// Each further table reads its sheet again from the top.
const MAX_TABLES_IN_SHEET: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct LoadTables {
    pub input: Input,
    /// The name of the file's table, or the start of the names if it has several.
    pub table: String,
    /// Without one, all tables of the file are found and loaded.
    pub selection: Option<Selection>,
    pub output: PathBuf,
}

impl Job for LoadTables {
    const NAME: &str = "load_tables";
    type Output = Vec<Table>;

    fn run(self) -> Result<Vec<Table>> {
        let database = open_database(&self.output)?;
        let tables = match &self.selection {
            Some(selection) => vec![self.load_selection(selection, &database)?],
            None => self.load_all(&database)?,
        };
        database.execute_batch(LOAD_STATISTICS)?;
        for table in &tables {
            database.execute_batch(&table.statistics_statement())?;
        }
        database.execute_batch("COMMIT")?;
        Ok(tables)
    }
}

impl LoadTables {
    fn load_all(&self, database: &Connection) -> Result<Vec<Table>> {
        let (mut sheets, mut taken) = (Vec::<Vec<Table>>::new(), Taken::default());
        for_each_sheet(&self.input, &mut |mut sheet| {
            let name = taken.claim(&sheet_table(&self.table, sheet.name.unwrap_or_default()));
            let (mut tables, mut area) = (Vec::new(), Some(Area::ALL));
            while let Some(rest) = area.take() {
                let rules = match sheet.kind {
                    SheetKind::Records => Rules::KeepAll,
                    _ if tables.len() + 1 == MAX_TABLES_IN_SHEET => Rules::LeaveOut,
                    _ => Rules::LeaveOutAndSplit,
                };
                let name = numbered(&name, tables.len());
                if let Some((mut table, next)) =
                    load(&mut sheet, &name, rest, None, rules, database)?
                {
                    if rules == Rules::LeaveOut {
                        table.notes.insert(
                            0,
                            "This is all the rest of the sheet, and may be several tables."
                                .to_owned(),
                        );
                    }
                    area = next.map(|row| Area {
                        first: (row, 0),
                        ..Area::ALL
                    });
                    tables.push(table);
                }
            }
            sheets.extend((!tables.is_empty()).then_some(tables));
            Ok(())
        })?;
        if let [only] = &mut sheets[..] {
            for (index, table) in only.iter_mut().enumerate() {
                let old = std::mem::replace(&mut table.name, numbered(&self.table, index));
                database.execute_batch(&format!(
                    "ALTER TABLE {} RENAME TO {}",
                    quoted(&old),
                    quoted(&table.name)
                ))?;
            }
        }
        sheets.iter_mut().for_each(|tables| name_neighbours(tables));
        Ok(sheets.into_iter().flatten().collect())
    }

    fn load_selection(&self, selection: &Selection, database: &Connection) -> Result<Table> {
        let (mut found, mut names) = (None, Vec::new());
        for_each_sheet(&self.input, &mut |mut sheet| {
            names.extend(sheet.name.map(|name| format!("{name:?}")));
            if found.is_none() && selection.takes_sheet(sheet.name) {
                let rules = match (sheet.kind, selection.area.last.0) {
                    (SheetKind::Records, _) => Rules::KeepAll,
                    (_, u64::MAX) => Rules::LeaveOutAndSplit,
                    _ => Rules::PointOut,
                };
                found = load(
                    &mut sheet,
                    &self.table,
                    selection.area,
                    selection.header_row(),
                    rules,
                    database,
                )?;
            }
            Ok(())
        })?;
        let sheets = if names.is_empty() {
            String::new()
        } else {
            format!("; its sheets are {}", names.join(", "))
        };
        let (mut table, next) = found.ok_or_else(|| {
            DocumentError::Query(format!("no cells match that sheet and range{sheets}"))
        })?;
        table
            .notes
            .extend(next.map(|row| format!("Left out: another table, from row {row}.")));
        if selection.sheet.is_none() && names.len() > 1 {
            table.notes.push(format!(
                "This is the file's first sheet with such cells{sheets}."
            ));
        }
        Ok(table)
    }
}

fn numbered(name: &str, index: usize) -> String {
    if index == 0 {
        name.to_owned()
    } else {
        sheet_table(name, &(index + 1).to_string())
    }
}

fn name_neighbours(tables: &mut [Table]) {
    let label = |table: &Table| {
        format!(
            "{} (from row {}, {})",
            quoted_if_needed(&table.name),
            table.first_row,
            count_rows(table.rows)
        )
    };
    let note = format!(
        "The sheet holds several tables: {}.",
        tables.iter().map(label).collect::<Vec<_>>().join(", ")
    );
    if tables.len() > 1 {
        tables
            .iter_mut()
            .for_each(|table| table.notes.insert(0, note.clone()));
    }
}

/// Loads the first table in the area, and says at which row another begins. The first rows give
/// a plan, which is checked against all rows while they are written. Only a table whose later
/// rows differ is written twice.
fn load(
    sheet: &mut Sheet,
    name: &str,
    area: Area,
    header_row: Option<u64>,
    rules: Rules,
    database: &Connection,
) -> Result<Option<(Table, Option<u64>)>> {
    let mut window = Window {
        grid: &mut *sheet.grid,
        area,
        header_row,
    };
    let (mut head, is_complete) = first_rows(&mut window)?;
    let header_row = header_row.or((sheet.kind == SheetKind::Records).then_some(1));
    let layout = match header_row {
        _ if head.is_empty() => return Ok(None),
        Some(number) => Layout::with_header_row(&head, number, area.first.0)?,
        None => Layout::find(&head),
    };
    // Programs separate cells with commas only where the decimal mark is a point.
    let usual_mark = (sheet.kind != SheetKind::Free).then_some(Mark::Point);
    let mut survey = Survey::take(&mut head, &layout, rules, &mut |_, _| Ok(()))?;
    let first_row = head[0].number;
    let grid: &mut dyn Grid = if is_complete || survey.next_table.is_some() {
        &mut head
    } else {
        &mut window
    };
    loop {
        let plan = Plan::new(&survey, &layout, usual_mark)?;
        if plan.is_empty() {
            return Ok(None);
        }
        let columns = plan.columns(&survey.above.profiles, &layout);
        let mut table = Table {
            name: name.to_owned(),
            sheet: sheet.name.map(Into::into),
            first_row,
            rows: 0,
            columns,
            notes: Vec::new(),
        };
        let mut inserter = Inserter::create(database, &table)?;
        survey = Survey::take(grid, &layout, rules, &mut |row, parsed| {
            plan.write(row, parsed, &mut inserter)
        })?;
        if Plan::new(&survey, &layout, usual_mark)? != plan {
            inserter.discard()?;
            continue;
        }
        inserter.finish()?;
        let profiles = &survey.above.profiles;
        (table.rows, table.columns, table.notes) = (
            survey.above.rows,
            plan.columns(profiles, &layout),
            survey.notes(),
        );
        if layout.header.is_none() && header_row.is_none() {
            table
                .notes
                .push("The first row looks like data, so the columns are numbered.".to_owned());
        }
        table
            .notes
            .extend(plan.note_on_side_table(profiles, area.first.1));
        table.notes.extend(sheet.notes.iter().take(100).cloned());
        return Ok(Some((table, survey.next_table)));
    }
}

/// Also says whether these are all the rows.
fn first_rows(grid: &mut dyn Grid) -> Result<(Vec<OwnedRow>, bool)> {
    let (mut rows, mut cells, mut is_complete) = (Vec::new(), 0, true);
    grid.scan(&mut |row| {
        rows.push(row.to_owned());
        cells += row.cells.len();
        is_complete = rows.len() < SAMPLED_ROWS && cells < SAMPLED_CELLS;
        Ok(if is_complete {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    })?;
    Ok((rows, is_complete))
}

impl From<rusqlite::Error> for DocumentError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Disk(error.to_string())
    }
}
