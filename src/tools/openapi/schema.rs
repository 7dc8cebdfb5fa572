//! Turns a schema of an OpenAPI document into plain JSON Schema for a request's data.

use serde_json::{Map, Value, json};

use super::document::{Document, broken_reference};
use crate::model::inline_schema;

pub type Schema = Map<String, Value>;

/// The result has no references and no `allOf`. It may allow more than the original, as where a
/// cycle is cut, and the API then judges the rest.
pub fn for_request(document: &Document, schema: &Value) -> Result<Schema, String> {
    let mut schema = inline_schema(&document.root, schema).map_err(broken_reference)?;
    adapt(&mut schema);
    Ok(schema)
}

fn adapt(schema: &mut Schema) {
    // Frameworks make a title from each name, which only costs tokens.
    schema.shift_remove("title");
    schema.shift_remove("readOnly");
    drop_read_only_properties(schema);
    if schema.shift_remove("nullable") == Some(Value::Bool(true)) {
        allow_null(schema);
    }
    for (keyword, value) in schema {
        let inner: Vec<&mut Value> = match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().collect(),
            ("anyOf", Value::Array(choices)) => choices.iter_mut().collect(),
            ("items" | "additionalProperties", inner) => vec![inner],
            _ => continue,
        };
        (inner.into_iter().filter_map(Value::as_object_mut)).for_each(adapt);
    }
}

/// Only responses have them, even where they are required.
fn drop_read_only_properties(schema: &mut Schema) {
    let mut dropped = Vec::new();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, property| {
            let is_read_only = property["readOnly"] == true;
            dropped.extend(is_read_only.then(|| Value::from(name.as_str())));
            !is_read_only
        });
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !dropped.contains(name));
    }
}

fn allow_null(schema: &mut Schema) {
    let null_as = [
        ("type", json!("null")),
        ("enum", Value::Null),
        ("anyOf", json!({"type": "null"})),
    ];
    for (keyword, added) in null_as {
        match schema.get_mut(keyword) {
            Some(Value::Array(members)) if !members.contains(&added) => members.push(added),
            Some(one @ Value::String(_)) if *one != added => *one = json!([one.take(), added]),
            _ => {}
        }
    }
}

/// Gives the schema this description, unless it has one.
pub fn describe(schema: &mut Schema, description: Option<&str>) {
    if let Some(description) = description.filter(|text| !text.is_empty()) {
        schema.entry("description").or_insert(description.into());
    }
}

/// Whether a multipart field takes raw bytes. If so, it now takes the names of workspace files.
pub fn take_file_names(field: &mut Value) -> bool {
    let Some(schema) = field.as_object_mut() else {
        return false;
    };
    let is_bytes = schema
        .get("format")
        .is_some_and(|format| format == "binary")
        || schema.contains_key("contentMediaType") && !schema.contains_key("contentEncoding");
    if is_bytes {
        *schema = file_name(schema.get("description").and_then(Value::as_str));
        return true;
    }
    let mut takes_files = schema.get_mut("items").is_some_and(take_file_names);
    if let Some(Value::Array(choices)) = schema.get_mut("anyOf") {
        for choice in choices {
            takes_files |= take_file_names(choice);
        }
    }
    takes_files
}

/// The schema of an argument that names a workspace file.
pub fn file_name(description: Option<&str>) -> Schema {
    let said = description.unwrap_or_default();
    let text = format!("{said} (The name of a workspace file, which is uploaded.)");
    Schema::from_iter([
        ("type".to_owned(), "string".into()),
        ("description".to_owned(), text.trim_start().into()),
    ])
}
