//! `POST /v1/markdown`: one text as HTML, or, in JSON, several that may still be growing.

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{Html, IntoResponse, Response};
use serde::{Deserialize, Serialize};

use super::markdown::{Rendered, to_blocks, to_html};
use crate::domain::byte_size;
use crate::protocol::{ClientError, Code};
use crate::server::guard::Admitted;
use crate::server::headers;
use crate::server::service::Service;

const MAX_BODY: usize = 1 << 20;
const MAX_TEXTS: usize = 100;
/// Up to here, rendering takes less time than a change of thread is worth.
const MAX_INLINE: usize = 1 << 10;

#[derive(Deserialize)]
struct Batch {
    texts: Vec<String>,
}

#[derive(Serialize)]
struct RenderedBatch {
    rendered: Vec<Rendered>,
}

pub(in crate::server) async fn render(
    State(service): State<Arc<Service>>,
    Admitted { identity, .. }: Admitted,
    headers: HeaderMap,
    body: Body,
) -> Result<impl IntoResponse, ClientError> {
    let too_large = || {
        let limit = byte_size(MAX_BODY as u64);
        ClientError::new(
            Code::TooLarge,
            format!("The limit for Markdown is {limit} a request."),
        )
    };
    let body = tokio::time::timeout(service.limits.handshake_time, to_bytes(body, MAX_BODY))
        .await
        .map_err(|_| ClientError::invalid("The text arrived too slowly (--handshake-secs)."))?
        .map_err(|_| too_large())?;
    let is_batch = headers::text(&headers, header::CONTENT_TYPE)
        .is_some_and(|declared| declared.starts_with("application/json"));
    let is_small = body.len() <= MAX_INLINE;
    let work = move || match is_batch {
        true => render_batch(&body),
        false => Ok(Html(to_html(&String::from_utf8_lossy(&body))).into_response()),
    };
    let response = if is_small {
        work()?
    } else {
        // It holds memory as a socket does, so it counts as one until the work is done.
        let permit = service.quotas.open_socket(&identity.caller).await?;
        let (response, _permit) = tokio::task::spawn_blocking(move || (work(), permit))
            .await
            .map_err(|_| ClientError::invalid("This text could not be rendered."))?;
        response?
    };
    let protection = [
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; sandbox",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((protection, response))
}

fn render_batch(body: &[u8]) -> Result<Response, ClientError> {
    let Batch { texts } = serde_json::from_slice(body)
        .map_err(|_| ClientError::invalid("A JSON body must be {\"texts\": [TEXT, ...]}."))?;
    if texts.len() > MAX_TEXTS {
        let message = format!("The limit for Markdown is {MAX_TEXTS} texts a request.");
        return Err(ClientError::new(Code::TooLarge, message));
    }
    let rendered = texts.iter().map(|text| to_blocks(text)).collect();
    Ok(Json(RenderedBatch { rendered }).into_response())
}
