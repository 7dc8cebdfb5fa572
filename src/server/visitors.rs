//! `POST /v1/visitors`: a token for a caller who has not signed in.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Serialize;

use super::guard::Admitted;
use super::service::Service;
use crate::auth::VisitorToken;
use crate::protocol::ClientError;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Visitor {
    token: String,
    /// Epoch milliseconds.
    expires_at: i64,
}

/// A visitor who shows a token gets a fresh one with the same id. Nothing is stored.
pub(super) async fn create(
    State(service): State<Arc<Service>>,
    Admitted { identity, .. }: Admitted,
) -> Result<impl IntoResponse, ClientError> {
    let minted = service.admission.auth().visitor_token(&identity.caller);
    let VisitorToken { token, expires_at } = minted.ok_or_else(|| {
        ClientError::invalid(
            "Only a visitor gets this token: start the server with --allow-anonymous, and send no user's token.",
        )
    })?;
    let headers = [(header::CACHE_CONTROL, "no-store")];
    Ok((headers, Json(Visitor { token, expires_at })))
}

#[cfg(test)]
pub(super) fn describe(api: &mut crate::protocol::OpenApi) {
    api.operation(
        "POST /v1/visitors",
        "createVisitor",
        "Get a visitor's token, or renew one",
    )
    .returns::<Visitor>(200, "The token.");
}
