//! OpenAI Chat Completions, and the servers that imitate it.

use super::body::Body;
use super::inputs::{CACHE_CONTROL, Request};
use super::parts::{Part, detail_name, parts};
use crate::domain::Reply;
use crate::model::calls::{self, CallIds};
use crate::model::prompt::{Image, Message, is_blank};
use crate::model::quirks::Quirk;
use crate::model::replay::ReplayKind;

/// What Gemini documents for calls that it did not make.
const NO_SIGNATURE: &str = r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#;
const FILLER: &str = r#"{"role":"assistant","content":"OK."}"#;
const RESULT_IMAGES: &str = "These images belong to the tool results above.";

pub fn write(request: &Request, body: &mut Body) {
    let has = |quirk| request.quirks.has(quirk);
    if !has(Quirk::NoStreamOptions) && request.field(body, "stream_options") {
        body.raw(r#"{"include_usage":true}"#);
    }
    let limits = ["max_tokens", "max_completion_tokens"];
    let is_set = |name: &&str| {
        request
            .config
            .extra
            .get(*name)
            .is_some_and(|set| !set.is_null())
    };
    if let Some(limit) = request.config.max_output_tokens
        && !limits.iter().any(is_set)
        && request.field(body, limits[usize::from(has(Quirk::MaxCompletionTokens))])
    {
        body.raw(&limit.to_string());
    }
    if has(Quirk::ToolsWithoutReasoning)
        && request.has_tools()
        && request.field(body, "reasoning_effort")
    {
        body.string("none");
    }
    body.key("messages").raw("[");
    if !is_blank(&request.system) {
        body.item(r#"{"role":"system","content":"#);
        text_content(body, &request.system, "", request.marks_cache()).raw("}");
    }
    let ids = CallIds::new(if has(Quirk::ShortIds) {
        calls::is_short_id
    } else {
        |_| true
    });
    Messages {
        request,
        body,
        ids,
        user_may_speak: true,
    }
    .write();
    body.raw("]");
}

struct Messages<'a, 'b> {
    request: &'a Request<'a>,
    body: &'b mut Body,
    ids: CallIds<'a>,
    /// Whether a server that wants roles to alternate would take a user message here.
    user_may_speak: bool,
}

impl<'a> Messages<'a, '_> {
    fn write(&mut self) {
        // A result holds only text, and nothing may come between results, so their images wait.
        let mut result_images = Vec::new();
        let mut messages = self.request.prompt.messages.iter().peekable();
        while let Some(message) = messages.next() {
            // The mark on the last message moves along with the conversation.
            let marks_cache = messages.peek().is_none() && self.request.marks_cache();
            match message {
                Message::User { text, images, note } if images.is_empty() => {
                    text_content(self.start_user(), text, note, marks_cache).raw("}");
                }
                Message::User { text, images, note } => {
                    self.user(parts(text, images, note), marks_cache)
                }
                Message::Assistant(reply) => self.assistant(message, reply),
                Message::Result {
                    call,
                    content,
                    images,
                    ..
                } if self.request.quirks.has(Quirk::NoTools) => {
                    let heading = format!("[The result of {} {}]", call.name, call.arguments);
                    self.start_user().paragraphs(&heading, content).raw("}");
                    result_images.extend(images.iter().map(Part::Image));
                }
                Message::Result {
                    call,
                    content,
                    images,
                    ..
                } => {
                    self.body.item(r#"{"role":"tool","tool_call_id":"#);
                    self.body.string(&self.ids.for_result(call)).key("content");
                    text_content(self.body, content, "", marks_cache).raw("}");
                    self.user_may_speak = false;
                    result_images.extend(images.iter().map(Part::Image));
                }
            }
            if !result_images.is_empty() && !matches!(messages.peek(), Some(Message::Result { .. }))
            {
                self.user(
                    [Part::Text(RESULT_IMAGES)]
                        .into_iter()
                        .chain(result_images.drain(..)),
                    false,
                );
            }
        }
    }

    fn start_user(&mut self) -> &mut Body {
        if !self.user_may_speak && self.request.quirks.has(Quirk::AlternatingRoles) {
            self.body.item(FILLER);
        }
        self.user_may_speak = false;
        self.body.item(r#"{"role":"user","content":"#)
    }

    fn user(&mut self, parts: impl Iterator<Item = Part<'a>>, marks_cache: bool) {
        let body = self.start_user().raw("[");
        let mut parts = parts.peekable();
        while let Some(part) = parts.next() {
            match part {
                Part::Text(text) => body.item(r#"{"type":"text","text":"#).string(text),
                Part::Image(image) => image_part(body, image),
            };
            if marks_cache && parts.peek().is_none() {
                body.key("cache_control").raw(CACHE_CONTROL);
            }
            body.raw("}");
        }
        body.raw("]}");
    }

    fn assistant(&mut self, message: &Message<'a>, reply: &'a Reply) {
        let (text, replay) = (reply.parts.text(), self.request.replay_items(message));
        let (body, quirks) = (&mut *self.body, self.request.quirks);
        // For a model without tools, each result tells of its call.
        let calls = if quirks.has(Quirk::NoTools) {
            &[]
        } else {
            reply.calls.as_slice()
        };
        if is_blank(&text) && calls.is_empty() {
            return;
        }
        self.user_may_speak = true;
        body.item(r#"{"role":"assistant","content":"#);
        match is_blank(&text) {
            true => body.raw("null"),
            false => body.string(&text),
        };
        if quirks.has(Quirk::EchoReasoning) {
            body.key("reasoning_content")
                .string(&reply.parts.reasoning());
        }
        if let Some(details) = replay
            .iter()
            .find(|item| item.kind == ReplayKind::Reasoning)
        {
            body.key("reasoning_details").raw(&details.json);
        }
        if !calls.is_empty() {
            body.key("tool_calls").raw("[");
            for (at, call) in calls.iter().enumerate() {
                let (name, arguments) = self.request.sent_call(call);
                body.item(r#"{"id":"#).string(&self.ids.for_call(call));
                body.raw(r#","type":"function","function":{"name":"#)
                    .string(&name);
                body.raw(r#","arguments":"#).string(&arguments).raw("}");
                let mut signatures = replay
                    .iter()
                    .filter(|item| item.kind == ReplayKind::Signature);
                let signature = signatures.find(|item| item.offset.calls == at);
                let stand_in = (at == 0 && quirks.has(Quirk::SignedCalls)).then_some(NO_SIGNATURE);
                if let Some(signature) = signature.map(|item| &*item.json).or(stand_in) {
                    body.key("extra_content").raw(signature);
                }
                body.raw("}");
            }
            body.raw("]");
        }
        body.raw("}");
    }
}

/// Two paragraphs as a message's content. Only a list of parts can hold a cache mark.
fn text_content<'b>(
    body: &'b mut Body,
    first: &str,
    second: &str,
    marks_cache: bool,
) -> &'b mut Body {
    if !marks_cache {
        return body.paragraphs(first, second);
    }
    body.raw(r#"[{"type":"text","text":"#)
        .paragraphs(first, second);
    body.key("cache_control").raw(CACHE_CONTROL).raw("}]")
}

fn image_part<'b>(body: &'b mut Body, image: &Image) -> &'b mut Body {
    body.item(r#"{"type":"image_url","image_url":{"url":"#)
        .image_url(&image.data);
    if let Some(detail) = image.detail {
        body.key("detail").string(detail_name(detail));
    }
    body.raw("}")
}
