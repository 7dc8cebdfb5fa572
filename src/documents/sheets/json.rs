//! Reads JSON and JSON Lines as records. Each list of records in a file is a sheet.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::grid::{Cell, EachSheet, Grid, LEAST_ROUNDED, Row, Sheet, SheetKind, Visit};
use crate::documents::decode::read_text;
use crate::documents::error::{DocumentError, Result};
use crate::domain::shorten;

/// Objects nested deeper than this stay JSON text.
const MAX_DEPTH: usize = 4;
/// More columns than this come from objects whose keys are data, and those stay JSON text.
const MAX_FLATTENED_COLUMNS: usize = 500;
const MAX_LISTS: usize = 50;

/// A record, and its key if it is a member of an object.
type Record<'a> = (Option<Cow<'a, str>>, &'a RawValue);

pub fn read(path: &Path, each: EachSheet) -> Result<()> {
    let text = read_text(path)?;
    let values: serde_json::Result<Vec<&RawValue>> = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect();
    let values = values.map_err(DocumentError::damaged)?;
    let mut found = RecordLists::default();
    if let [only] = values[..] {
        found.search(only, "", 0);
    }
    if found.lists.is_empty() {
        found = RecordLists {
            lists: vec![(
                String::new(),
                values.into_iter().map(|value| (None, value)).collect(),
            )],
            beside: Vec::new(),
        };
    }
    let beside = shorten(&found.beside.join(", "), 600, "…").into_owned();
    for (name, records) in found.lists {
        let is_rows = records
            .iter()
            .all(|(key, value)| key.is_none() && value.get().starts_with('['));
        each(Sheet {
            name: Some(name.as_str()).filter(|name| !name.is_empty()),
            kind: if is_rows {
                SheetKind::CommaSeparated
            } else {
                SheetKind::Records
            },
            grid: &mut Records::new(records, is_rows),
            notes: Vec::from_iter(
                (!beside.is_empty()).then(|| format!("Beside its lists, the file has {beside}.")),
            ),
            appendix: Vec::new(),
        })?;
    }
    Ok(())
}

#[derive(Default)]
struct RecordLists<'a> {
    lists: Vec<(String, Vec<Record<'a>>)>,
    /// The other values, such as a `has_more` that says that the list is only one page.
    beside: Vec<String>,
}

impl<'a> RecordLists<'a> {
    fn search(&mut self, value: &'a RawValue, path: &str, depth: usize) {
        let has_room = self.lists.len() < MAX_LISTS;
        let is_nested = |item: &&RawValue| item.get().starts_with(['{', '[']);
        if let Some(items) =
            items(value).filter(|items| has_room && (depth == 0 || items.iter().any(is_nested)))
        {
            self.lists.push((
                path.to_owned(),
                items.into_iter().map(|item| (None, item)).collect(),
            ));
        } else if let Some(members) = members(value).filter(|_| has_room && depth < MAX_DEPTH) {
            if is_keyed_by_id(&members) {
                self.lists.push((
                    path.to_owned(),
                    members
                        .into_iter()
                        .map(|(key, value)| (Some(key), value))
                        .collect(),
                ));
                return;
            }
            for (key, value) in members {
                self.search(value, &joined(path, &key), depth + 1);
            }
        } else {
            self.beside
                .push(format!("{path}: {}", shorten(value.get(), 100, "…")));
        }
    }
}

/// Whether the members are objects that all start with the same field, which is no list.
fn is_keyed_by_id(all: &[(Cow<str>, &RawValue)]) -> bool {
    let first_field = |value| {
        members(value)?
            .into_iter()
            .next()
            .filter(|(_, value)| !value.get().starts_with('['))
            .map(|(key, _)| key)
    };
    let mut fields = all.iter().map(|(_, value)| first_field(value));
    all.len() > 1
        && fields
            .next()
            .flatten()
            .is_some_and(|first| fields.all(|field| field.as_ref() == Some(&first)))
}

fn joined<'a>(path: &str, key: &'a str) -> Cow<'a, str> {
    if path.is_empty() {
        key.into()
    } else {
        format!("{path}_{key}").into()
    }
}

