//! `POST` on a deferred tool's `callbackUrl`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

use super::headers;
use super::service::Service;
use crate::conversations::{ConversationError, ToolCallback};
use crate::domain::{CallRef, ConversationId};
use crate::protocol::ClientError;
use crate::workspace::FileError;

pub(super) async fn callback(
    State(service): State<Arc<Service>>,
    Path((conversation, reply, index)): Path<(String, String, String)>,
    request: Parts,
    body: Body,
) -> Result<StatusCode, ClientError> {
    let (Ok(conversation), Ok(reply), Ok(index)) =
        (conversation.parse(), reply.parse(), index.parse())
    else {
        return Err(ConversationError::NoConversation.into());
    };
    let stall = service.limits.handshake_time;
    let chunks = stream::try_unfold(body.into_data_stream(), move |mut body| async move {
        match timeout(stall, body.next()).await {
            Ok(Some(Ok(chunk))) => Ok(Some((chunk, body))),
            Ok(None) => Ok(None),
            _ => Err(FileError::Unusable(
                "the reply stalled or was cut off".to_owned(),
            )),
        }
    });
    let callback = ToolCallback {
        conversation: ConversationId(conversation),
        call: CallRef { reply, index },
        signature: &headers::query_value(&request, "signature").unwrap_or_default(),
        media_type: headers::text(&request.headers, header::CONTENT_TYPE),
        failed: headers::query_value(&request, "failed").is_some_and(|failed| failed == "true"),
        body: chunks.boxed(),
    };
    service.conversations.deliver_callback(callback).await?;
    Ok(StatusCode::NO_CONTENT)
}
