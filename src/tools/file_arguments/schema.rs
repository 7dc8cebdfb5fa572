//! Finds a tool's string parameters in its JSON Schema, at any depth, and rewords those that take files.

use serde_json::Value;

use crate::config::FileForm;
use crate::domain::reference_pointer;

/// References may form a cycle, so the walk is bounded in depth and in all.
const MAX_DEPTH: usize = 16;
const MAX_VISITS: usize = 10_000;

#[derive(Clone, Default)]
pub struct Parameter {
    pub path: Vec<String>,
    pub description: String,
    pub format: String,
    pub encoding: String,
    pub media_type: String,
    /// JSON pointers: to the property, and to the string within it, such as an array's item.
    property: String,
    string: String,
}

pub fn string_parameters(root: &Value) -> Vec<Parameter> {
    let (mut found, mut visits) = (Vec::new(), 0);
    let mut open = std::collections::VecDeque::from([(String::new(), Parameter::default(), 0)]);
    while let Some((at, mut parameter, depth)) = open.pop_front() {
        visits += 1;
        let within_bounds = depth <= MAX_DEPTH && visits <= MAX_VISITS;
        let Some(schema) = root.pointer(&at).filter(|_| within_bounds) else {
            continue;
        };
        for (keyword, known) in [
            ("description", &mut parameter.description),
            ("format", &mut parameter.format),
            ("contentEncoding", &mut parameter.encoding),
            ("contentMediaType", &mut parameter.media_type),
        ] {
            if let Some(text) = schema[keyword].as_str().filter(|_| known.is_empty()) {
                *known = text.to_lowercase();
            }
        }
        let mut visit = |at, parameter| open.push_back((at, parameter, depth + 1));
        if let Some(target) = schema["$ref"].as_str().and_then(reference_pointer) {
            visit(target.into_owned(), parameter.clone());
        }
        if schema["items"].is_object() {
            visit(format!("{at}/items"), parameter.clone());
        }
        for keyword in ["anyOf", "oneOf", "allOf"] {
            for index in 0..schema[keyword].as_array().map_or(0, Vec::len) {
                visit(format!("{at}/{keyword}/{index}"), parameter.clone());
            }
        }
        for (name, _) in schema["properties"].as_object().into_iter().flatten() {
            let escaped = name.replace('~', "~0").replace('/', "~1");
            let property = format!("{at}/properties/{escaped}");
            let inner = Parameter {
                path: [&parameter.path[..], std::slice::from_ref(name)].concat(),
                property: property.clone(),
                ..Parameter::default()
            };
            visit(property, inner);
        }
        if is_free_string(schema) && !parameter.path.is_empty() {
            parameter.string = at;
            found.push(parameter);
        }
    }
    found
}

fn is_free_string(schema: &Value) -> bool {
    let has = |keywords: &[&str]| keywords.iter().any(|word| schema.get(word).is_some());
    let is_string = match &schema["type"] {
        Value::Null => !has(&["$ref", "items", "properties", "anyOf", "oneOf", "allOf"]),
        Value::Array(kinds) => kinds.iter().any(|kind| kind == "string"),
        kind => kind == "string",
    };
    is_string && !has(&["enum", "const"])
}

/// Says that a name will do, and drops the constraints that a name would break.
pub fn allow_file_name(root: &mut Value, parameter: &Parameter, form: FileForm) {
    let becomes = match form {
        FileForm::Name => return,
        FileForm::Link => "a link to it",
        FileForm::Path => "the path of a copy",
        FileForm::Base64 | FileForm::DataUrl | FileForm::Text => "its contents",
    };
    if let Some(Value::Object(string)) = root.pointer_mut(&parameter.string) {
        for constraint in ["format", "contentEncoding", "pattern", "minLength"] {
            string.shift_remove(constraint);
        }
    }
    if let Some(Value::Object(property)) = root.pointer_mut(&parameter.property) {
        const HINT: &str = "For a workspace file, give just its name";
        let said = property.get("description").and_then(Value::as_str);
        let said = said.unwrap_or_default();
        if !said.contains(HINT) {
            let text = format!("{said} ({HINT}; the tool gets {becomes}.)");
            property.insert("description".to_owned(), text.trim_start().into());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::string_parameters;

    #[test]
    fn a_percent_encoded_reference_is_followed() {
        let schema = json!({
            "properties": {"scan": {"$ref": "#/$defs/File%5BPdf%5D"}},
            "$defs": {"File[Pdf]": {"type": "string", "format": "uri"}},
        });
        let [found] = &string_parameters(&schema)[..] else {
            panic!("expected one parameter");
        };
        assert_eq!(found.path, ["scan"]);
        assert_eq!(found.format, "uri");
    }
}
