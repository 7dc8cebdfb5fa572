//! Every route, and what guards it.

use std::sync::Arc;

use axum::routing::{delete, get, post, put};
use axum::{Router, middleware};

use super::page::{self, Page};
use super::service::Service;
use super::{
    admin, callback, chats, download, guard, linger, socket, status, turns, upload, visitors,
};

pub(super) fn router(service: &Arc<Service>, page: &Page) -> Router {
    let guarded = Router::new()
        .route("/ws", get(socket::upgrade))
        .route(
            "/v1/conversations/{id}/files",
            post(upload::to_conversation),
        )
        .route("/v1/sessions/{session}/files", post(upload::to_session))
        .route("/v1/turns", post(turns::create))
        .route("/v1/turns/{turn}", get(turns::get))
        .route("/v1/turns/{turn}/answer", post(turns::answer))
        .route("/v1/turns/{turn}/cancel", post(turns::cancel))
        .nest("/v1/agents/{agent}", chats::routes())
        .route("/v1/visitors", post(visitors::create))
        .route("/v1/markdown", post(page::render))
        .route("/v1/admin/conversations", get(admin::conversations::list))
        .route(
            "/v1/admin/conversations/{id}",
            get(admin::conversations::transcript),
        )
        .route(
            "/v1/admin/turns/{turn}/prompt",
            get(admin::conversations::prompt),
        )
        .route("/v1/admin/usage", get(admin::accounts::usage))
        .route("/v1/admin/users/{sub}", delete(admin::accounts::erase))
        .route("/v1/admin/knowledge-orgs", get(admin::knowledge::orgs))
        .route("/v1/admin/approvals", get(admin::approvals::list))
        .route(
            "/v1/admin/turns/{turn}/answer",
            post(admin::approvals::decide),
        )
        .route("/v1/admin/knowledge", get(admin::knowledge::list))
        .route(
            "/v1/admin/knowledge/{*name}",
            put(admin::knowledge::put).delete(admin::knowledge::remove),
        )
        .route("/metrics", get(status::metrics))
        .route_layer(middleware::from_fn_with_state(
            service.clone(),
            guard::guard,
        ))
        .route_layer(middleware::map_request_with_state(
            service.clone(),
            linger::wrap,
        ));
    // A signed link is its own proof.
    let signed = Router::new()
        .route(
            "/v1/files/{conversation}/{blob}/{name}",
            get(download::download),
        )
        .route(
            "/v1/callbacks/{conversation}/{reply}/{index}",
            post(callback::callback),
        );
    let paced = middleware::map_request_with_state(service.clone(), guard::pace_by_address);
    guarded
        .merge(signed)
        .route_layer(middleware::from_fn_with_state(
            service.clone(),
            guard::pace_refusals,
        ))
        .route("/health", get(async || "ok"))
        .route("/ready", get(status::ready))
        .merge(page.routes().route_layer(paced))
        .layer(guard::cors(service.clone()))
        .with_state(service.clone())
}
