//! Works out an operation's arguments: its parameters, and the fields of its body.

use openapiv3::{Parameter as Written, QueryStyle};
use reqwest::Method;
use reqwest::header::{COOKIE, HeaderMap, HeaderName};
use serde_json::{Value, json};
use url::Url;

use super::body::{Body, Format};
use super::document::{Document, Entry, decode};
use super::parameter::{Parameter, Place};
use super::schema::{self, Schema};

/// Headers that say who calls or how the request is framed. A model never sets them.
const OUR_HEADERS: [&str; 14] = [
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "cookie",
    "host",
    "idempotency-key",
    "proxy-authorization",
    "traceparent",
    "transfer-encoding",
    "x-http-method-override",
    "x-method-override",
];

pub struct Operation {
    pub method: Method,
    /// With `{name}` for each path parameter.
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    /// The argument that holds the whole body. Without one, its fields are the other arguments.
    pub body_argument: Option<String>,
}

/// What the settings send with every request, and the model therefore cannot set.
#[derive(Clone, Copy)]
pub struct Fixed<'a> {
    pub url: &'a Url,
    pub headers: &'a HeaderMap,
}

#[derive(Default)]
struct Arguments {
    properties: Schema,
    required: Vec<Value>,
    /// The schema of arguments that are not listed.
    others: Option<Value>,
}

impl Arguments {
    /// Gives the name that the argument got.
    fn add(&mut self, wanted: &str, suffix: &str, schema: Schema, is_required: bool) -> String {
        let mut name = wanted.to_owned();
        while self.properties.contains_key(&name) {
            name = format!("{name}_{suffix}");
        }
        self.properties.insert(name.clone(), schema.into());
        self.required.extend(is_required.then(|| json!(name)));
        name
    }
}

impl Operation {
    /// Also gives the JSON Schema of the arguments. The error says why the operation is of no use.
    pub fn read(document: &Document, entry: &Entry, fixed: Fixed) -> Result<(Self, Value), String> {
        let mut arguments = Arguments::default();
        let mut operation = Self {
            method: entry.method.clone(),
            // Some specs tell two operations at one path apart by a fragment.
            path: entry.path.split('#').next().unwrap_or_default().to_owned(),
            parameters: Vec::new(),
            body: None,
            body_argument: None,
        };
        for part in parameters_of(document, entry)? {
            operation.add_parameter(document, part, fixed, &mut arguments)?;
        }
        operation.add_undeclared_path_parameters(&mut arguments);
        if let Some(part) = entry.operation.get("requestBody")
            && let Some((body, schema)) = Body::read(document, part)?
        {
            operation.add_body(body, schema, &mut arguments);
        }
        let mut schema = json!({"type": "object", "properties": arguments.properties});
        if !arguments.required.is_empty() {
            schema["required"] = arguments.required.into();
        }
        schema["additionalProperties"] = arguments.others.unwrap_or(false.into());
        Ok((operation, schema))
    }

    fn add_parameter(
        &mut self,
        document: &Document,
        part: &Value,
        fixed: Fixed,
        arguments: &mut Arguments,
    ) -> Result<(), String> {
        let malformed = |error| format!("its parameter {} is malformed: {error}", part["name"]);
        let written: Written = decode(part).map_err(malformed)?;
        let data = written.parameter_data_ref().clone();
        let name = data.name;
        let (place, suffix) = match written {
            Written::Path { .. } if !self.path.contains(&format!("{{{name}}}")) => return Ok(()),
            Written::Path { style, .. } => (Place::Path(style), "path"),
            Written::Query { .. } if fixed.url.query_pairs().any(|(key, _)| key == name) => {
                return Ok(());
            }
            Written::Query { style, .. } => (Place::Query(style), "query"),
            Written::Header { .. } => {
                let header = HeaderName::try_from(&name).map_err(|e| malformed(e.to_string()))?;
                if OUR_HEADERS.contains(&header.as_str()) || fixed.headers.contains_key(header) {
                    return Ok(());
                }
                (Place::Header, "header")
            }
            Written::Cookie { .. } if data.required && !fixed.headers.contains_key(COOKIE) => {
                return Err(format!(
                    "it needs the cookie {name:?}, which `headers` lacks"
                ));
            }
            Written::Cookie { .. } => return Ok(()),
        };
        let content = part["content"].as_object().and_then(|c| c.iter().next());
        let holder = content.map_or(part, |(_, media)| media);
        let mut schema = schema::for_request(document, &holder["schema"])?;
        if let Some(description) = data.description {
            schema.insert("description".to_owned(), description.into());
        }
        let is_required = data.required || matches!(place, Place::Path(_));
        self.parameters.push(Parameter {
            argument: arguments.add(&name, suffix, schema, is_required),
            explode: (data.explode).unwrap_or(matches!(place, Place::Query(QueryStyle::Form))),
            is_json: content.is_some_and(|(media_type, _)| media_type.contains("json")),
            name,
            place,
        });
        Ok(())
    }

    /// Hand-written specs often leave them out, and the path says all that is needed.
    fn add_undeclared_path_parameters(&mut self, arguments: &mut Arguments) {
        let pieces = self.path.split('{').skip(1);
        for (name, _) in pieces.filter_map(|piece| piece.split_once('}')) {
            let is_it =
                |known: &Parameter| known.name == name && matches!(known.place, Place::Path(_));
            if !self.parameters.iter().any(is_it) {
                let schema = Schema::from_iter([("type".to_owned(), "string".into())]);
                self.parameters.push(Parameter {
                    name: name.to_owned(),
                    argument: arguments.add(name, "path", schema, true),
                    place: Place::Path(Default::default()),
                    explode: false,
                    is_json: false,
                });
            }
        }
    }

    fn add_body(&mut self, body: Body, mut schema: Schema, arguments: &mut Arguments) {
        let fields = schema.get("properties").and_then(Value::as_object);
        let has_own_names = |fields: &Schema| {
            let is_taken = |name| arguments.properties.contains_key(name);
            !fields.keys().any(is_taken)
        };
        let is_open = |schema: &Schema| schema.get("additionalProperties") != Some(&false.into());
        if fields.is_some_and(Schema::is_empty) && !is_open(&schema) && !body.is_required {
            // Stripe gives every operation such a body, those with GET too.
            return;
        }
        if fields.is_some_and(|fields| !fields.is_empty() && has_own_names(fields))
            && !schema.contains_key("anyOf")
        {
            if let Some(Value::Object(fields)) = schema.shift_remove("properties") {
                arguments.properties.extend(fields);
            }
            if let Some(Value::Array(required)) = schema.shift_remove("required") {
                arguments.required.extend(required);
            }
            arguments.others = schema.shift_remove("additionalProperties");
        } else {
            let name = match body.format {
                Format::File => "file",
                _ => "body",
            };
            self.body_argument = Some(arguments.add(name, "body", schema, body.is_required));
        }
        self.body = Some(body);
    }
}

/// Those of the path and of the operation, which overrules its path's.
fn parameters_of<'a>(document: &'a Document, entry: &Entry<'a>) -> Result<Vec<&'a Value>, String> {
    let mut parts: Vec<&Value> = Vec::new();
    for level in [entry.path_item, entry.operation] {
        for part in level["parameters"].as_array().into_iter().flatten() {
            let part = document.resolve(part)?;
            parts.retain(|known| known["name"] != part["name"] || known["in"] != part["in"]);
            parts.push(part);
        }
    }
    // Where two share a name, the path's keeps it.
    parts.sort_by_key(|part| part["in"] != "path");
    Ok(parts)
}
