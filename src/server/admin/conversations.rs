//! Everybody's conversations, their transcripts, and what the model was sent.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use super::query::Query;
use crate::protocol::ClientError;
use crate::protocol::admin::{ConversationList, StepPrompt, Transcript};
use crate::server::callers::Admin;
use crate::server::service::Service;
use crate::store::{CatalogFilter, StoreError};

const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 200;

pub(in crate::server) async fn list(
    State(service): State<Arc<Service>>,
    _: Admin,
    request: Parts,
) -> Result<Json<ConversationList>, ClientError> {
    let known = [
        "org", "user", "agent", "rating", "outcome", "limit", "cursor",
    ];
    let query = Query::read(&request, &known)?;
    let filter = CatalogFilter {
        org: query.text("org").unwrap_or_default(),
        sub: query.text("user").unwrap_or_default(),
        agent: query.text("agent").unwrap_or_default(),
        rating: query.choice("rating")?,
        status: query.choice("outcome")?,
    };
    let limit = query.parse("limit", &format!("from 1 to {MAX_PAGE}"), |text| {
        text.parse()
            .ok()
            .filter(|limit| (1..=MAX_PAGE).contains(limit))
    })?;
    let (entries, next_cursor) = (service.conversations.transcripts())
        .list(&filter, query.text("cursor"), limit.unwrap_or(DEFAULT_PAGE))
        .await?;
    Ok(Json(ConversationList {
        conversations: entries.iter().map(Into::into).collect(),
        next_cursor,
    }))
}

pub(in crate::server) async fn transcript(
    State(service): State<Arc<Service>>,
    Admin(admin): Admin,
    Path(id): Path<String>,
    request: Parts,
) -> Result<Response, ClientError> {
    let query = Query::read(&request, &["cursor"])?;
    let transcripts = service.conversations.transcripts();
    let page = transcripts.page(&id, query.text("cursor")).await?;
    encode(move || Json(Transcript::new(&page, admin.origin.as_deref())).into_response()).await
}

pub(in crate::server) async fn prompt(
    State(service): State<Arc<Service>>,
    _: Admin,
    Path(turn_id): Path<String>,
    request: Parts,
) -> Result<Response, ClientError> {
    let query = Query::read(&request, &["step"])?;
    let step = query.parse("step", "a number from 0", |text| text.parse().ok())?;
    let transcripts = service.conversations.transcripts();
    let sent = transcripts.prompt(&turn_id, step).await?;
    encode(move || Json(StepPrompt::new(&sent)).into_response()).await
}

/// These replies may hold megabytes of text.
async fn encode(
    reply: impl FnOnce() -> Response + Send + 'static,
) -> Result<Response, ClientError> {
    let encoded = tokio::task::spawn_blocking(reply).await;
    Ok(encoded.map_err(StoreError::failed)?)
}

#[cfg(test)]
pub(in crate::server) fn describe(api: &mut crate::protocol::OpenApi) {
    use crate::domain::{Rating, TurnStatus};

    const CURSOR: &str = "The `nextCursor` of the page before.";
    api.operation(
        "GET /v1/admin/conversations",
        "listConversations",
        "List everybody's conversations",
    )
    .tokens(&["admin"])
    .parameter::<String>("query", "org", "The owner's org.")
    .parameter::<String>("query", "user", "The owner's `sub`.")
    .parameter::<String>("query", "agent", "The agent's id.")
    .parameter::<Rating>("query", "rating", "Some turn has this rating.")
    .parameter::<TurnStatus>(
        "query",
        "outcome",
        "Some turn has this status or, for `completed`, every turn.",
    )
    .parameter::<u8>("query", "limit", "From 1 to 200. Default: 50.")
    .parameter::<String>("query", "cursor", CURSOR)
    .returns::<ConversationList>(200, "Those that started last come first.");
    api.operation(
        "GET /v1/admin/conversations/{id}",
        "getTranscript",
        "Read a conversation, by its id or from the turn of that id",
    )
    .tokens(&["admin"])
    .parameter::<String>("query", "cursor", CURSOR)
    .returns::<Transcript>(200, "Up to 20 turns, oldest first.");
    api.operation(
        "GET /v1/admin/turns/{turnId}/prompt",
        "getPrompt",
        "See what the model was sent",
    )
    .tokens(&["admin"])
    .parameter::<u32>("query", "step", "From 0. Default: the last.")
    .returns::<StepPrompt>(200, "The prompt, without the bytes of files.");
}
