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
mod read_ahead;
mod reader;
mod responses;
mod surrogates;
mod template;
mod think_tags;
mod usage;

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::Response;

pub use builder::ReplyBuilder;
pub use deadline::Deadline;
pub use decoder::Decoder;
use read_ahead::ReadAhead;
pub use usage::TokenCounts;

use super::error::AttemptError;
use super::limits::MAX_ERROR_BYTES;
use super::provider_error::ProviderError;
use crate::config::Provider;
use crate::fairness::pace;

/// After this much at once, the stream waits if its caller has had their share of the processor.
const LARGE_BATCH_BYTES: usize = 16 << 10;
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

    let mut body = ReadAhead::new(response);
    let mut decoder = Decoder::new(provider);
    let read = pump(&mut body, &mut decoder, &mut deadline, builder).await;
    let result = read.and_then(|()| decoder.finish(builder));
    builder.flush();
    if result.is_ok() && decoder.is_closed() && !body.has_arrived_whole() {
        // Dropping a body before its end would close a connection that the next step can use.
        tokio::spawn(tokio::time::timeout(GRACE, body.count()));
    }
    result
}

/// Feeds the decoder until the stream's last event, or until no more bytes will come.
async fn pump(
    body: &mut ReadAhead,
    decoder: &mut Decoder,
    deadline: &mut Deadline,
    builder: &mut ReplyBuilder<'_>,
) -> Result<(), AttemptError> {
    while !decoder.is_closed() {
        let bytes = match deadline.limit(body.next()).await {
            Ok(Some(bytes)) => bytes,
            Err(missed) if builder.stop.is_none() => return Err(missed),
            Ok(None) | Err(_) => break,
        };
        let progress = builder.progress();
        decoder.feed(&bytes, builder)?;
        builder.flush();
        // Comments, pings and empty deltas are no progress: a gateway sends them for a model that hangs.
        if builder.progress() != progress {
            deadline.note_progress();
        }
        if builder.stop.is_some() && !decoder.is_closed() {
            deadline.shorten(GRACE);
        }
        if bytes.len() > LARGE_BATCH_BYTES {
            pace().await;
        }
    }
    Ok(())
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
