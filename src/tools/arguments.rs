//! A call's arguments. The user approves the text that the model wrote, so a tool gets the values
//! of that text exactly, or the call is refused.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::output::ToolError;
use crate::domain::{
    first_long_number, quote_long_numbers, replace_lone_surrogates, shorten, unquote_long_numbers,
};

pub struct Arguments<'a> {
    json: Cow<'a, str>,
    value: Value,
}

impl<'a> Arguments<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ToolError> {
        let json = replace_lone_surrogates(text);
        let parsed = serde_json::from_str(&json).and_then(|UniqueKeys| serde_json::from_str(&json));
        match parsed {
            Ok(value @ Value::Object(_)) => Ok(Self { json, value }),
            Ok(_) => Err(ToolError::bad_arguments("they must be a JSON object")),
            Err(error) if error.is_data() => Err(ToolError::bad_arguments(error)),
            Err(error) => Err(ToolError::bad_arguments(format!(
                "they are not JSON ({error})"
            ))),
        }
    }

    /// An object for checks and hooks, in which long numbers are rounded.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// For a tool that takes a `Value`. Refuses arguments that one cannot hold.
    pub fn exact_value(&self) -> Result<&Value, ToolError> {
        match first_long_number(&self.json) {
            None => Ok(&self.value),
            Some(number) => Err(ToolError::bad_arguments(format!(
                "this tool would get {} rounded, so use fewer digits, or a string if it takes one",
                shorten(number, 60, "…")
            ))),
        }
    }

    /// For a tool in another process. Its request must pass through `unquote_long_numbers`.
    pub fn with_quoted_numbers(&self) -> Result<Value, ToolError> {
        match quote_long_numbers(&self.json) {
            Cow::Borrowed(_) => Ok(self.value.clone()),
            Cow::Owned(quoted) => serde_json::from_str(&quoted).map_err(ToolError::bad_arguments),
        }
    }
}

/// A string without its quotes, and any other value as JSON with every digit of its numbers.
pub fn plain_text(value: &Value) -> String {
    let json = unquote_long_numbers(value.to_string());
    match value {
        Value::String(text) if json.starts_with('"') => text.clone(),
        _ => json,
    }
}

/// Any JSON in which no object repeats a key. Parsers disagree on which of two such values counts.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, Self)) = fields.next_entry::<String, _>()? {
            // serde_json reads the string under such a key as JSON of its own.
            if key.starts_with("$serde_json::private") {
                return Err(Error::custom(format!("the key {key:?} is reserved")));
            }
            if let Some(key) = seen.replace(key) {
                return Err(Error::custom(format!("the key {key:?} is given twice")));
            }
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self) = items.next_element()? {}
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
}
