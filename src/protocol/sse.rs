//! Server-sent events: their text, and what a dialect implements to have a turn streamed.

use std::io::Write;
use std::ops::ControlFlow;

use bytes::Bytes;
use serde::Serialize;

use super::error::ClientError;
use super::view::View;
use crate::fairness::Permit;
use crate::journal::Update;

/// Turns the updates of one cursor into one response. `Break` ends the response after what has
/// been written. It also ends when the cursor does.
pub trait SseEncoder: Send + 'static {
    /// Writes what comes before the first update.
    fn begin(&mut self, out: &mut SseBuffer);

    fn encode(
        &mut self,
        view: View<'_>,
        update: Update<'_>,
        out: &mut SseBuffer,
    ) -> impl Future<Output = ControlFlow<()>> + Send;

    /// The cursor has nothing more for now, so a question that has had no answer yet is still open.
    fn caught_up(&mut self, out: &mut SseBuffer) -> ControlFlow<()>;

    /// The response ends although the turn goes on, as at a shutdown. The client must not take
    /// that for success.
    fn interrupt(&mut self, error: &ClientError, out: &mut SseBuffer);
}

/// Events that will go out in one write.
#[derive(Default)]
pub struct SseBuffer {
    text: Vec<u8>,
    /// For a large page among the events.
    pub(super) permit: Option<Permit>,
}

impl SseBuffer {
    /// Gives the next event the id that a client resumes from.
    pub fn id(&mut self, id: u64) {
        let _ = writeln!(self.text, "id: {id}");
    }

    /// One event. A line break within `data`, as a raw JSON value may have, starts another field.
    pub fn data(&mut self, data: &str) {
        let mut start = 0;
        let breaks = memchr::memchr2_iter(b'\n', b'\r', data.as_bytes());
        for end in breaks.chain([data.len()]) {
            for piece in [b"data: ", &data.as_bytes()[start..end], b"\n"] {
                self.text.extend_from_slice(piece);
            }
            start = end + 1;
        }
        self.text.push(b'\n');
    }

    pub fn json(&mut self, event: &impl Serialize) {
        // Our events hold nothing that JSON cannot express.
        self.data(&serde_json::to_string(event).unwrap_or_default());
    }

    /// A comment, which clients ignore and proxies count as traffic.
    pub fn keep_alive(&mut self) {
        self.text.extend_from_slice(b":\n\n");
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn into_bytes(self) -> Bytes {
        match self.permit {
            Some(permit) => permit.keep_with(self.text),
            None => self.text.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_break_cannot_end_an_event_or_add_a_field() {
        let mut out = SseBuffer::default();
        out.id(7);
        out.data("{\n\nid: 9\r}");
        assert_eq!(
            out.into_bytes(),
            "id: 7\ndata: {\ndata: \ndata: id: 9\ndata: }\n\n"
        );
    }
}
