//! The routes under `/v1/agents/{agent}`, for chat UIs that speak the AI SDK's dialect or AG-UI.

mod ag_ui;
mod ai_sdk;
mod common;
#[cfg(test)]
mod description;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
#[cfg(test)]
pub(super) use description::describe;

use super::service::Service;
use crate::protocol::chat;

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/chat", post(ai_sdk::submit))
        .route("/chat/{id}", get(common::history::<chat::ai_sdk::Message>))
        .route("/chat/{id}/stream", get(ai_sdk::resume))
        .route("/chat/{id}/stop", post(common::stop))
        .route("/ag-ui", post(ag_ui::run))
        .route("/ag-ui/{id}", get(common::history::<chat::ag_ui::Message>))
        .route("/ag-ui/{id}/stream", get(ag_ui::resume))
        .route("/ag-ui/{id}/stop", post(common::stop))
}
