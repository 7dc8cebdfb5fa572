//! Writes a workbook as text for the model to read.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::Path;

use super::workbook;
use crate::documents::error::Result;
use crate::documents::format::WorkbookFormat;

/// Each sheet becomes CSV. A row's number is given where it does not follow from the row above,
/// so that the model can name a range.
pub fn write_text(path: &Path, format: WorkbookFormat, output: &mut dyn Write) -> Result<()> {
    workbook::read(path, format, &mut |sheet| {
        let name = sheet.name.map(|name| format!("Sheet: {name}"));
        for note in name.iter().chain(&sheet.notes) {
            writeln!(output, "[{note}]")?;
        }
        let mut rows = csv::WriterBuilder::new()
            .flexible(true)
            .from_writer(&mut *output);
        let mut previous = 0;
        sheet.grid.scan(&mut |row| {
            if row.hidden || row.number != previous + 1 {
                let hidden = if row.hidden { " is hidden" } else { "" };
                rows.write_record([format!("[Row {}{hidden}]", row.number)])
                    .map_err(io::Error::from)?;
            }
            previous = row.number;
            let cells = row.cells.iter().map(|cell| cell.text().into_owned());
            rows.write_record(cells).map_err(io::Error::from)?;
            Ok(ControlFlow::Continue(()))
        })?;
        rows.flush()?;
        drop(rows);
        Ok(sheet
            .appendix
            .iter()
            .try_for_each(|line| writeln!(output, "{line}"))?)
    })
}
