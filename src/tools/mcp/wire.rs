//! The text of an MCP message, before the library parses it.
//!
//! The library reads JSON into `Value`s, which refuse half an emoji and round long numbers.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::domain::{first_long_number, quote_long_numbers, replace_lone_surrogates};

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow, alias = "error")]
    result: Payload<'a>,
}

/// The one part of a response that is the tool's own data.
#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(borrow, rename = "structuredContent", alias = "data")]
    data: &'a RawValue,
}

pub fn text_of(message: Vec<u8>) -> String {
    String::from_utf8(message)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// Replaces unpaired surrogates, and quotes the long numbers in a tool's data.
pub fn repair_incoming(message: String) -> String {
    let mut message = match replace_lone_surrogates(&message) {
        Cow::Owned(repaired) => repaired,
        Cow::Borrowed(_) => message,
    };
    if first_long_number(&message).is_some()
        && let Ok(response) = serde_json::from_str::<Response>(&message)
    {
        let data = response.result.data.get();
        let start = data.as_ptr().addr() - message.as_ptr().addr();
        let (range, quoted) = (
            start..start + data.len(),
            quote_long_numbers(data).into_owned(),
        );
        message.replace_range(range, &quoted);
    }
    message
}
