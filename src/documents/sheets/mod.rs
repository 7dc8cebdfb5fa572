//! Reads CSV files, workbooks and JSON as rows of cells. What the rows mean is left to `tables`.

mod address;
mod annotations;
mod delimited;
mod dialect;
mod grid;
mod html;
mod json;
mod number_format;
mod ods;
mod text;
mod unit;
mod workbook;
mod xls;
mod xlsx;
mod xml2003;

pub(super) use address::{Area, column_name};
pub(super) use grid::{
    Cell, Grid, OwnedRow, Row, Sheet, SheetKind, Visit, column_bit, number_text,
};
pub(super) use text::write_text;
pub(super) use unit::{Unit, split_unit};

use super::error::{DocumentError, Result};
use super::format::{Format, Input};

pub(super) fn for_each_sheet(input: &Input, each: grid::EachSheet) -> Result<()> {
    match input.format {
        Format::Workbook(format) => workbook::read(&input.path, format, each),
        Format::Delimited | Format::Plain => delimited::read(&input.path, each),
        Format::Json => json::read(&input.path, each),
        Format::Html => html::read(&input.path, each),
        _ => Err(DocumentError::Refused(
            "only CSV, spreadsheet, JSON and HTML files can be read as tables".into(),
        )),
    }
}
