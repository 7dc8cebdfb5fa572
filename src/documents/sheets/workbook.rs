//! Reads the sheets of XLSX, XLSB, XLS and ODS files.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use calamine::{
    Data, DataRef, Dimensions, ExcelDateTime, OdsError, Range, Reader, SheetType, SheetVisible,
    Sheets, Style, XlsError, Xlsx, open_workbook,
};

use super::address::{Area, MAX_COLUMNS, Position};
use super::annotations::Annotations;
use super::grid::{Cell, EachSheet, Grid, Row, Visit};
use super::number_format::{CellStyle, NumberFormat};
use super::{html, ods, xls, xlsx, xml2003};
use crate::documents::decode::Utf8Reader;
use crate::documents::error::{DocumentError, Result};
use crate::documents::format::WorkbookFormat;
use crate::documents::open::open_archive;

type Workbook = Sheets<BufReader<File>>;

pub fn read(path: &Path, format: WorkbookFormat, each: EachSheet) -> Result<()> {
    if format != WorkbookFormat::Xls {
        open_archive(path)?;
    } else if let Some(markup) = leading_markup(path) {
        return match markup.contains("<html") || !markup.contains("workbook") {
            true => html::read(path, each),
            false => xml2003::read(path, each),
        };
    }
    let mut workbook = open(path, format).map_err(|error| match error {
        calamine::Error::Xls(XlsError::Password) | calamine::Error::Ods(OdsError::Password) => {
            DocumentError::Encrypted
        }
        other => DocumentError::damaged(other),
    })?;
    let sheets = workbook.sheets_metadata().to_vec();
    let styles = cell_styles(&mut workbook);
    // In the order of the sheets.
    let annotations = match format {
        WorkbookFormat::Xlsx => xlsx::annotations(path, &styles),
        WorkbookFormat::Xls => xls::annotations(path),
        WorkbookFormat::Ods => ods::annotations(path),
        WorkbookFormat::Xlsb => Ok(Vec::new()),
    };
    let mut annotations = annotations.into_iter().flatten();
    for sheet in sheets {
        let found = annotations.next();
        if sheet.typ != SheetType::WorkSheet {
            continue;
        }
        let name = sheet.name.as_str();
        let mut annotations = found.unwrap_or_else(|| Annotations {
            notes: vec![
                "Hidden rows, notes and number formats could not be read from this file."
                    .to_owned(),
            ],
            ..Annotations::default()
        });
        annotations.hidden = sheet.visible != SheetVisible::Visible;
        if let Sheets::Xlsx(workbook) = &mut workbook {
            annotations.offer(
                Some(name),
                &mut StreamedSheet {
                    workbook,
                    name,
                    styles: &styles,
                },
                each,
            )?;
        } else {
            add_merges_and_formulas(&mut workbook, name, &mut annotations);
            let mut cells = workbook
                .worksheet_range(name)
                .map_err(DocumentError::damaged)?;
            annotations.offer(Some(name), &mut cells, each)?;
        }
    }
    Ok(())
}

/// Many programs export HTML or XML under the name `.xls`, since Excel opens it.
fn leading_markup(path: &Path) -> Option<String> {
    let mut head = Vec::new();
    Utf8Reader::open(path)
        .ok()?
        .take(2048)
        .read_to_end(&mut head)
        .ok()?;
    let head = String::from_utf8_lossy(&head).to_ascii_lowercase();
    head.trim_start().starts_with('<').then_some(head)
}

fn open(path: &Path, format: WorkbookFormat) -> Result<Workbook, calamine::Error> {
    Ok(match format {
        WorkbookFormat::Xlsx => Sheets::Xlsx(open_workbook(path)?),
        WorkbookFormat::Xlsb => Sheets::Xlsb(open_workbook(path)?),
        WorkbookFormat::Xls => Sheets::Xls(open_workbook(path)?),
        WorkbookFormat::Ods => Sheets::Ods(open_workbook(path)?),
    })
}

/// Those of an XLSX file. They belong to the workbook, but only a sheet's reader gives them.
fn cell_styles(workbook: &mut Workbook) -> Vec<CellStyle> {
    let Sheets::Xlsx(workbook) = workbook else {
        return Vec::new();
    };
    let convert = |style: &Style| CellStyle {
        format: (style.number_format.as_ref())
            .map_or(NumberFormat::Plain, |f| NumberFormat::parse(&f.format_code)),
        is_struck: style.font.as_ref().is_some_and(|font| font.strikethrough),
    };
    let found = workbook.sheet_names().into_iter().find_map(|name| {
        let cells = workbook.worksheet_cells_reader(&name).ok()?;
        Some(cells.styles().iter().map(convert).collect())
    });
    found.unwrap_or_default()
}

