//! A shortcut past the JSON parser. Many servers send events that differ only in their token, so an
//! event with the same bytes around one JSON string as the last is that event with another token.

use std::ops::Range;

use smallvec::SmallVec;

use super::fields::Text;
use crate::domain::Channel;

/// Keeps the memory of a stream small.
const MAX_EVENT_BYTES: usize = 1024;

#[derive(Default)]
pub struct Template {
    /// The bytes before the token's quotes, and from `split` on those after them.
    around: SmallVec<[u8; 256]>,
    split: usize,
    channel: Option<Channel>,
}

impl Template {
    /// `token` is where the event has its text, between the quotes.
    pub fn learn(&mut self, event: &str, channel: Channel, token: Range<usize>) {
        let event = unpadded(event.as_bytes()).unwrap_or_default();
        if event.len() <= MAX_EVENT_BYTES
            && let Some(before) = event
                .get(..token.start)
                .and_then(|open| open.strip_suffix(b"\""))
            && let Some(after) = event
                .get(token.end..)
                .and_then(|close| close.strip_prefix(b"\""))
        {
            self.around.clear();
            self.around.extend_from_slice(before);
            self.around.extend_from_slice(after);
            (self.split, self.channel) = (before.len(), Some(channel));
        }
    }

    pub fn token_in<'a>(&self, event: &'a [u8]) -> Option<(Channel, Text<'a>)> {
        let channel = self.channel?;
        let (before, after) = self.around.split_at(self.split);
        let string = unpadded(event)?.strip_prefix(before)?.strip_suffix(after)?;
        string.strip_prefix(b"\"")?;
        let token: Text = serde_json::from_slice(string).ok()?;
        (!token.is_empty()).then_some((channel, token))
    }
}

/// The event up to the random padding with which OpenAI and Anthropic hide a token's length.
fn unpadded(event: &[u8]) -> Option<&[u8]> {
    let fields = event.strip_suffix(b"}")?.trim_ascii_end();
    let before_obfuscation = fields.strip_suffix(b"\"").and_then(|open| {
        let end = open
            .iter()
            .rposition(|byte| !byte.is_ascii_alphanumeric())?;
        open[..=end].strip_suffix(br#","obfuscation":""#)
    });
    before_obfuscation.or(Some(fields))
}