struct Records<'a> {
    records: Vec<Record<'a>>,
    /// Whether the records are lists of cells, which have no names.
    is_rows: bool,
    depth: usize,
    names: Vec<String>,
    /// By the path of a field, whose steps are parted by NUL so that `a_b` is not `a.b`.
    columns: HashMap<String, usize>,
}

impl<'a> Records<'a> {
    fn new(records: Vec<Record<'a>>, is_rows: bool) -> Self {
        let mut this = Self {
            records,
            is_rows,
            depth: MAX_DEPTH,
            names: Vec::new(),
            columns: HashMap::new(),
        };
        if !is_rows {
            this.find_columns();
            if this.names.len() > MAX_FLATTENED_COLUMNS {
                (this.depth, this.names, this.columns) = (1, Vec::new(), HashMap::new());
                this.find_columns();
            }
        }
        this
    }

    fn find_columns(&mut self) {
        let mut path = String::new();
        for (key, record) in &self.records {
            let mut add = |path: &str, _| {
                if !self.columns.contains_key(path) {
                    self.columns.insert(path.to_owned(), self.names.len());
                    self.names.push(if path.is_empty() {
                        "value".to_owned()
                    } else {
                        path.trim_start_matches('\0').replace('\0', "_")
                    });
                }
            };
            if key.is_some() {
                add("key", *record);
            }
            flatten(record, &mut path, self.depth, &mut add);
        }
    }
}

impl Grid for Records<'_> {
    fn scan(&mut self, visit: Visit) -> Result<()> {
        let header = Row::new(
            1,
            self.names.iter().map(|name| Cell::trimmed(name)).collect(),
        );
        if !header.offer(visit)? {
            return Ok(());
        }
        let mut path = String::new();
        for (number, (key, record)) in (if self.is_rows { 1 } else { 2 }..).zip(&self.records) {
            let mut row = Row::new(number, vec![Cell::EMPTY; self.names.len()]);
            if self.is_rows {
                row.cells
                    .extend(items(record).into_iter().flatten().map(cell));
            } else {
                key.iter().for_each(|key| row.set(0, Cell::trimmed(key)));
                flatten(record, &mut path, self.depth, &mut |path, value| {
                    self.columns
                        .get(path)
                        .into_iter()
                        .for_each(|column| row.set(*column, cell(value)));
                });
            }
            // A record whose values are all null still counts.
            let flow = match self.is_rows {
                true => row.pass_on(visit)?,
                false => visit(&row)?,
            };
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn flatten<'a>(
    value: &'a RawValue,
    path: &mut String,
    depth: usize,
    visit: &mut dyn FnMut(&str, &'a RawValue),
) {
    let Some(members) = (depth > 0).then(|| members(value)).flatten() else {
        return visit(path, value);
    };
    let length = path.len();
    for (key, value) in members {
        path.extend(["\0", &key]);
        flatten(value, path, depth - 1, visit);
        path.truncate(length);
    }
}

fn cell(value: &RawValue) -> Cell<'_> {
    let raw = value.get();
    match raw.as_bytes() {
        b"null" => Cell::EMPTY,
        [b'"', ..] if !raw.contains('\\') => Cell::trimmed(&raw[1..raw.len() - 1]),
        [b'"', ..] => serde_json::from_str::<String>(raw)
            .map_or(Cell::trimmed(raw), |text| Cell::trimmed(&text).to_owned()),
        _ => match raw.parse::<f64>() {
            Ok(number)
                if number.abs() < LEAST_ROUNDED
                    || (number.is_finite() && raw.contains(['.', 'e', 'E'])) =>
            {
                Cell::Number(number, None)
            }
            _ => Cell::trimmed(raw),
        },
    }
}

fn items(value: &RawValue) -> Option<Vec<&RawValue>> {
    value
        .get()
        .starts_with('[')
        .then(|| serde_json::from_str(value.get()).ok())?
}

/// In the order of the file, and without copying.
fn members(value: &RawValue) -> Option<Vec<(Cow<'_, str>, &RawValue)>> {
    let members = value
        .get()
        .starts_with('{')
        .then(|| serde_json::Deserializer::from_str(value.get()).deserialize_map(Members));
    members?.ok()
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(Cow<'de, str>, &'de RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        #[derive(serde::Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        let mut members = Vec::new();
        while let Some((Key(key), value)) = map.next_entry()? {
            members.push((key, value));
        }
        Ok(members)
    }
}
