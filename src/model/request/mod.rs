//! Writes a prompt as a provider's JSON, straight from borrowed data.
//!
//! What is written for a message depends only on the messages before it, so that each request
//! starts with the bytes of the last one and the provider's cache hits.

mod anthropic;
mod body;
mod chat;
mod inputs;
mod output_format;
mod parts;
mod responses;
mod streamed_body;

pub use body::Body;
pub use inputs::{Request, max_tools};

use super::error::InvalidModel;
use crate::config::{ModelConfig, Provider};

pub fn check_extra(config: &ModelConfig) -> Result<(), InvalidModel> {
    let mut ours = ["messages", "input", "stream"].into_iter();
    if let Some(name) = ours.find(|name| config.extra.contains_key(*name)) {
        return Err(InvalidModel(format!(
            "the extra request field {name:?} cannot be set: turnwire depends on its own"
        )));
    }
    match config.extra.get("tools") {
        Some(tools) if !tools.is_null() && !tools.is_array() => Err(InvalidModel(
            "the extra request field \"tools\" must be a list".into(),
        )),
        _ => Ok(()),
    }
}

pub fn write(request: &Request) -> Body {
    let config = request.config;
    let mut body = Body::with_capacity(request.size_guess());
    body.raw(r#"{"stream":true"#);
    if request.field(&mut body, "model") {
        body.string(&config.id);
    }
    if request.has_tools() {
        body.key("tools").raw("[").raw(&request.our_tools);
        for tool in request.extra_tools {
            body.item(&tool.to_string());
        }
        body.raw("]");
    }
    match config.provider {
        Provider::Openai => chat::write(request, &mut body),
        Provider::OpenaiResponses => responses::write(request, &mut body),
        Provider::Anthropic => anthropic::write(request, &mut body),
    }
    let is_omitted = config
        .extra
        .get("tool_choice")
        .is_some_and(|choice| choice.is_null());
    if request.has_tools() && !request.prompt.may_call_tools && !is_omitted {
        body.key("tool_choice").raw(match config.provider {
            Provider::Anthropic => r#"{"type":"none"}"#,
            Provider::Openai | Provider::OpenaiResponses => r#""none""#,
        });
    }
    let format = output_format::field(request);
    if let Some((name, value)) = &format {
        body.key(name).raw(&value.to_string());
    }
    for (name, value) in &config.extra {
        let is_written = format.as_ref().is_some_and(|(written, _)| written == name);
        if !value.is_null() && !is_written && request.takes_extra(name) {
            body.key(name).raw(&value.to_string());
        }
    }
    body.raw("}");
    body
}
