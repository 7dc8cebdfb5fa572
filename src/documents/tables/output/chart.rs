//! A result as a chart. The first column is the labels or x, and each column of numbers a series.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use chrono::Datelike;
use rusqlite::types::{Value, ValueRef};

use super::export::{Export, text_of};
use crate::documents::charts::{self, Chart, ChartKind, Scale, Series};
use crate::documents::error::{DocumentError, Result};
use crate::documents::tables::date::Moment;
use crate::domain::shorten;
use crate::fairness::SyncedFile;

const MAX_VALUES: usize = 100_000;
const MAX_SERIES: usize = 12;

pub struct ChartExport {
    kind: ChartKind,
    title: String,
    as_png: bool,
    names: Vec<String>,
    rows: Vec<Vec<Value>>,
}

impl ChartExport {
    pub fn new(kind: ChartKind, title: &str, as_png: bool) -> Self {
        Self {
            kind,
            title: printable(title),
            as_png,
            names: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// A column of text beside one of numbers names the series of each row.
    fn group_column(&self) -> Option<usize> {
        let is_text = |column: usize| {
            self.rows
                .iter()
                .any(|row| matches!(row[column], Value::Text(_)))
        };
        [1, 2]
            .into_iter()
            .find(|column| self.names.len() == 3 && is_text(*column) && !is_text(3 - column))
    }

    /// Labels stand as they first come, so a series that begins late would put its months first.
    /// Any other order than that of each series is the query's own, and stays.
    fn sort_periods(&mut self, group: usize) {
        let mut latest = HashMap::new();
        let each_ascends = self.rows.iter().all(|row| {
            let period = period_of(&row[0]);
            period.is_some() && latest.insert(label_of(&row[group]), period).flatten() < period
        });
        if each_ascends {
            (self.rows).sort_by(|a, b| period_of(&a[0]).cmp(&period_of(&b[0])));
        }
    }

    fn chart(&self) -> Result<Chart> {
        let group = self.group_column();
        let (mut labels, mut series) = (Vec::new(), Vec::<Series>::new());
        let (mut label_indexes, mut seen) = (HashMap::new(), HashSet::new());
        for row in &self.rows {
            let label = label_of(&row[0]);
            let shares_labels = group.is_some() && self.kind != ChartKind::Scatter;
            let index = if shares_labels {
                *label_indexes.entry(label.clone()).or_insert(labels.len())
            } else {
                labels.len()
            };
            if index == labels.len() {
                labels.push((label, &row[0]));
            }
            for column in (1..row.len()).filter(|column| Some(*column) != group) {
                let name =
                    group.map_or_else(|| self.names[column].clone(), |group| label_of(&row[group]));
                let place = if group.is_some() {
                    series
                        .iter()
                        .position(|series| series.name == name)
                        .unwrap_or(series.len())
                } else {
                    column - 1
                };
                if place == MAX_SERIES {
                    return Err(refusal(format!(
                        "a chart shows at most {MAX_SERIES} series; select fewer"
                    )));
                }
                if shares_labels && !seen.insert((index, place)) {
                    return Err(refusal(format!(
                        "several rows have {:?} and {name:?}; add them up with GROUP BY",
                        labels[index].0
                    )));
                }
                if place == series.len() {
                    series.push(Series {
                        name,
                        values: Vec::new(),
                    });
                }
                series[place].values.extend(
                    self.number(&row[column], column)?
                        .map(|value| (index, value)),
                );
            }
        }
        if series.iter().all(|series| series.values.is_empty()) {
            return Err(refusal("there is nothing to draw; select a column of labels or x, then columns of numbers, in at least one row".into()));
        }
        let y_name = match group {
            Some(group) => self.names[3 - group].clone(),
            None if series.len() == 1 => series[0].name.clone(),
            None => String::new(),
        };
        let all = |place: fn(&Value) -> Option<f64>| {
            labels
                .iter()
                .map(|(_, value)| place(value))
                .collect::<Option<Vec<f64>>>()
        };
        let scale = all(number_of)
            .map(Scale::Numbers)
            .or_else(|| all(day_of).map(Scale::Days))
            .unwrap_or(Scale::Categories);
        Ok(Chart {
            kind: self.kind,
            title: self.title.clone(),
            x_name: self.names[0].clone(),
            y_name,
            labels: labels.into_iter().map(|(label, _)| label).collect(),
            scale,
            series,
        })
    }

    fn number(&self, value: &Value, column: usize) -> Result<Option<f64>> {
        match (value, number_of(value)) {
            (Value::Null, _) | (_, Some(_)) => Ok(number_of(value)),
            _ => Err(refusal(format!(
                "{:?} in column {} is no number that can be drawn; only the first column may be text",
                label_of(value),
                self.names[column]
            ))),
        }
    }
}

impl Export for ChartExport {
    fn push(&mut self, row: &[ValueRef]) -> Result<()> {
        if self.names.is_empty() {
            self.names = row
                .iter()
                .map(|name| printable(&text_of(name)).replace('_', " "))
                .collect();
        } else if (self.rows.len() + 1) * row.len().saturating_sub(1).max(1) > MAX_VALUES {
            return Err(refusal(format!(
                "a chart shows at most {MAX_VALUES} values; group or filter the rows"
            )));
        } else {
            self.rows.push(
                row.iter()
                    .map(|value| match value {
                        ValueRef::Null => Value::Null,
                        ValueRef::Integer(number) => Value::Integer(*number),
                        ValueRef::Real(number) => Value::Real(*number),
                        text => Value::Text(printable(&text_of(text))),
                    })
                    .collect(),
            );
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, mut file: SyncedFile) -> Result<Vec<String>> {
        let mut remarks = Vec::new();
        // A missing x among numbers or dates has no place on the axis.
        let has_place = |row: &Vec<Value>| number_of(&row[0]).or(day_of(&row[0])).is_some();
        if matches!(self.kind, ChartKind::Line | ChartKind::Scatter)
            && self.rows.iter().any(has_place)
        {
            let before = self.rows.len();
            self.rows.retain(|row| row[0] != Value::Null);
            let dropped = before - self.rows.len();
            remarks.extend(
                (dropped > 0).then(|| format!("Rows without an x are not drawn: {dropped}.")),
            );
        }
        if let Some(group) = self.group_column() {
            self.sort_periods(group);
        }
        let (bytes, more) = charts::draw(&self.chart()?, self.as_png)?;
        file.write_all(&bytes)?;
        Ok([remarks, more].concat())
    }
}

fn refusal(cause: String) -> DocumentError {
    DocumentError::Query(cause)
}

/// XML cannot hold control characters.
fn printable(text: &str) -> String {
    shorten(text, 300, "…").replace(
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
        " ",
    )
}

fn label_of(value: &Value) -> String {
    match value {
        Value::Null => "(empty)".to_owned(),
        other => text_of(&other.into()).into_owned(),
    }
}

fn number_of(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(number) => Some(*number as f64),
        // The bounds keep an axis's span and its steps finite.
        Value::Real(number) if number.abs() < 1e-100 => Some(0.0),
        Value::Real(number) => Some(*number).filter(|number| number.abs() < 1e100),
        _ => None,
    }
}

/// A key that sorts years and the numbers of weeks, or texts such as 2024-03 and 2024-Q1.
fn period_of(value: &Value) -> Option<(i64, &str)> {
    match value {
        Value::Integer(number) => Some((*number, "")),
        Value::Text(text) => {
            let (year, rest) = text.split_once('-').filter(|(year, _)| year.len() == 4)?;
            Some((year.parse().ok()?, rest))
        }
        _ => None,
    }
}

fn day_of(value: &Value) -> Option<f64> {
    let Value::Text(text) = value else {
        return None;
    };
    let moment = Moment::from_iso(text)?;
    let [hour, minute, second] = moment.time;
    Some(
        f64::from(moment.date.num_days_from_ce())
            + f64::from(hour * 3600 + minute * 60 + second) / 86_400.0,
    )
}
