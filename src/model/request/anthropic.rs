//! Anthropic Messages.

use super::body::Body;
use super::inputs::{CACHE_CONTROL, Request};
use super::parts::{Part, ReplyPart, for_each_reply_part, parts};
use crate::model::calls::{self, CallIds};
use crate::model::prompt::{ImageData, Message, is_blank};
use crate::model::quirks::Quirk;
use crate::model::replay::ReplayKind;

pub fn write<'a>(request: &Request<'a>, body: &mut Body) {
    if request.field(body, "max_tokens") {
        body.raw(&max_tokens(request).to_string());
    }
    // The request's mark moves along with the conversation. The system prompt's stays, so that
    // new conversations share the tools and instructions.
    let caches = request.marks_cache();
    if caches {
        body.key("cache_control").raw(CACHE_CONTROL);
    }
    if !is_blank(&request.system) && request.field(body, "system") {
        body.raw(r#"[{"type":"text","text":"#)
            .string(&request.system);
        if caches {
            body.key("cache_control").raw(CACHE_CONTROL);
        }
        body.raw("}]");
    }
    body.key("messages").raw("[");
    let mut ids = CallIds::new(calls::is_identifier);
    let is_assistant = |message: &Message| matches!(message, Message::Assistant(_));
    // A paused step may hold nothing but blocks that cannot go back.
    let is_empty = |message: &Message<'a>| {
        matches!(message, Message::Assistant(reply) if reply.calls.is_empty()
            && is_blank(&reply.parts.text())
            && request.replay_items(message).iter().all(|item| item.kind != ReplayKind::ServerTool))
    };
    let messages: Vec<_> = request
        .prompt
        .messages
        .iter()
        .filter(|message| !is_empty(message))
        .collect();
    for run in messages.chunk_by(|a, b| is_assistant(a) == is_assistant(b)) {
        body.item(match is_assistant(run[0]) {
            true => r#"{"role":"assistant","content":["#,
            false => r#"{"role":"user","content":["#,
        });
        for message in run {
            let is_last = messages
                .last()
                .is_some_and(|last| std::ptr::eq(*last, *message));
            write_message(request, message, is_last, &mut ids, body);
        }
        body.raw("]}");
    }
    body.raw("]");
}

/// The API wants a limit, so with none set we take one that leaves room to write a long file.
fn max_tokens(request: &Request) -> usize {
    let ours = match request.config.id.contains("claude") {
        _ if request.quirks.has(Quirk::SmallOutput) => 4096,
        true => 32_000,
        false => 8192,
    };
    let config = request.config;
    let room = config
        .context_tokens
        .map_or(ours, |context| config.reply_room(context).clamp(1, ours));
    config
        .max_output_tokens
        .map_or(room, |tokens| tokens as usize)
}

fn write_message<'a>(
    request: &Request<'a>,
    message: &'a Message<'a>,
    is_last: bool,
    ids: &mut CallIds<'a>,
    body: &mut Body,
) {
    match message {
        Message::User { text, images, note } => {
            parts(text, images, note).for_each(|part| write_part(part, body));
        }
        Message::Assistant(reply) => {
            let (text, replay) = (reply.parts.text(), request.replay_items(message));
            // A paused reply that is sent back to be continued must not end in white space.
            let text = if is_last { text.trim_end() } else { &text };
            for_each_reply_part(reply, text, replay, |part| match part {
                ReplyPart::Text(text) => write_part(Part::Text(text), body),
                ReplyPart::Replay(block) => _ = body.item(&block.json),
                ReplyPart::Call(call) => {
                    let (name, arguments) = request.sent_call(call);
                    body.item(r#"{"type":"tool_use","id":"#)
                        .string(&ids.for_call(call));
                    body.raw(r#","name":"#).string(&name);
                    body.raw(r#","input":"#).raw(&arguments).raw("}");
                }
            });
        }
        Message::Result {
            call,
            content,
            is_error,
            images,
        } => {
            body.item(r#"{"type":"tool_result","tool_use_id":"#)
                .string(&ids.for_result(call));
            // An error result may hold only text.
            if *is_error && images.is_empty() {
                body.raw(r#","is_error":true"#);
            }
            body.raw(r#","content":"#);
            if images.is_empty() {
                body.string(content).raw("}");
            } else {
                body.raw("[");
                parts(content, images, "").for_each(|part| write_part(part, body));
                body.raw("]}");
            }
        }
    }
}

fn write_part(part: Part, body: &mut Body) {
    match part {
        Part::Text(text) => body.item(r#"{"type":"text","text":"#).string(text).raw("}"),
        Part::Image(image) => match &image.data {
            ImageData::Link(url) => {
                body.item(r#"{"type":"image","source":{"type":"url","url":"#);
                body.string(url).raw("}}")
            }
            ImageData::Bytes { mime_type, bytes } => {
                body.item(r#"{"type":"image","source":{"type":"base64","media_type":"#);
                body.string(mime_type)
                    .raw(r#","data":""#)
                    .base64(bytes)
                    .raw(r#""}}"#)
            }
        },
    };
}
