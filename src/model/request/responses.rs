//! OpenAI Responses. The history is ours, so the provider is asked to store nothing.

use super::body::Body;
use super::inputs::Request;
use super::parts::{Part, ReplyPart, detail_name, for_each_reply_part, parts};
use crate::domain::{Detail, Reply};
use crate::model::calls::{self, CallIds};
use crate::model::prompt::{Image, Message, is_blank};
use crate::model::quirks::Quirk;
use crate::model::replay::ReplayKind;

pub fn write(request: &Request, body: &mut Body) {
    if request.field(body, "store") {
        body.raw("false");
    }
    if !request.quirks.has(Quirk::NoEncryptedReasoning) && request.field(body, "include") {
        body.raw(r#"["reasoning.encrypted_content"]"#);
    }
    if let Some(limit) = request.config.max_output_tokens
        && request.field(body, "max_output_tokens")
    {
        body.raw(&limit.to_string());
    }
    if !is_blank(&request.system) && request.field(body, "instructions") {
        body.string(&request.system);
    }
    body.key("input").raw("[");
    let mut ids = CallIds::new(calls::is_identifier);
    for message in request.prompt.messages {
        match message {
            Message::User { text, images, note } => {
                body.item(r#"{"type":"message","role":"user","content":"#);
                write_content(text, images, note, body).raw("}");
            }
            Message::Assistant(reply) => write_reply(request, message, reply, &mut ids, body),
            Message::Result {
                call,
                content,
                images,
                ..
            } => {
                body.item(r#"{"type":"function_call_output","call_id":"#);
                body.string(&ids.for_result(call)).raw(r#","output":"#);
                write_content(content, images, "", body).raw("}");
            }
        }
    }
    body.raw("]");
}

fn write_reply<'a>(
    request: &Request<'a>,
    message: &Message<'a>,
    reply: &'a Reply,
    ids: &mut CallIds<'a>,
    body: &mut Body,
) {
    let (text, replay) = (reply.parts.text(), request.replay_items(message));
    let mut phase = None;
    for_each_reply_part(reply, &text, replay, |part| match part {
        ReplyPart::Replay(item) if item.kind == ReplayKind::Phase => phase = Some(&item.json),
        ReplyPart::Replay(item) => _ = body.item(&item.json),
        ReplyPart::Text(text) => {
            body.item(r#"{"type":"message","role":"assistant","content":"#)
                .string(text);
            if let Some(phase) = phase {
                body.key("phase").raw(phase);
            }
            body.raw("}");
        }
        ReplyPart::Call(call) => {
            let (name, arguments) = request.sent_call(call);
            body.item(r#"{"type":"function_call","call_id":"#)
                .string(&ids.for_call(call));
            body.raw(r#","name":"#).string(&name);
            body.raw(r#","arguments":"#).string(&arguments).raw("}");
        }
    });
}

fn write_content<'b>(text: &str, images: &[Image], note: &str, body: &'b mut Body) -> &'b mut Body {
    if images.is_empty() {
        return body.paragraphs(text, note);
    }
    body.raw("[");
    for part in parts(text, images, note) {
        match part {
            Part::Text(text) => body.item(r#"{"type":"input_text","text":"#).string(text),
            Part::Image(image) => {
                body.item(r#"{"type":"input_image","image_url":"#)
                    .image_url(&image.data);
                body.key("detail")
                    .string(detail_name(image.detail.unwrap_or(Detail::Auto)))
            }
        };
        body.raw("}");
    }
    body.raw("]")
}
