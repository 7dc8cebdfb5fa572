//! Lays out a table of a report.

use office_oxide::ir::{
    CellVerticalAlign, Element, InlineContent, Paragraph, ParagraphAlignment, Table, TableBorder,
    TableCell, TableRow,
};
use pulldown_cmark::Alignment;

use super::style::{ACCENT, SHADE, TEXT_WIDTH, rule};

const PADDING: u32 = 80;

pub type Cell = Vec<InlineContent>;

/// The first row is the header, which Word repeats on each page.
pub fn table(rows: Vec<Vec<Cell>>, alignments: &[Alignment]) -> Element {
    let columns: Vec<Vec<String>> = (0..alignments.len())
        .map(|column| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(text)
                .collect()
        })
        .collect();
    let half_points = match columns.len() {
        ..7 => 20,
        7..10 => 17,
        _ => 14,
    };
    let widths = widths(&columns, half_points);
    let alignments: Vec<_> = alignments
        .iter()
        .zip(&columns)
        .map(|(given, column)| alignment(*given, column))
        .collect();
    let row = |(index, cells): (usize, Vec<Cell>)| {
        let is_header = index == 0;
        let cells = cells.into_iter().zip(&alignments).zip(&widths).map(
            |((mut content, alignment), width)| {
                for item in &mut content {
                    if let InlineContent::Text(span) = item {
                        span.font_size_half_pt = Some(half_points);
                        if is_header {
                            (span.bold, span.color) = (true, Some([0xff; 3]));
                        }
                    }
                }
                let paragraph = Paragraph {
                    content,
                    alignment: Some(alignment.clone()),
                    keep_with_next: is_header,
                    ..Paragraph::default()
                };
                TableCell {
                    content: vec![Element::Paragraph(paragraph)],
                    col_span: 1,
                    row_span: 1,
                    width_twips: Some(*width),
                    vertical_align: Some(CellVerticalAlign::Center),
                    background_color: if is_header {
                        Some(ACCENT)
                    } else {
                        (index % 2 == 0).then_some(SHADE)
                    },
                    ..TableCell::default()
                }
            },
        );
        TableRow {
            cells: cells.collect(),
            is_header,
            repeat_as_header: is_header,
            allow_break: false,
            ..TableRow::default()
        }
    };
    Element::Table(Table {
        rows: rows.into_iter().enumerate().map(row).collect(),
        width_twips: Some(widths.iter().sum()),
        column_widths_twips: widths.clone(),
        cell_padding_twips: Some(PADDING),
        border: Some(TableBorder {
            bottom: rule(4),
            inside_h: rule(4),
            top: None,
            left: None,
            right: None,
            inside_v: None,
        }),
        ..Table::default()
    })
}

fn text(cell: &Cell) -> String {
    let texts = cell.iter().map(|item| match item {
        InlineContent::Text(span) => span.text.as_str(),
        _ => " ",
    });
    texts.collect()
}

/// Amounts line up on the right unless the Markdown says otherwise.
fn alignment(given: Alignment, column: &[String]) -> ParagraphAlignment {
    let is_amount = |text: &String| {
        text.chars().filter(|c| c.is_alphabetic()).count() <= 3
            && !text.contains(['/', ':'])
            && text.matches('-').count() < 2
    };
    let cells = column.get(1..).unwrap_or_default();
    let starts_as_number = |text: &String| {
        text.trim_start_matches(|c: char| !c.is_alphanumeric())
            .starts_with(char::is_numeric)
    };
    match given {
        Alignment::Center => ParagraphAlignment::Center,
        Alignment::Right => ParagraphAlignment::Right,
        Alignment::None if cells.iter().all(is_amount) && cells.iter().any(starts_as_number) => {
            ParagraphAlignment::Right
        }
        Alignment::None | Alignment::Left => ParagraphAlignment::Left,
    }
}

/// Each column gets room for its longest word, and the rest goes to those with longer text.
fn widths(columns: &[Vec<String>], half_points: u32) -> Vec<u32> {
    let width = |chars: Option<usize>| {
        f64::from(2 * PADDING) + (chars.unwrap_or(0).max(2) as f64) * f64::from(half_points) * 6.8
    };
    let least = |column: &Vec<String>| {
        width(
            column
                .iter()
                .flat_map(|text| text.split(' '))
                .map(|word| word.chars().count().min(24))
                .max(),
        )
    };
    let wanted =
        |column: &Vec<String>| width(column.iter().map(|text| text.chars().count().min(80)).max());
    let sizes: Vec<(f64, f64)> = columns
        .iter()
        .map(|column| (least(column), wanted(column)))
        .collect();
    let (all_least, all_wanted) = sizes
        .iter()
        .fold((0.0, 0.0), |sum, size| (sum.0 + size.0, sum.1 + size.1));
    let page = f64::from(TEXT_WIDTH);
    let share = ((page - all_least) / (all_wanted - all_least).max(1.0)).clamp(0.0, 1.0);
    let total = all_least + share * (all_wanted - all_least);
    sizes
        .iter()
        .map(|(least, wanted)| ((least + share * (wanted - least)) * page / total) as u32)
        .collect()
}
