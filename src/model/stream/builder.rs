//! A reply while it streams.

use std::borrow::Cow;

use super::finish_reason::stop_for;
use super::usage::TokenCounts;
use crate::config::Prices;
use crate::domain::{Channel, Reply, Stop, ToolCall};
use crate::model::calls::new_call_id;
use crate::model::error::AttemptError;
use crate::model::limits::{MAX_CALLS, MAX_REPLY_BYTES};
use crate::model::prompt::is_blank;
use crate::model::replay::{self, ReplayItem, ReplayKind, ReplyOffset};
use crate::model::sink::TokenSink;

/// A batch of tokens goes out at this size, and a larger buffer is not kept.
const MAX_BATCH_BYTES: usize = 8 << 10;
/// The tokens that an empty reply may take, such as empty think tags and the end mark.
const MAX_SILENT_TOKENS: u64 = 10;

pub struct ReplyBuilder {
    sink: TokenSink,
    batch: String,
    channel: Channel,
    has_streamed: bool,
    has_text: bool,
    text_bytes: usize,
    bytes: usize,
    replay: Vec<ReplayItem<'static>>,
    /// Any field may still be empty.
    pub calls: Vec<ToolCall>,
    pub counts: TokenCounts,
    /// Set once the provider has said that the answer is complete.
    pub stop: Option<Stop>,
    /// The finish reason that gave `stop`, as the provider wrote it.
    finish_reason: String,
    /// Why the model refused, in its provider's words.
    pub explanation: String,
    pub is_from_ollama: bool,
    /// Whether to end the stream if it proves to be Ollama's before any token.
    pub stops_for_ollama: bool,
}

/// Sets a field that a server may send late, or again.
fn set(field: &mut String, value: &str) {
    if !value.is_empty() {
        value.clone_into(field);
    }
}

impl ReplyBuilder {
    pub fn new(sink: TokenSink) -> Self {
        Self {
            sink,
            batch: String::new(),
            channel: Channel::Text,
            has_streamed: false,
            has_text: false,
            text_bytes: 0,
            bytes: 0,
            replay: Vec::new(),
            calls: Vec::new(),
            counts: TokenCounts::default(),
            stop: None,
            finish_reason: String::new(),
            explanation: String::new(),
            is_from_ollama: false,
            stops_for_ollama: false,
        }
    }

