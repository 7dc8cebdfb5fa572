//! Reading the conventions of JSON Schema, OpenAPI and JWTs out of a `Value`.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// An array's items, or else the value alone.
pub fn one_or_many(value: &Value) -> &[Value] {
    let many = value.as_array();
    many.map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The JSON pointer in a `$ref`, unless it leads to another document.
pub fn reference_pointer(reference: &str) -> Option<Cow<'_, str>> {
    let fragment = reference.strip_prefix('#')?;
    percent_decode_str(fragment).decode_utf8().ok()
}

/// The part of `root` that a `$ref` names.
pub fn resolve_reference<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(&reference_pointer(reference)?)
}
