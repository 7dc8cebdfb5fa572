//! The text of an MCP message, before it is parsed or sent.
//!
//! The library's types read JSON into `Value`s, which refuse half an emoji and deep nesting, and
//! round long numbers.

use std::borrow::Cow;
use std::io;

use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, RequestId};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use crate::domain::{
    first_long_number, json_weight, numbers_and_brackets, quote_long_numbers,
    replace_lone_surrogates, unquote_long_numbers,
};
use crate::fairness::blocking_if_large;

/// The parser gives up at 128 levels, and the whole message would be lost.
const MAX_DEPTH: usize = 100;
const TOO_DEEP: &str = r#""[nested too deep, and left out]""#;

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

/// The id of a message that holds what a tool or a resource gave.
pub fn id_of_content(message: &str) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Outline {
        id: RequestId,
        result: Parts,
        error: Option<IgnoredAny>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Parts {
        result_type: Option<String>,
        content: Option<IgnoredAny>,
        structured_content: Option<IgnoredAny>,
        contents: Option<IgnoredAny>,
        tools: Option<IgnoredAny>,
        capabilities: Option<IgnoredAny>,
    }
    let Outline { id, result, error } = serde_json::from_str(message).ok()?;
    let content = (result.content.or(result.structured_content)).or(result.contents);
    let is_complete = result.result_type.is_none_or(|kind| kind == "complete");
    let for_library = error.or(result.tools).or(result.capabilities);
    (content.is_some() && is_complete && for_library.is_none()).then_some(id)
}

/// Some servers answer a number with a string.
pub fn number_of(id: &RequestId) -> Option<i64> {
    id.to_string().parse().ok()
}

/// A whole line, so that it can stand in for one.
pub fn empty_result(id: RequestId) -> String {
    json!({"jsonrpc": "2.0", "id": id, "result": {"content": []}}).to_string() + "\n"
}

/// The text of a message of ours. A call that carries large files is written off the runtime.
pub async fn outgoing(message: ClientJsonRpcMessage) -> io::Result<String> {
    let bytes = match &message {
        JsonRpcMessage::Request(sent) => match &sent.request {
            ClientRequest::CallToolRequest(call) => {
                call.params.arguments.iter().map(json_weight).sum()
            }
            _ => 0,
        },
        _ => 0,
    };
    let write = move || serde_json::to_string(&message).map(unquote_long_numbers);
    Ok(blocking_if_large(bytes as u64, write)
        .await
        .map_err(io::Error::other)??)
}

pub fn text_of(message: Vec<u8>) -> String {
    String::from_utf8(message)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// Replaces unpaired surrogates and what is nested too deep.
pub fn repair_incoming(message: String) -> String {
    let message = match replace_lone_surrogates(&message) {
        Cow::Owned(repaired) => repaired,
        Cow::Borrowed(_) => message,
    };
    without_deep_values(&message).unwrap_or(message)
}

/// The repaired message, with the long numbers in a tool's data quoted.
pub fn for_library(message: String) -> String {
    let mut message = repair_incoming(message);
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

/// `None` if nothing is nested too deep.
fn without_deep_values(json: &str) -> Option<String> {
    let (mut kept, mut copied, mut depth) = (String::new(), 0, 0usize);
    for token in numbers_and_brackets(json) {
        match &json[token.clone()] {
            "{" | "[" => {
                depth += 1;
                if depth == MAX_DEPTH {
                    kept.extend([&json[copied..token.start], TOO_DEEP]);
                    copied = token.start;
                }
            }
            "}" | "]" => {
                if depth == MAX_DEPTH {
                    copied = token.end;
                }
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
    }
    (copied > 0).then(|| kept + &json[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_nested_too_deep_is_left_out() {
        let nest = |levels, inner| format!("{}{inner}{}", "[".repeat(levels), "]".repeat(levels));
        let message = |value| format!(r#"{{"a":{value},"b":"]\"[","c":[-1.5]}}"#);
        let shallow = message(nest(98, "1"));
        assert_eq!(repair_incoming(shallow.clone()), shallow);
        let deep = message(nest(500, r#""]""#));
        assert_eq!(repair_incoming(deep), message(nest(98, TOO_DEEP)));
    }
}
