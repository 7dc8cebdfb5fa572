//! A call's arguments, read from the text that the model wrote.

use serde_json::Value;

use super::output::ToolError;

pub struct Arguments {
    /// Always an object.
    value: Value,
}

impl Arguments {
    pub fn parse(text: &str) -> Result<Self, ToolError> {
        match serde_json::from_str(text) {
            Ok(value @ Value::Object(_)) => Ok(Self { value }),
            Ok(_) => Err(ToolError::bad_arguments("they must be a JSON object")),
            Err(error) => Err(ToolError::bad_arguments(format!(
                "they are not JSON ({error})"
            ))),
        }
    }

    pub fn value(&self) -> &Value {
        &self.value
    }
}
