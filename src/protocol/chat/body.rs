//! Splits a request into its latest messages and its other fields, while it arrives.
//!
//! A client sends every attachment of a chat again with each request. Older messages are dropped as
//! later ones come, so a long chat needs no more memory than one frame.

use std::collections::VecDeque;
use std::mem::take;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::domain::byte_size;
use crate::protocol::decode::{decode_body, fields, json_text};
use crate::protocol::error::{ClientError, Code};

/// A tool's result may stand before those of the other calls of its step.
const KEPT_MESSAGES: usize = 128;
const MAX_MESSAGES: usize = 100_000;

#[derive(Default)]
pub struct ChatBody {
    /// The body, with nothing in its `messages`.
    fields: Vec<u8>,
    earlier: VecDeque<Vec<u8>>,
    earlier_bytes: usize,
    last: Vec<u8>,
    /// `last` has outgrown a frame, and was dropped. That refuses the request only if no message
    /// follows, since a client keeps a message that was refused, and sends it again with the next.
    is_last_dropped: bool,
    /// The index of `last` in `messages`.
    index: usize,
    depth: usize,
    in_messages: bool,
    in_string: bool,
    is_escaped: bool,
    received: u64,
    max_kept: u64,
    max_received: u64,
}

/// One element of `messages`, not yet decoded.
pub(super) struct RawMessage<'a> {
    index: usize,
    json: std::borrow::Cow<'a, str>,
}

impl ChatBody {
    pub fn new(max_frame: u64, max_upload: u64) -> Self {
        Self {
            max_kept: max_frame,
            max_received: max_upload.max(max_frame),
            ..Self::default()
        }
    }

    pub fn check_length(&self, bytes: u64) -> Result<(), ClientError> {
        match bytes > self.max_received {
            true => Err(too_long(byte_size(self.max_received) + " (--max-upload)")),
            false => Ok(()),
        }
    }

    /// Gives the bytes that are kept. They exceed a frame only if the other fields do.
    pub fn push(&mut self, mut chunk: &[u8]) -> Result<u64, ClientError> {
        self.received += chunk.len() as u64;
        self.check_length(self.received)?;
        while let Some(&byte) = chunk.first() {
            let (length, is_kept) = match self.in_string {
                true => (self.scan_string(chunk), true),
                false => (1, self.scan(byte)?),
            };
            match (is_kept, self.in_messages) {
                (true, true) if self.is_last_dropped => {}
                (true, true) => self.last.extend_from_slice(&chunk[..length]),
                (true, false) => self.fields.extend_from_slice(&chunk[..length]),
                (false, _) => {}
            }
            chunk = &chunk[length..];
        }
        while self.kept_bytes() > self.max_kept && !self.earlier.is_empty() {
            self.drop_oldest();
        }
        if self.kept_bytes() > self.max_kept {
            (self.last, self.is_last_dropped) = (Vec::new(), true);
        }
        Ok(self.kept_bytes())
    }

    pub fn kept_bytes(&self) -> u64 {
        (self.fields.len() + self.earlier_bytes + self.last.len()) as u64
    }

    pub(super) fn decode_fields<T: DeserializeOwned>(&self) -> Result<T, ClientError> {
        if self.is_last_dropped {
            let limit = byte_size(self.max_kept);
            let message = format!("The last message is over the limit of {limit} (--max-frame).");
            return Err(ClientError::new(Code::TooLarge, message));
        }
        decode_body(&self.fields)
    }