    /// Leaves an empty builder with the same sink.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.sink.clone()))
    }

    pub fn token(&mut self, channel: Channel, token: &str) -> Result<(), AttemptError> {
        if token.is_empty() {
            return Ok(());
        }
        self.reserve(token.len())?;
        if channel != self.channel || self.batch.len() >= MAX_BATCH_BYTES {
            self.flush();
            self.channel = channel;
        }
        if channel == Channel::Text {
            self.text_bytes += token.len();
            self.has_text = self.has_text || !is_blank(token);
        }
        self.batch.push_str(token);
        Ok(())
    }

    pub fn flush(&mut self) {
        if self.has_waiting_tokens() {
            self.sink.send(self.channel, &self.batch);
            self.has_streamed = true;
            self.batch.clear();
            self.batch.shrink_to(2 * MAX_BATCH_BYTES);
        }
    }

    pub fn has_waiting_tokens(&self) -> bool {
        !self.batch.is_empty()
    }

    /// Whether a token of either channel has gone out.
    pub fn has_streamed(&self) -> bool {
        self.has_streamed
    }

    /// Whether the answer itself has begun, as opposed to reasoning or white space.
    pub fn has_text(&self) -> bool {
        self.has_text
    }

    pub fn note_ollama(&mut self) -> Result<(), AttemptError> {
        self.is_from_ollama = true;
        match self.stops_for_ollama && self.bytes == 0 {
            true => Err(AttemptError::IsOllama),
            false => Ok(()),
        }
    }

    /// Changes whenever the model has added something.
    pub fn progress(&self) -> (usize, bool) {
        (self.bytes, self.stop.is_some())
    }

    /// Gateways may add a plain `stop` to the usage chunk, after the real reason.
    pub fn finish_with(&mut self, reason: &str) {
        if self.stop.is_none_or(|stop| stop == Stop::Finished)
            && let Some(stop) = stop_for(reason)
        {
            self.stop = Some(stop);
            reason.clone_into(&mut self.finish_reason);
        }
    }

    /// Fails unless the finished stream is an answer. One that was refused midway ends with the reason.
    pub fn check_stop(&mut self) -> Result<(), AttemptError> {
        let explanation = std::mem::take(&mut self.explanation);
        match self.stop {
            Some(Stop::Interrupted) => {
                return Err(AttemptError::EndedEarly(self.finish_reason.clone()));
            }
            Some(Stop::Finished)
                if self.is_from_ollama
                    && self.bytes == 0
                    && self.counts.completion > MAX_SILENT_TOKENS =>
            {
                return Err(AttemptError::OutputWithheld);
            }
            // The server has lost the call that it announces.
            Some(Stop::Finished)
                if self.calls.is_empty()
                    && matches!(&*self.finish_reason, "tool_calls" | "tool_use") =>
            {
                return Err(AttemptError::EndedEarly(self.finish_reason.clone()));
            }
            Some(Stop::Refused) if !self.has_text => {
                let detail = self
                    .finish_reason
                    .split_once(':')
                    .map(|(_, detail)| detail.to_owned());
                return Err(AttemptError::Filtered(detail.unwrap_or(explanation)));
            }
            Some(Stop::Refused) if !explanation.is_empty() => {
                self.token(Channel::Text, &format!("\n\n{explanation}"))?;
                self.flush();
            }
            _ => {}
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.text_bytes == 0 && self.calls.is_empty()
    }

    /// Counts bytes that the reply holds against its limit.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), AttemptError> {
        self.bytes += bytes;
        match self.bytes > MAX_REPLY_BYTES {
            true => Err(AttemptError::TooLarge),
            false => Ok(()),
        }
    }

    /// Adds an empty call, and gives its position.
    pub fn open_call(&mut self) -> Result<usize, AttemptError> {
        if self.calls.len() == MAX_CALLS {
            return Err(AttemptError::TooManyCalls);
        }
        let (id, name, arguments) = Default::default();
        self.calls.push(ToolCall {
            id,
            name,
            arguments,
            title: None,
        });
        Ok(self.calls.len() - 1)
    }

    /// Sets the call's id and name where they are given, and appends to its arguments.
    pub fn extend_call(
        &mut self,
        at: usize,
        id: &str,
        name: &str,
        arguments: &str,
    ) -> Result<(), AttemptError> {
        let size = |call: &ToolCall| call.id.len() + call.name.len() + call.arguments.len();
        let call = &mut self.calls[at];
        let before = size(call);
        set(&mut call.id, id);
        set(&mut call.name, name);
        call.arguments.push_str(arguments);
        let growth = size(call).saturating_sub(before);
        self.sink.add_call_bytes(growth);
        self.reserve(growth)
    }

    /// Forgets the call's arguments, so that whole ones can replace them.
    pub fn clear_arguments(&mut self, at: usize) {
        let cleared = std::mem::take(&mut self.calls[at].arguments).len();
        self.sink.remove_call_bytes(cleared);
        self.bytes -= cleared;
    }

    pub fn offset(&self) -> ReplyOffset {
        ReplyOffset {
            text_bytes: self.text_bytes,
            calls: self.calls.len(),
        }
    }

    pub fn add_replay_item(&mut self, kind: ReplayKind, offset: ReplyOffset, json: String) {
        self.replay.push(ReplayItem {
            kind,
            offset,
            json: Cow::Owned(json),
        });
    }

    pub fn into_reply(
        mut self,
        replay_format: &str,
        voids_replay: bool,
        prices: Option<Prices>,
    ) -> Reply {
        if voids_replay {
            self.add_replay_item(
                ReplayKind::VoidsEarlier,
                ReplyOffset::default(),
                String::new(),
            );
        }
        let stop = self.stop.unwrap_or_default();
        if stop == Stop::Refused {
            self.calls.clear();
        }
        for at in 0..self.calls.len() {
            let is_cut = stop == Stop::Length && at + 1 == self.calls.len();
            let (earlier, rest) = self.calls.split_at_mut(at);
            complete(&mut rest[0], earlier, is_cut);
        }
        Reply {
            usage: self.counts.usage(prices),
            provider_data: replay::store(&self.replay, replay_format),
            calls: self.calls,
            stop,
            ..Reply::default()
        }
    }
}

fn complete(call: &mut ToolCall, earlier: &[ToolCall], is_cut: bool) {
    if call.id.is_empty() || earlier.iter().any(|other| other.id == call.id) {
        call.id = new_call_id();
    }
    if call.name.is_empty() {
        call.name = "unnamed".into();
    }
    if call.arguments.trim().is_empty() {
        // A call that was cut off before its arguments must not run as if it had none.
        call.arguments = if is_cut { "{" } else { "{}" }.into();
    }
}
