//! A tool's argument type gives its description, its schema and the decoding of its arguments.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::output::ToolError;
use crate::domain::ToolSpec;

pub fn spec_of<A: JsonSchema>(name: &str) -> ToolSpec {
    let mut settings = SchemaSettings::draft2020_12();
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.remove("title");
    let description = schema.remove("description").unwrap_or_default();
    ToolSpec {
        name: name.to_owned(),
        description: description.as_str().unwrap_or(name).to_owned(),
        parameters: schema.to_value(),
    }
}

pub fn decode<A: DeserializeOwned>(arguments: &Value) -> Result<A, ToolError> {
    serde_path_to_error::deserialize(arguments).map_err(ToolError::bad_arguments)
}
