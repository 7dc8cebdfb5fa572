//! Checks arguments against a tool's JSON Schema.

use serde_json::Value;

use super::output::ToolError;

/// Catches what models get wrong most: a missing parameter, or one of the wrong type. The tool
/// itself is the judge of the rest.
pub(super) fn check_against_schema(schema: &Value, arguments: &Value) -> Result<(), ToolError> {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    if let Some(name) = required
        .iter()
        .filter_map(Value::as_str)
        .find(|n| arguments.get(n).is_none())
    {
        return Err(ToolError::bad_arguments(format!("`{name}` is missing")));
    }
    for (name, value) in arguments.as_object().into_iter().flatten() {
        let wanted = schema["properties"][name]["type"]
            .as_str()
            .unwrap_or_default();
        let fits = match wanted {
            "string" => value.is_string(),
            "number" => value.is_number(),
            "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
            "boolean" => value.is_boolean(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            _ => true,
        };
        let left_out = value.is_null() && required.iter().all(|n| n != name);
        if !fits && !left_out {
            return Err(ToolError::bad_arguments(format!(
                "`{name}` must be of type {wanted}"
            )));
        }
    }
    Ok(())
}
