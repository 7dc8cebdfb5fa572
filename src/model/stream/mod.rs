//! Reads a provider's answer: bytes into lines, lines into events, events into a [`ReplyBuilder`].

mod anthropic;
mod builder;
mod chat;
mod chat_calls;
mod deadline;
mod decoder;
mod decoding;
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

use std::future::poll_fn;

use reqwest::Response;
use tokio::time::Instant;

pub use builder::ReplyBuilder;
pub use deadline::Deadline;
use deadline::GRACE;
#[cfg(test)]
pub use decoder::Decoder;
use decoding::Decoding;
use read_ahead::ReadAhead;
pub use usage::TokenCounts;

use super::error::AttemptError;
use super::limits::MAX_ERROR_BYTES;
use super::provider_error::ProviderError;
use crate::config::Provider;
use crate::fairness::pace;

/// After this much at once, the stream waits if its caller has had their share of the processor.
const LARGE_BATCH_BYTES: usize = 16 << 10;

pub async fn read(
    response: Response,
    provider: Provider,
    mut deadline: Deadline,
    builder: &mut ReplyBuilder,
) -> Result<(), AttemptError> {
    if !response.status().is_success() {
        return Err(read_error(response, deadline).await.into());
    }
    let cost = response.headers().get("x-litellm-response-cost");
    let cost = cost.and_then(|cost| cost.to_str().ok()?.parse().ok());
    builder.counts.cost_usd = cost.filter(|cost| *cost > 0.0);

    let body = ReadAhead::new(response, Decoding::new(provider, builder.take()));
    let read = pump(&body, &mut deadline).await;
    let (mut decoding, rest) = body.into_parts().ok_or(AttemptError::Unfinished)?;
    *builder = decoding.builder;
    let read = decoding.failure.map_or(read, Err);
    let result = read.and_then(|()| decoding.decoder.finish(builder));
    builder.flush();
    if let Some(mut rest) = rest.filter(|_| result.is_ok() && decoding.decoder.is_closed()) {
        // Dropping a body before its end would close a connection that the next step can use.
        let drain = async move { while let Ok(Some(_)) = rest.chunk().await {} };
        tokio::spawn(tokio::time::timeout(GRACE, drain));
    }
    result
}

/// Decodes until the stream's last event, or until no more bytes will come.
async fn pump(body: &ReadAhead, deadline: &mut Deadline) -> Result<(), AttemptError> {
    while let Some(bytes) = poll_fn(|cx| body.poll_batch(cx, deadline)).await? {
        if bytes > LARGE_BATCH_BYTES {
            pace().await;
        }
    }
    Ok(())
}

async fn read_error(mut response: Response, mut deadline: Deadline) -> ProviderError {
    deadline.note_progress(Instant::now());
    deadline.shorten(GRACE);
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Ok(Some(bytes))) = deadline.limit(response.chunk()).await
    {
        body.extend_from_slice(&bytes);
    }
    ProviderError::from_response(response.status(), response.headers(), &body)
}
