//! vLLM without a reasoning parser, and MiniMax, start their `content` with `<think>…</think>`.

use super::builder::ReplyBuilder;
use crate::domain::Channel;
use crate::model::error::AttemptError;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// More white space than this is text, and no prelude to a tag.
const MAX_HELD_BYTES: usize = 64;

/// Only a tag at the very start counts, so an answer may speak of the tag.
#[derive(Default)]
pub struct ThinkTags {
    state: State,
    /// What may turn out to be the start of a tag.
    held: String,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum State {
    #[default]
    Start,
    Reasoning,
    AfterReasoning,
    Text,
}

impl ThinkTags {
    /// Whether all further content is text.
    pub fn is_past(&self) -> bool {
        self.state == State::Text
    }

    pub fn content(&mut self, token: &str, builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        if self.state == State::Text {
            return builder.token(Channel::Text, token);
        }
        let content = std::mem::take(&mut self.held) + token;
        let mut rest = content.as_str();
        if self.state == State::Start {
            match rest.trim_start().strip_prefix(OPEN) {
                Some(inside) => (self.state, rest) = (State::Reasoning, inside),
                None if OPEN.starts_with(rest.trim_start()) && rest.len() <= MAX_HELD_BYTES => {
                    self.held = content;
                    return Ok(());
                }
                None => self.state = State::Text,
            }
        }
        if self.state == State::Reasoning {
            let Some((reasoning, after)) = rest.split_once(CLOSE) else {
                let tag = rest.rfind('<').filter(|at| CLOSE.starts_with(&rest[*at..]));
                let (reasoning, held) = rest.split_at(tag.unwrap_or(rest.len()));
                held.clone_into(&mut self.held);
                return builder.token(Channel::Reasoning, reasoning);
            };
            builder.token(Channel::Reasoning, reasoning)?;
            (self.state, rest) = (State::AfterReasoning, after);
        }
        if self.state == State::AfterReasoning {
            rest = rest.trim_start();
            if !rest.is_empty() {
                self.state = State::Text;
            }
        }
        builder.token(Channel::Text, rest)
    }

    pub fn finish(&mut self, builder: &mut ReplyBuilder) -> Result<(), AttemptError> {
        let channel = match self.state {
            State::Reasoning => Channel::Reasoning,
            _ => Channel::Text,
        };
        builder.token(channel, &std::mem::take(&mut self.held))
    }
}