fn position((row, column): (u32, u32)) -> Position {
    (u64::from(row) + 1, (column as usize).min(MAX_COLUMNS - 1))
}

fn add_merges_and_formulas(workbook: &mut Workbook, name: &str, annotations: &mut Annotations) {
    let merged = match workbook {
        Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(name).unwrap_or_default(),
        Sheets::Xlsb(workbook) => workbook.merge_cells_by_sheet_name(name).unwrap_or_default(),
        _ => return,
    };
    let area = |Dimensions { start, end }| Area {
        first: position(start),
        last: position(end),
    };
    annotations.merged.extend(merged.into_iter().map(area));
    let formulas = workbook.worksheet_formula(name).unwrap_or_default();
    let (top, left) = formulas.start().unwrap_or_default();
    for (row, column, formula) in formulas.used_cells() {
        annotations
            .formulas
            .add(position((top + row as u32, left + column as u32)), formula);
    }
}

impl Grid for Range<Data> {
    fn scan(&mut self, visit: Visit) -> Result<()> {
        let (top, left) = position(self.start().unwrap_or_default());
        for (number, data) in (top..).zip(self.rows()) {
            let mut cells = vec![Cell::EMPTY; left];
            cells.extend(data.iter().map(cell));
            if !Row::new(number, cells).offer(visit)? {
                break;
            }
        }
        Ok(())
    }
}

/// Streaming keeps a long sheet, or one with a stray cell far away, from filling the memory.
struct StreamedSheet<'a> {
    workbook: &'a mut Xlsx<BufReader<File>>,
    name: &'a str,
    styles: &'a [CellStyle],
}

impl Grid for StreamedSheet<'_> {
    fn scan(&mut self, visit: Visit) -> Result<()> {
        let cells = self.workbook.worksheet_cells_reader(self.name);
        let mut cells = cells.map_err(DocumentError::damaged)?;
        let mut row = Row::default();
        while let Some((next, style)) = cells
            .next_cell_with_style_id()
            .map_err(DocumentError::damaged)?
        {
            let (number, column) = position(next.get_position());
            if number != row.number {
                if !row.offer(visit)? {
                    return Ok(());
                }
                row.cells.clear();
                row.number = number;
            }
            let value = match next.get_value() {
                DataRef::Empty => continue,
                _ if next.get_position().1 as usize >= MAX_COLUMNS => {
                    return Err(DocumentError::damaged("a cell lies outside its sheet"));
                }
                DataRef::Float(number) => {
                    let style = self.styles.get(style).copied().unwrap_or_default();
                    style.format.apply(*number)
                }
                DataRef::SharedString(text) => Cell::trimmed(text),
                other => cell(&other.clone().into()).to_owned(),
            };
            row.set(column, value);
        }
        row.offer(visit).map(drop)
    }
}

fn cell(data: &Data) -> Cell<'_> {
    match data {
        Data::Empty => Cell::EMPTY,
        Data::Int(number) => Cell::number(*number as f64),
        Data::Float(number) => Cell::number(*number),
        Data::String(text) | Data::DateTimeIso(text) => Cell::trimmed(text),
        // OpenDocument writes 09:30:00 as PT09H30M00S.
        Data::DurationIso(text) => Cell::Text(
            text.replace(['P', 'T', 'S'], "")
                .replace(['H', 'M'], ":")
                .into(),
        ),
        Data::Bool(truth) => Cell::trimmed(if *truth { "TRUE" } else { "FALSE" }),
        Data::Error(error) => Cell::Text(error.to_string().into()),
        Data::DateTime(moment) => match iso_text(moment) {
            Some(text) => Cell::Text(text.into()),
            None => Cell::Number(moment.as_f64(), None),
        },
    }
}

fn iso_text(moment: &ExcelDateTime) -> Option<String> {
    let days = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        let sign = if days < 0.0 { "-" } else { "" };
        let seconds = (days.abs() * 86_400.0).round() as u64;
        let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
        return Some(format!("{sign}{hours:02}:{minutes:02}:{:02}", seconds % 60));
    }
    let text = moment.as_datetime()?.to_string();
    Some(text.trim_end_matches(" 00:00:00").to_owned())
}
