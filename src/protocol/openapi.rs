//! Builds `spec/openapi.json` from the types that the routes read and write. Only tests use it.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::error::ClientError;
use super::payload::ErrorData;

const JSON: &str = "application/json";

/// A refusal. It has the form of the socket's `error` event.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct ErrorResponse<'a> {
    #[schemars(extend("const" = "error"))]
    r#type: String,
    error: ClientError,
    data: ErrorData<'a>,
    /// Epoch milliseconds.
    timestamp: i64,
}

pub struct OpenApi {
    requests: SchemaGenerator,
    responses: SchemaGenerator,
    paths: Map<String, Value>,
}

/// One method of one path. It needs a user's token and may be refused, unless it says otherwise.
pub struct Operation<'a> {
    requests: &'a mut SchemaGenerator,
    responses: &'a mut SchemaGenerator,
    fields: &'a mut Value,
}

impl Default for OpenApi {
    fn default() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        Self {
            requests: settings.clone().into_generator(),
            responses: settings.for_serialize().into_generator(),
            paths: Map::new(),
        }
    }
}

impl OpenApi {
    /// `route` is such as `GET /v1/turns/{turnId}`, and `id` names the method in generated clients.
    pub fn operation(&mut self, route: &str, id: &str, summary: &str) -> Operation<'_> {
        let (method, path) = route.split_once(' ').unwrap();
        let names = path.split('/').filter_map(|part| part.strip_prefix('{'));
        let parameters = names.map(|name| {
            let schema = json!({"type": "string", "minLength": 1});
            json!({"name": name.trim_end_matches('}'), "in": "path", "required": true, "schema": schema})
        });
        let error = self.responses.subschema_for::<ErrorResponse>();
        let refusal = |text| json!({"description": text, "content": {JSON: {"schema": error}}});
        let fields = &mut self.paths.entry(path).or_insert(json!({}))[method.to_lowercase()];
        *fields = json!({
            "operationId": id,
            "summary": summary,
            "parameters": Vec::from_iter(parameters),
            "responses": {
                "4XX": refusal("The request is refused, and `error.message` says why."),
                "503": refusal("The server cannot serve it now. Try again."),
            },
        });
        Operation {
            requests: &mut self.requests,
            responses: &mut self.responses,
            fields,
        }
    }

    pub fn into_document(mut self) -> Value {
        let mut schemas = self.responses.take_definitions(true);
        for (name, schema) in self.requests.take_definitions(true) {
            let other = schemas.insert(name.clone(), schema.clone());
            assert!(
                other.is_none_or(|other| other == schema),
                "`{name}` is one thing in requests and another in responses: rename or inline one"
            );
        }
        schemas.sort_keys();
        let bearer = |text| json!({"type": "http", "scheme": "bearer", "description": text});
        json!({
            "openapi": "3.1.0",
            "info": {"title": "turnwire", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"user": []}, {}],
            "paths": self.paths,
            "components": {
                "schemas": schemas,
                "securitySchemes": {
                    "user": bearer("A user's JWT or a visitor's token. A server without auth needs none."),
                    "admin": bearer("TURNWIRE_ADMIN_TOKEN. A server without auth needs none."),
                },
            },
        })
    }
}

impl Operation<'_> {
    /// The names of the tokens that it takes: `user`, `admin`, or none.
    pub fn tokens(self, names: &[&str]) -> Self {
        let schemes = names.iter().map(|name| json!({*name: []}));
        self.fields["security"] = schemes.chain([json!({})]).collect();
        self
    }

    /// `place` is `query` or `header`.
    pub fn parameter<T: JsonSchema>(self, place: &str, name: &str, about: &str) -> Self {
        let schema = self.requests.subschema_for::<T>();
        let parameter = json!({"name": name, "in": place, "description": about, "schema": schema});
        let parameters = self.fields["parameters"].as_array_mut().unwrap();
        parameters.push(parameter);
        self
    }

    /// Says that the parameter which was added last must be given.
    pub fn required(self) -> Self {
        let parameters = self.fields["parameters"].as_array_mut().unwrap();
        parameters.last_mut().unwrap()["required"] = true.into();
        self
    }

    pub fn body<T: JsonSchema>(self) -> Self {
        self.body_as::<T>(JSON)
    }

    pub fn body_as<T: JsonSchema>(self, media_type: &str) -> Self {
        let body = &mut self.fields["requestBody"];
        body["required"] = true.into();
        body["content"][media_type] = json!({"schema": self.requests.subschema_for::<T>()});
        self
    }

    pub fn returns<T: JsonSchema>(self, status: u16, about: &str) -> Self {
        self.returns_as::<T>(status, JSON, about)
    }

    /// `String` stands for text or bytes.
    pub fn returns_as<T: JsonSchema>(self, status: u16, media_type: &str, about: &str) -> Self {
        let content = json!({"schema": self.responses.subschema_for::<T>()});
        let operation = self.returns_nothing(status, about);
        operation.fields["responses"][status.to_string()]["content"][media_type] = content;
        operation
    }

    /// A 200 of server-sent events, whose `data` is a `T` in JSON.
    pub fn streams<T: JsonSchema>(self, about: &str) -> Self {
        let data = json!({
            "type": "string",
            "contentMediaType": JSON,
            "contentSchema": self.responses.subschema_for::<T>(),
        });
        let event = json!({"type": "object", "properties": {"data": data}});
        let operation = self.returns_nothing(200, about);
        operation.fields["responses"]["200"]["content"]["text/event-stream"] =
            json!({"schema": event});
        operation
    }

    pub fn returns_nothing(self, status: u16, about: &str) -> Self {
        let description = &mut self.fields["responses"][status.to_string()]["description"];
        *description = match description.as_str() {
            Some(first) => format!("{first} {about}").into(),
            None => about.into(),
        };
        self
    }
}
