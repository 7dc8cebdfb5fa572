//! A message as the list of parts that the APIs want.

use crate::domain::{Detail, Reply, ToolCall};
use crate::model::prompt::{Image, is_blank};
use crate::model::replay::{ReplayItem, ReplayKind, ReplyOffset};

/// A part of a user message or of a result.
pub enum Part<'a> {
    Text(&'a str),
    Image(&'a Image<'a>),
}

/// A part of an assistant message.
pub enum ReplyPart<'a, 'b> {
    Text(&'b str),
    Call(&'a ToolCall),
    Replay(&'b ReplayItem<'a>),
}

/// Text, images and note, without what is blank.
pub fn parts<'a>(
    text: &'a str,
    images: &'a [Image<'a>],
    note: &'a str,
) -> impl Iterator<Item = Part<'a>> {
    let said = |text: &'a str| (!is_blank(text)).then_some(Part::Text(text));
    said(text)
        .into_iter()
        .chain(images.iter().map(Part::Image))
        .chain(said(note))
}

/// Visits a reply's text, calls and replay items in the order that the model made them.
pub fn for_each_reply_part<'a, 'b>(
    reply: &'a Reply,
    text: &'b str,
    replay: &'b [ReplayItem<'a>],
    mut visit: impl FnMut(ReplyPart<'a, 'b>),
) {
    let end = ReplyOffset {
        text_bytes: text.trim_end().len(),
        calls: reply.calls.len(),
    };
    let has_server_tools = replay
        .iter()
        .any(|item| item.kind == ReplayKind::ServerTool);
    // Reasoning that leads to nothing is refused.
    let leads_on = |item: &&ReplayItem| {
        item.kind != ReplayKind::Reasoning
            || item.offset.text_bytes < end.text_bytes
            || item.offset.calls < end.calls
            || has_server_tools
    };
    let mut done = ReplyOffset::default();
    for item in replay.iter().filter(leads_on).map(Some).chain([None]) {
        let (text_bytes, calls) = item.map_or((text.len(), end.calls), |item| {
            (item.offset.text_bytes, item.offset.calls)
        });
        let text_bytes = text.floor_char_boundary(text_bytes).max(done.text_bytes);
        let calls = calls.clamp(done.calls, end.calls);
        let run = &text[done.text_bytes..text_bytes];
        if !is_blank(run) {
            visit(ReplyPart::Text(run));
        }
        reply.calls[done.calls..calls]
            .iter()
            .for_each(|call| visit(ReplyPart::Call(call)));
        item.into_iter()
            .for_each(|item| visit(ReplyPart::Replay(item)));
        done = ReplyOffset { text_bytes, calls };
    }
}

pub fn detail_name(detail: Detail) -> &'static str {
    match detail {
        Detail::Low => "low",
        Detail::High => "high",
        Detail::Auto => "auto",
    }
}
