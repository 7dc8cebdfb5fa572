//! Columns that hold JSON.

use super::error::StoreError;
use super::sql::Row;

pub(super) fn to_json(value: &impl serde::Serialize) -> Result<String, StoreError> {
    serde_json::to_string(value).map_err(StoreError::failed)
}

pub(super) fn take_json<T: serde::de::DeserializeOwned>(row: &mut Row) -> Result<T, StoreError> {
    from_json(&row.take::<String>()?)
}

pub fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, StoreError> {
    let mut parser = serde_json::Deserializer::from_str(text);
    // A value that was parsed within the limit lies a few levels deeper inside its entry.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).map_err(|error| {
        // The parser's own message may quote a user's text.
        StoreError::Unreadable(format!("at column {}", error.column()))
    })
}