    /// The messages that were kept, last first.
    pub(super) fn messages(&self) -> impl Iterator<Item = Result<RawMessage<'_>, ClientError>> {
        let is_empty = self.index == 0 && self.last.trim_ascii().is_empty();
        let last = (!is_empty).then_some(&self.last);
        let kept = last.into_iter().chain(self.earlier.iter().rev());
        let numbered = kept.zip((0..=self.index).rev());
        numbered.map(|(bytes, index)| json_text(bytes).map(|json| RawMessage { index, json }))
    }

    /// How many bytes at the start of `chunk` belong to the string, as far as one look tells.
    fn scan_string(&mut self, chunk: &[u8]) -> usize {
        if take(&mut self.is_escaped) {
            return 1;
        }
        let Some(at) = memchr::memchr2(b'"', b'\\', chunk) else {
            return chunk.len();
        };
        self.is_escaped = chunk[at] == b'\\';
        self.in_string = self.is_escaped;
        at + 1
    }

    /// Takes a byte outside any string, and says whether it is still to be kept.
    fn scan(&mut self, byte: u8) -> Result<bool, ClientError> {
        match byte {
            b'"' => self.in_string = true,
            b'[' if self.depth == 1 && self.follows_messages_key().is_some() => {
                self.fields.push(byte);
                (self.depth, self.in_messages) = (2, true);
                return Ok(false);
            }
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => {
                self.depth = self.depth.saturating_sub(1);
                self.in_messages &= self.depth >= 2;
            }
            b',' if self.in_messages && self.depth == 2 => {
                self.begin_next_message()?;
                return Ok(false);
            }
            _ => {}
        }
        Ok(true)
    }

    fn follows_messages_key(&self) -> Option<()> {
        let key = self.fields.trim_ascii_end().strip_suffix(b":")?;
        let before = key.trim_ascii_end().strip_suffix(b"\"messages\"")?;
        matches!(before.trim_ascii_end().last()?, b'{' | b',').then_some(())
    }

    fn begin_next_message(&mut self) -> Result<(), ClientError> {
        self.index += 1;
        if self.index == MAX_MESSAGES {
            return Err(too_long(format!("{MAX_MESSAGES} messages")));
        }
        if take(&mut self.is_last_dropped) {
            return Ok(());
        }
        self.earlier_bytes += self.last.len();
        self.earlier.push_back(take(&mut self.last));
        if self.earlier.len() == KEPT_MESSAGES {
            self.drop_oldest();
        }
        Ok(())
    }

    fn drop_oldest(&mut self) {
        self.earlier_bytes -= self.earlier.pop_front().map_or(0, |oldest| oldest.len());
    }
}

impl RawMessage<'_> {
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ClientError> {
        if !self.json.starts_with('{') {
            return Err(self.invalid("a message must be an object."));
        }
        fields(&self.json).map_err(|error| self.invalid(error.message))
    }

    pub fn invalid(&self, problem: impl std::fmt::Display) -> ClientError {
        ClientError::invalid(format!("messages[{}]: {problem}", self.index))
    }
}

fn too_long(limit: String) -> ClientError {
    let advice = "The server has the history, so the last message is enough.";
    let message = format!("`messages` is over the limit of {limit}. {advice}");
    ClientError::new(Code::TooLarge, message)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn any_object() -> impl Strategy<Value = Value> {
        let text = r#"(messages|"messages":\[|[\\",:\[\]{}é ]){0,4}"#;
        let object = move |inner| {
            prop::collection::vec((text, inner), 0..4)
                .prop_map(|pairs| Value::Object(pairs.into_iter().collect()))
        };
        let value = text
            .prop_map(Value::from)
            .prop_recursive(3, 16, 3, move |inner| {
                let list = prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from);
                prop_oneof![list, object(inner)]
            });
        object(value.boxed())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn any_body_splits_as_a_parser_reads_it(
            mut body in any_object(), messages in prop::collection::vec(any_object(), 0..5),
            chunk in 1..40usize, pretty: bool,
        ) {
            body["messages"] = json!(messages);
            body["after"] = json!([body.clone()]);
            let text = if pretty { format!("{body:#}") } else { body.to_string() };
            let mut chat = ChatBody::new(1 << 20, 0);
            for piece in text.as_bytes().chunks(chunk) {
                chat.push(piece).unwrap();
            }
            let split = chat.messages().map(|raw| raw.unwrap().decode::<Value>().unwrap());
            prop_assert_eq!(Vec::from_iter(split), Vec::from_iter(messages.into_iter().rev()));
            body["messages"] = json!([]);
            prop_assert_eq!(chat.decode_fields::<Value>().unwrap(), body);
        }
    }
}
