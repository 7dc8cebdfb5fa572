//! Keeps the equations and charts of a PPTX file from office_oxide, which would read ½ as 12, and
//! shift a chart's values to other labels where one is missing.

use std::io::{Cursor, Read, Write};

use quick_xml::escape::escape;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::documents::error::{DocumentError, Result};
use crate::documents::open::Archive;
use crate::documents::text::markup::{Equation, chart_text};
use crate::documents::xml;

/// Stands on both sides of a chart's number. Unicode reserves it for such internal use.
const CHART_MARK: char = '\u{fdd0}';

/// A copy of the presentation, and the text of its charts. In the copy each equation is a run of
/// text, and each chart has only a title, which `fill_in_charts` replaces. Pictures and films lose
/// their bytes, which the library would hold in memory.
pub fn simplify(mut archive: Archive) -> Result<(Vec<u8>, Vec<String>)> {
    let mut charts = Vec::new();
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(DocumentError::damaged)?;
        let name = part.name().map_err(DocumentError::damaged)?.into_owned();
        let mut bytes = Vec::new();
        if name.starts_with("ppt/media/") {
            bytes.push(0);
        } else {
            part.read_to_end(&mut bytes)
                .map_err(DocumentError::damaged)?;
        }
        if let Ok(xml) = str::from_utf8(&bytes)
            && xml.contains("</a14:m>")
        {
            bytes = replace_equations(xml)?.into_bytes();
        } else if name.contains("charts/chart") && name.ends_with(".xml") {
            let title = format!("{CHART_MARK}{}{CHART_MARK}", charts.len());
            charts.push(chart_text(&bytes).unwrap_or_default());
            bytes = format!(
                "<c:chartSpace><c:chart><c:title><c:tx><c:rich><a:p><a:r><a:t>{title}</a:t></a:r>\
                 </a:p></c:rich></c:tx></c:title></c:chart></c:chartSpace>"
            )
            .into_bytes();
        }
        copy.start_file(name, stored)
            .map_err(DocumentError::damaged)?;
        copy.write_all(&bytes)?;
    }
    let copy = copy.finish().map_err(DocumentError::damaged)?;
    Ok((copy.into_inner(), charts))
}

pub fn fill_in_charts(text: &str, charts: &[String]) -> String {
    let fill_in = |line: &str| {
        let number: usize = line.split(CHART_MARK).nth(1)?.parse().ok()?;
        Some(format!("[Chart]\n{}\n", charts.get(number)?))
    };
    let lines = text.split_inclusive('\n');
    lines
        .map(|line| fill_in(line).unwrap_or_else(|| line.to_owned()))
        .collect()
}

fn replace_equations(slide: &str) -> Result<String> {
    let mut replaced = String::new();
    for piece in slide.split_inclusive("</a14:m>") {
        let Some(start) = piece.rfind("<a14:m>").or_else(|| piece.rfind("<a14:m ")) else {
            replaced.push_str(piece);
            continue;
        };
        let (mut equation, mut text) = (Equation::default(), String::new());
        xml::walk(&piece.as_bytes()[start..], |node| {
            if equation.is_open() || matches!(node, xml::Node::Open("oMath" | "oMathPara", _)) {
                text.extend(equation.read(&node));
            }
        })?;
        replaced.extend([
            &piece[..start],
            "<a:r><a:t>",
            &escape(&text),
            "</a:t></a:r>",
        ]);
    }
    Ok(replaced)
}
