//! A result as a workbook with real numbers and dates, written row by row.

use std::io;

use chrono::Datelike;
use rusqlite::types::ValueRef;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet, XlsxError};

use super::export::{Export, text_of};
use crate::documents::error::{DocumentError, Result};
use crate::documents::tables::date::Moment;
use crate::documents::tables::number::EXACT_DIGITS;
use crate::fairness::SyncedFile;

/// Without a format, Excel shows a longer whole number, such as a barcode, as 4.00638E+12.
const GENERAL_DIGITS: usize = 11;

pub struct XlsxExport {
    workbook: Workbook,
    sheet: Worksheet,
    widths: Vec<usize>,
    row: u32,
    bold: Format,
    all_digits: Format,
    date: Format,
    date_time: Format,
}

impl XlsxExport {
    pub fn new() -> Result<Self> {
        let mut workbook = Workbook::new();
        Ok(Self {
            sheet: workbook
                .new_worksheet_with_constant_memory()
                .map_err(xlsx_error)?,
            workbook,
            widths: Vec::new(),
            row: 0,
            bold: Format::new().set_bold(),
            all_digits: Format::new().set_num_format("0"),
            date: Format::new().set_num_format("yyyy-mm-dd"),
            date_time: Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"),
        })
    }

    fn write(&mut self, column: u16, value: &ValueRef) -> Result<(), XlsxError> {
        let (sheet, row, text) = (&mut self.sheet, self.row, text_of(value));
        let width = &mut self.widths[usize::from(column)];
        *width = text.chars().count().max(*width);
        match value {
            ValueRef::Null => return Ok(()),
            _ if row == 0 => sheet.write_string_with_format(row, column, text, &self.bold),
            ValueRef::Integer(number) if number.unsigned_abs() < 10u64.pow(EXACT_DIGITS as u32) => {
                match text.len() > GENERAL_DIGITS {
                    true => sheet.write_number_with_format(
                        row,
                        column,
                        *number as f64,
                        &self.all_digits,
                    ),
                    false => sheet.write_number(row, column, *number as f64),
                }
            }
            ValueRef::Real(number) if number.is_finite() => {
                sheet.write_number(row, column, *number)
            }
            _ => match excel_date(&text) {
                Some(date) => {
                    let format = if text.contains(':') {
                        &self.date_time
                    } else {
                        &self.date
                    };
                    sheet.write_datetime_with_format(row, column, date, format)
                }
                None => sheet.write_string(row, column, text),
            },
        }
        .map(drop)
    }

    fn save(mut self, file: SyncedFile) -> Result<(), XlsxError> {
        // Excel shows a date as #### in a column that is too narrow.
        for (column, width) in (0..).zip(self.widths) {
            self.sheet
                .set_column_width(column, width.clamp(8, 60) as f64 + 2.0)?;
        }
        self.sheet.set_freeze_panes(1, 0)?;
        self.workbook.push_worksheet(self.sheet);
        self.workbook.save_to_writer(io::BufWriter::new(file))
    }
}

impl Export for XlsxExport {
    fn push(&mut self, row: &[ValueRef]) -> Result<()> {
        self.widths.resize(row.len(), 0);
        for (column, value) in (0..).zip(row) {
            self.write(column, value).map_err(xlsx_error)?;
        }
        self.row += 1;
        Ok(())
    }

    fn finish(self: Box<Self>, file: SyncedFile) -> Result<Vec<String>> {
        self.save(file).map_err(xlsx_error)?;
        Ok(Vec::new())
    }
}

fn excel_date(text: &str) -> Option<ExcelDateTime> {
    let Moment {
        date,
        time: [hour, minute, second],
        decimals,
        offset: None,
        ..
    } = Moment::from_iso(text)?
    else {
        return None;
    };
    let second: f64 = format!("{second}.{decimals}").parse().ok()?;
    ExcelDateTime::from_ymd(date.year() as u16, date.month() as u8, date.day() as u8)
        .and_then(|date| date.and_hms(hour as u16, minute as u8, second))
        .ok()
}

fn xlsx_error(error: XlsxError) -> DocumentError {
    let limit = match error {
        XlsxError::RowColumnLimitError => "1,048,576 rows",
        XlsxError::MaxStringLengthExceeded => "32,767 characters in a cell",
        other => return DocumentError::Disk(other.to_string()),
    };
    DocumentError::Refused(format!(
        "a workbook holds at most {limit}; save as .csv instead"
    ))
}
