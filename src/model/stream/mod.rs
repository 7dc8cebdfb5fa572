//! Reads a provider's answer: bytes into lines, lines into events, events into a [`ReplyBuilder`].

mod anthropic;
mod builder;
mod chat;
mod chat_calls;
mod deadline;
mod decoder;
mod fields;
mod finish_reason;
mod lines;
mod reader;
mod responses;
mod surrogates;
mod template;
mod think_tags;
mod usage;

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Poll, ready};
use std::time::Duration;

use http_body::Body as _;
use http_body_util::BodyExt;
use reqwest::{Body, Response};

pub use builder::ReplyBuilder;
pub use deadline::Deadline;
pub use decoder::Decoder;
pub use usage::TokenCounts;

use super::error::AttemptError;
use super::limits::MAX_ERROR_BYTES;
use super::provider_error::ProviderError;
use crate::config::Provider;

/// How many HTTP chunks in a row may join one batch of tokens.
const MAX_JOINED_CHUNKS: usize = 256;
/// How long a server that has finished its answer gets for the usage, and to end the body.
const GRACE: Duration = Duration::from_secs(3);

pub async fn read(
    response: Response,
    provider: Provider,
    mut deadline: Deadline,
    builder: &mut ReplyBuilder<'_>,
) -> Result<(), AttemptError> {
    if !response.status().is_success() {
        return Err(read_error(response, deadline).await.into());
    }
    let cost = response.headers().get("x-litellm-response-cost");
    let cost = cost.and_then(|cost| cost.to_str().ok()?.parse().ok());
    builder.counts.cost_usd = cost.filter(|cost| *cost > 0.0);

    let mut body = Body::from(response);
    let mut decoder = Decoder::new(provider);
    let read = pump(&mut body, &mut decoder, &mut deadline, builder).await;
    let result = read.and_then(|()| decoder.finish(builder));
    builder.flush();
    if result.is_ok() && decoder.is_closed() && !body.is_end_stream() {
        // Dropping a body before its end would close a connection that the next step can use.
        let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(tokio::time::timeout(GRACE, drain));
    }
    result
}

/// Feeds the decoder until the stream's last event, or until no more bytes will come.
async fn pump(
    body: &mut Body,
    decoder: &mut Decoder,
    deadline: &mut Deadline,
    builder: &mut ReplyBuilder<'_>,
) -> Result<(), AttemptError> {
    let mut joined = 0;
    poll_fn(|cx| {
        let (mut got_bytes, progress) = (false, builder.progress());
        while let Poll::Ready(frame) = Pin::new(&mut *body).poll_frame(cx) {
            let Some(Ok(frame)) = frame else {
                return Poll::Ready(Ok(()));
            };
            decoder.feed(frame.data_ref().map_or(&[], |bytes| bytes), builder)?;
            if decoder.is_closed() {
                return Poll::Ready(Ok(()));
            }
            (got_bytes, joined) = (true, joined + 1);
            if !builder.has_streamed() || joined >= MAX_JOINED_CHUNKS {
                builder.flush();
                joined = 0;
            }
        }
        // Comments, pings and empty deltas are no progress: a gateway sends them for a model that hangs.
        if builder.progress() != progress {
            deadline.note_progress();
        }
        if got_bytes && builder.has_waiting_tokens() {
            // The connection's task hands over one HTTP chunk at a time, even of one network
            // read. Letting it run once shows whether another is here already.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        builder.flush();
        joined = 0;
        if builder.stop.is_some() {
            deadline.shorten(GRACE);
        }
        let missed = ready!(deadline.poll_missed(cx));
        Poll::Ready(builder.stop.map(drop).ok_or(missed))
    })
    .await
}

async fn read_error(mut response: Response, mut deadline: Deadline) -> ProviderError {
    deadline.note_progress();
    deadline.shorten(GRACE);
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Ok(Some(bytes))) = deadline.limit(response.chunk()).await
    {
        body.extend_from_slice(&bytes);
    }
    ProviderError::from_response(response.status(), response.headers(), &body)
}
