//! A reply whose bytes are being decoded, by its own task or by its connection's.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::Instant;

use super::builder::ReplyBuilder;
use super::deadline::{Deadline, GRACE};
use super::decoder::Decoder;
use crate::config::Provider;
use crate::model::error::AttemptError;

pub struct Decoding {
    pub decoder: Decoder,
    pub builder: ReplyBuilder,
    /// Nothing is decoded after this.
    pub failure: Option<AttemptError>,
    fed_at: Instant,
    progressed_at: Option<Instant>,
}

impl Decoding {
    pub fn new(provider: Provider, builder: ReplyBuilder) -> Self {
        Self {
            decoder: Decoder::new(provider),
            builder,
            failure: None,
            fed_at: Instant::now(),
            progressed_at: None,
        }
    }

    /// Decodes these bytes, and sends their tokens on.
    pub fn feed(&mut self, bytes: &[u8], now: Instant) {
        if self.failure.is_some() {
            return;
        }
        let progress = self.builder.progress();
        self.failure = self.decoder.feed(bytes, &mut self.builder).err();
        self.builder.flush();
        self.fed_at = now;
        // Comments, pings and empty deltas are no progress: a gateway sends them for a model that hangs.
        if self.builder.progress() != progress {
            self.progressed_at = Some(now);
        }
    }

    pub fn unfed_for(&self, now: Instant) -> Duration {
        now - self.fed_at
    }

    /// Whether the answer has neither failed nor been called complete.
    pub fn is_midway(&self) -> bool {
        self.failure.is_none() && self.builder.stop.is_none() && !self.decoder.is_closed()
    }

    /// Ready once no more bytes are wanted: the stream has closed or failed. The error is a missed deadline.
    pub fn poll_end(
        &mut self,
        cx: &mut Context<'_>,
        deadline: &mut Deadline,
        has_all_bytes: bool,
    ) -> Poll<Result<(), AttemptError>> {
        if self.failure.is_some() || self.decoder.is_closed() || has_all_bytes {
            return Poll::Ready(Ok(()));
        }
        if let Some(at) = self.progressed_at {
            deadline.note_progress(at);
        }
        let is_complete = self.builder.stop.is_some();
        if is_complete {
            deadline.shorten(GRACE);
        }
        let missed = ready!(deadline.poll_missed(cx));
        Poll::Ready(if is_complete { Ok(()) } else { Err(missed) })
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use super::*;
    use crate::model::TokenSink;

    /// Feeds `event` as the connection's task would, and names the limit that then ends the wait.
    async fn limit_after(event: &str) -> AttemptError {
        let short = Duration::from_millis(1);
        let mut deadline = Deadline::new(short, short);
        let builder = ReplyBuilder::new(TokenSink::collecting().0);
        let mut decoding = Decoding::new(Provider::Openai, builder);
        let fed_at = Instant::now() + 20 * short;
        decoding.feed(event.as_bytes(), fed_at);
        let ended = poll_fn(|cx| decoding.poll_end(cx, &mut deadline, false)).await;
        let limit = ended.unwrap_err();
        assert!(!matches!(limit, AttemptError::Silent(_)) || Instant::now() > fed_at);
        limit
    }

    #[tokio::test]
    async fn silence_counts_from_the_last_token_and_a_ping_is_none() {
        let token = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";
        assert!(matches!(limit_after(token).await, AttemptError::Silent(_)));
        let after_ping = limit_after(": ping\n\n").await;
        assert!(matches!(after_ping, AttemptError::NoFirstToken(_)));
    }
}
