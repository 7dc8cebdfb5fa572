//! What a model is asked, in no vendor's terms.

use std::borrow::Cow;

use bytes::Bytes;

use super::tokens::{TOKENS_PER_IMAGE, TOKENS_PER_MESSAGE, estimate_tokens};
use super::tool_specs::ToolSpecs;
use crate::domain::{Detail, FileHandle, Reply, ToolCall, byte_size};

pub struct Prompt<'a> {
    /// May be empty.
    pub system: &'a str,
    /// Starts with a user message. Every call is followed by its result, in the calls' order.
    /// Two user messages may be neighbours, and a user message may follow a result.
    pub messages: &'a [Message<'a>],
    pub tools: &'a ToolSpecs,
    /// False on a turn's last step: the tools stay listed, but the model must answer in words.
    pub may_call_tools: bool,
    pub output: Option<OutputFormat<'a>>,
}

/// The answer must be JSON of this form.
#[derive(Clone, Copy)]
pub struct OutputFormat<'a> {
    /// A JSON Schema, as JSON text.
    pub schema: &'a str,
    /// The model will probably need a tool before it can answer.
    pub expects_tools: bool,
    /// The model has answered already, in another form.
    pub is_retry: bool,
}

/// Builds a prompt for each attempt, so that its owner need not keep it while the model works.
pub trait PromptSource: Sync {
    fn with_prompt<T>(&self, read: impl FnOnce(&Prompt) -> T) -> T;

    /// What the prompt is charged as, until the provider reports its count.
    fn estimated_tokens(&self) -> usize {
        self.with_prompt(|prompt| prompt.estimated_tokens())
    }

    /// Says that the prompt is not read again before [`Self::restore`].
    fn release(&self) {}

    /// False if the prompt can no longer be had.
    fn restore(&self) -> impl Future<Output = bool> + Send {
        async { true }
    }
}

#[cfg(test)]
impl PromptSource for Prompt<'_> {
    fn with_prompt<T>(&self, read: impl FnOnce(&Prompt) -> T) -> T {
        read(self)
    }
}

/// Instructions for one text, with no history and no tools, as for a title or a summary.
pub struct TextPrompt<'a> {
    pub instructions: &'a str,
    pub text: &'a str,
}

impl PromptSource for TextPrompt<'_> {
    fn with_prompt<T>(&self, read: impl FnOnce(&Prompt) -> T) -> T {
        read(&Prompt {
            system: self.instructions,
            messages: &[Message::User {
                text: self.text,
                images: Vec::new(),
                note: Cow::Borrowed(""),
            }],
            tools: &ToolSpecs::default(),
            may_call_tools: true,
            output: None,
        })
    }
}

pub enum Message<'a> {
    /// Goes out as `text`, `images`, `note`, leaving out what is blank. Never all three are.
    User {
        text: &'a str,
        images: Vec<Image<'a>>,
        /// What the server tells the model about this message, such as its attachments.
        note: Cow<'a, str>,
    },
    /// Has text that is not blank, or calls, or the blocks of a step that the provider paused.
    Assistant(&'a Reply),
    Result {
        call: &'a ToolCall,
        /// Never blank.
        content: &'a str,
        is_error: bool,
        images: Vec<Image<'a>>,
    },
}

pub struct Image<'a> {
    pub data: ImageData<'a>,
    pub detail: Option<Detail>,
}

pub enum ImageData<'a> {
    Link(&'a str),
    /// PNG, JPEG, GIF or WebP, within every provider's limits.
    Bytes {
        mime_type: &'a str,
        bytes: Bytes,
    },
}

impl Prompt<'_> {
    pub(super) fn images(&self) -> impl Iterator<Item = &Image<'_>> {
        self.messages.iter().flat_map(Message::images)
    }

    /// Errs on the side of too many.
    pub fn estimated_tokens(&self) -> usize {
        let messages = self.messages.iter().map(|message| match message {
            Message::Assistant(reply) => reply_tokens(reply),
            _ => message.count_text(estimate_tokens) + message.images().len() * TOKENS_PER_IMAGE,
        });
        let framing = self.messages.len() * TOKENS_PER_MESSAGE;
        estimate_tokens(self.system) + self.tools.tokens() + messages.sum::<usize>() + framing
    }

    /// Sums `count` over the texts that every server reads: the instructions and the messages.
    pub(super) fn count_text(&self, count: impl Fn(&str) -> usize + Copy) -> usize {
        let messages = self
            .messages
            .iter()
            .map(|message| message.count_text(count));
        count(self.system) + messages.sum::<usize>()
    }
}

impl Message<'_> {
    pub(super) fn images(&self) -> &[Image<'_>] {
        match self {
            Self::User { images, .. } | Self::Result { images, .. } => images,
            Self::Assistant(_) => &[],
        }
    }

    fn count_text(&self, count: impl Fn(&str) -> usize + Copy) -> usize {
        match self {
            Self::User { text, note, .. } => count(text) + count(note),
            Self::Assistant(reply) => count(&reply.parts.text()),
            Self::Result { content, .. } => count(content),
        }
    }
}

/// The estimate for what a later prompt holds of a reply. Only signed reasoning goes back.
pub fn reply_tokens(reply: &Reply) -> usize {
    let calls = reply.calls.iter().map(|call| {
        TOKENS_PER_MESSAGE + estimate_tokens(&call.name) + estimate_tokens(&call.arguments)
    });
    let reasoning = reply
        .provider_data
        .as_ref()
        .map_or(0, |_| estimate_tokens(&reply.parts.reasoning()));
    estimate_tokens(&reply.parts.text()) + reasoning + calls.sum::<usize>()
}

/// How a note lists an attachment: `- "sales.csv" (text/csv, 2 KiB)`.
pub fn attachment_line(file: &FileHandle) -> String {
    let size = byte_size(file.size);
    format!("- \"{}\" ({}, {size})", file.name, file.mime_type)
}

/// The name, type and size in an [`attachment_line`].
pub(super) fn parse_attachment_line(line: &str) -> Option<(&str, &str, &str)> {
    let (name, rest) = line.strip_prefix("- \"")?.split_once("\" (")?;
    let (mime_type, rest) = rest.split_once(", ")?;
    Some((name, mime_type, rest.split_once(')')?.0))
}

pub(super) fn is_blank(text: &str) -> bool {
    text.chars().all(char::is_whitespace)
}
