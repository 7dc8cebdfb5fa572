//! Writes a chart of Office as a table of the numbers that it shows.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate};

use super::markdown::{CellSpan, Markdown};
use crate::documents::error::Result;
use crate::documents::xml::{self, Node};

/// Points are stored with their index, and empty ones are left out.
#[derive(Default)]
struct Series {
    name: String,
    labels: BTreeMap<u32, String>,
    /// The levels of labels above those, such as years over quarters. Each names its first point.
    groups: Vec<BTreeMap<u32, String>>,
    labels_are_dates: bool,
    values: BTreeMap<u32, String>,
}

impl Series {
    fn label(&self, index: u32) -> String {
        let groups = self.groups.iter().rev();
        let groups = groups.filter_map(|level| Some(level.range(..=index).next_back()?.1));
        let parts = groups.chain(self.labels.get(&index)).map(String::as_str);
        parts.collect::<Vec<_>>().join(" ")
    }
}

pub fn chart_text(part: &[u8]) -> Result<String> {
    let mut output = Markdown::default();
    let (mut series, mut path, mut index) = (Vec::<Series>::new(), Vec::<String>::new(), 0);
    xml::walk(part, |node| match node {
        Node::Open(name, attributes) => {
            match name {
                // The newer kinds of chart, such as waterfalls, say `data` and `…Dim`.
                "ser" | "data" => series.push(Series::default()),
                "pt" => index = attributes.get("idx").unwrap_or(0),
                "lvl" if path.iter().any(|open| open == "cat" || open == "strDim") => {
                    if let Some(series) = series.last_mut().filter(|one| !one.labels.is_empty()) {
                        series.groups.push(BTreeMap::new());
                    }
                }
                _ => {}
            }
            path.push(name.to_owned());
        }
        Node::Close(name) => {
            path.pop();
            if name == "p" {
                output.end_line();
            }
        }
        Node::Text(text) => {
            let is_in = |names: &[&str]| path.iter().any(|open| names.contains(&open.as_str()));
            match (path.last().map(String::as_str), series.last_mut()) {
                (Some("t"), _) if is_in(&["title"]) => output.write_plain(text),
                _ if text.trim().is_empty() || is_in(&["errBars", "extLst"]) => {}
                (Some("v" | "pt"), Some(series)) if is_in(&["cat", "xVal", "strDim"]) => {
                    let date = series.labels_are_dates.then(|| iso_date(text)).flatten();
                    let level = series.groups.last_mut().unwrap_or(&mut series.labels);
                    let label = level.entry(index).or_default();
                    label.push_str(date.as_deref().unwrap_or(text));
                }
                (Some("formatCode"), Some(series)) if is_in(&["cat", "xVal"]) => {
                    series.labels_are_dates |= text.contains("yy") || text.contains("mmm");
                }
                (Some("v" | "pt"), Some(series)) if is_in(&["val", "yVal", "numDim"]) => {
                    series.values.entry(index).or_default().push_str(text);
                }
                (Some("v"), Some(series)) if is_in(&["tx"]) && !is_in(&["title"]) => {
                    series.name.push_str(text);
                }
                _ => {}
            }
        }
    })?;
    for group in series.chunk_by(|a, b| a.labels == b.labels) {
        write_table(group, &mut output);
    }
    Ok(output.finish())
}

/// Office stores a date as a count of days.
fn iso_date(days: &str) -> Option<String> {
    let epoch = NaiveDate::from_ymd_opt(1899, 12, 30)?;
    let days = days
        .parse()
        .ok()
        .filter(|days: &f64| days.fract() == 0.0 && *days >= 0.0)?;
    Some(epoch.checked_add_days(Days::new(days as u64))?.to_string())
}

fn write_table(series: &[Series], output: &mut Markdown) {
    output.open_table();
    let mut write_row = |label: &str, cells: Vec<&str>| {
        for text in [label].into_iter().chain(cells) {
            output.open_cell();
            output.write_plain(text);
            output.close_cell(CellSpan::columns(1));
        }
        output.close_row(false);
    };
    write_row("", series.iter().map(|one| one.name.as_str()).collect());
    let points = series
        .iter()
        .flat_map(|one| one.labels.keys().chain(one.values.keys()));
    for index in points.collect::<BTreeSet<_>>() {
        let values = series
            .iter()
            .map(|one| one.values.get(index).map_or("", String::as_str));
        write_row(&series[0].label(*index), values.collect());
    }
    output.close_table();
}
