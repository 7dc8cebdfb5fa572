//! `POST /v1/markdown`: one text as HTML, or, in JSON, several that may still be growing.

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};

use super::markdown::{Rendered, to_blocks, to_html};
use super::math::may_have_formulas;
use crate::domain::byte_size;
use crate::fairness::{self, BlockingError};
use crate::protocol::{ClientError, Code};
use crate::server::guard::Admitted;
use crate::server::headers;
use crate::server::service::Service;

const MAX_BODY: usize = 1 << 20;
const MAX_TEXTS: usize = 100;
/// Up to here, rendering takes less time than a change of thread is worth.
const MAX_INLINE: u64 = 1 << 10;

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
    _: Admitted,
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
    let declared = body.size_hint().exact();
    let share = match declared.unwrap_or(MAX_BODY as u64) {
        length if length > MAX_BODY as u64 => return Err(too_large()),
        length if length <= MAX_INLINE => None,
        length => Some(service.markdown_budget.acquire_many(length).await?),
    };
    let body = tokio::time::timeout(service.limits.handshake_time, to_bytes(body, MAX_BODY))
        .await
        .map_err(|_| ClientError::invalid("The text arrived too slowly (--handshake-secs)."))?
        .map_err(|_| too_large())?;
    let is_batch = headers::text(&headers, header::CONTENT_TYPE)
        .is_some_and(|declared| declared.starts_with("application/json"));
    // Formulas are converted on a thread of their own, for which the runtime must not wait. JSON can
    // hide their marks in escapes.
    let is_plain = |text: &str| !may_have_formulas(text) && !text.contains("\\u");
    let is_small = share.is_none() && is_plain(&String::from_utf8_lossy(&body));
    let work = move || {
        let bytes = match is_batch {
            true => render_batch(&body)?,
            false => to_html(&String::from_utf8_lossy(&body)).into_bytes(),
        };
        Ok::<Bytes, ClientError>(match share {
            Some(share) => share.keep_with(bytes),
            None => bytes.into(),
        })
    };
    let output = match is_small {
        true => work()?,
        false => fairness::blocking(work)
            .await
            .map_err(|error| match error {
                BlockingError::Busy(busy) => busy.into(),
                BlockingError::Panicked | BlockingError::Stopped => {
                    ClientError::invalid("This text could not be rendered.")
                }
            })??,
    };
    let content_type = match is_batch {
        true => "application/json",
        false => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; sandbox",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, output))
}

fn render_batch(body: &[u8]) -> Result<Vec<u8>, ClientError> {
    let Batch { texts } = serde_json::from_slice(body)
        .map_err(|_| ClientError::invalid("A JSON body must be {\"texts\": [TEXT, ...]}."))?;
    if texts.len() > MAX_TEXTS {
        let message = format!("The limit for Markdown is {MAX_TEXTS} texts a request.");
        return Err(ClientError::new(Code::TooLarge, message));
    }
    let rendered = texts.iter().map(|text| to_blocks(text)).collect();
    Ok(serde_json::to_vec(&RenderedBatch { rendered }).unwrap_or_default())
}
