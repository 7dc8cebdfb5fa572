//! `/ready` and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;

use super::headers;
use super::service::Service;
use crate::protocol::{ClientError, Code};
use crate::telemetry::METRICS;

const CHECK_TIME: Duration = Duration::from_secs(2);

pub(super) async fn ready(State(service): State<Arc<Service>>) -> (StatusCode, &'static str) {
    if service.draining.is_cancelled() {
        return (StatusCode::SERVICE_UNAVAILABLE, "shutting down");
    }
    if tokio::time::timeout(CHECK_TIME, service.admission.auth().is_ready()).await != Ok(true) {
        return (
            StatusCode::SERVICE_UNAVAILABLE,
            "--jwks-url has given no keys",
        );
    }
    match tokio::time::timeout(CHECK_TIME, service.files.store.check()).await {
        Ok(Ok(())) => (StatusCode::OK, "ready"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the database is failing"),
    }
}

pub(super) async fn metrics(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ClientError> {
    let allowed = match &service.metrics_token {
        Some(token) => headers::bears(&headers, token),
        None => service.admission.is_local(),
    };
    if !allowed {
        let advice = "Set TURNWIRE_METRICS_TOKEN, and send it as `Authorization: Bearer`.";
        return Err(ClientError::new(Code::Unauthenticated, advice));
    }
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, format)], METRICS.encode()))
}

#[cfg(test)]
pub(super) fn describe(api: &mut crate::protocol::OpenApi) {
    api.operation("GET /health", "health", "Whether the process is up")
        .tokens(&[])
        .returns_as::<String>(200, "text/plain", "It is up.");
    api.operation(
        "GET /ready",
        "ready",
        "Whether this server should get traffic",
    )
    .tokens(&[])
    .returns_as::<String>(200, "text/plain", "It should.")
    .returns_as::<String>(503, "text/plain", "The text says why.");
}
