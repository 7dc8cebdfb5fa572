//! The approvals that wait, and the backend's decisions.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::request::Parts;

use super::query::Query;
use crate::protocol::ClientError;
use crate::protocol::admin::{ApprovalList, BackendDecision};
use crate::server::body::{JsonBody, SMALL};
use crate::server::callers::Admin;
use crate::server::service::Service;

const MAX_NAME_CHARS: usize = 256;

pub(in crate::server) async fn list(
    State(service): State<Arc<Service>>,
    _: Admin,
    request: Parts,
) -> Result<Json<ApprovalList>, ClientError> {
    let query = Query::read(&request, &["cursor"])?;
    let (approvals, next_cursor) = service
        .conversations
        .approvals()
        .list(query.text("cursor"))
        .await?;
    Ok(Json(ApprovalList {
        approvals: approvals.into_iter().map(Into::into).collect(),
        next_cursor,
    }))
}

pub(in crate::server) async fn decide(
    State(service): State<Arc<Service>>,
    _: Admin,
    Path(turn_id): Path<String>,
    JsonBody {
        value: decision, ..
    }: JsonBody<BackendDecision, SMALL>,
) -> Result<Json<BackendDecision>, ClientError> {
    let by = decision.by.clone().unwrap_or_else(|| "backend".to_owned());
    if by.chars().count() > MAX_NAME_CHARS {
        return Err(ClientError::invalid(format!(
            "`by` is over the limit of {MAX_NAME_CHARS} characters."
        )));
    }
    let conversations = &service.conversations;
    let conversation = conversations
        .open_turn_as_admin(&turn_id)
        .await?
        .conversation
        .id();
    conversations
        .approvals()
        .decide(
            conversation,
            &turn_id,
            &decision.call_id,
            decision.approved,
            by,
        )
        .await?;
    Ok(Json(decision))
}

#[cfg(test)]
pub(in crate::server) fn describe(api: &mut crate::protocol::OpenApi) {
    api.operation(
        "GET /v1/admin/approvals",
        "listApprovals",
        "List the approvals that wait",
    )
    .tokens(&["admin"])
    .parameter::<String>("query", "cursor", "The `nextCursor` of the page before.")
    .returns::<ApprovalList>(200, "Those that expire soonest come first.");
    api.operation(
        "POST /v1/admin/turns/{turnId}/answer",
        "decideApproval",
        "Decide an approval",
    )
    .tokens(&["admin"])
    .body::<BackendDecision>()
    .returns::<BackendDecision>(200, "The decision is stored, and the turn goes on.");
}
