//! `POST /v1/sessions/{sessionId}/files?name=NAME`: a file of any size, streamed to the blob store.

use std::sync::Arc;

use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http_body::Body as _;
use tokio::time::timeout;

use super::guard::Admitted;
use super::headers;
use super::service::Service;
use crate::domain::{Caller, Origin};
use crate::protocol::{ClientError, Code};
use crate::quotas::QuotaError;
use crate::workspace::{FileError, FileLink};

/// A body of unknown length is charged to the caller's quota in pieces of this size.
const CHARGE_STEP: u64 = 8 << 20;

pub(super) async fn upload(
    State(service): State<Arc<Service>>,
    Path(session): Path<String>,
    Admitted { identity, origin }: Admitted,
    request: Parts,
    body: Body,
) -> Result<Response, ClientError> {
    let caller = &identity.caller;
    let open = service
        .conversations
        .open_session(caller, &session, None)
        .await?;
    let name = headers::query_value(&request, "name").filter(|name| !name.trim().is_empty());
    let name = name.ok_or_else(|| ClientError::invalid("Name the file with `?name=`."))?;
    let declared = headers::text(&request.headers, header::CONTENT_TYPE);
    if declared.is_some_and(|declared| declared.starts_with("multipart/form-data")) {
        return Err(ClientError::invalid(
            "Send the file as the raw body, not as a form.",
        ));
    }
    // An upload holds memory and a connection as a socket does, so it counts as one.
    let _permit = service.quotas.open_socket(caller).await?;
    let workspace = open.conversation.workspace();
    let length = body.size_hint().exact().unwrap_or(0);
    workspace.check_room(&name, length).await?;
    service.quotas.spend_upload(caller, length).await?;

    let mut incoming = Incoming {
        service: &service,
        caller,
        body: body.into_data_stream(),
        received: 0,
        charged: length,
        over_quota: None,
    };
    let chunks = stream::try_unfold(&mut incoming, async |incoming| {
        let chunk = incoming.next_chunk().await?;
        Ok(chunk.map(|chunk| (chunk, incoming)))
    });
    let draft = workspace.draft(&name, declared, chunks.boxed()).await;
    if let Some(over_quota) = incoming.over_quota {
        return Err(over_quota.into());
    }
    if draft.is_err() && service.closing.is_cancelled() {
        let advice = "The server is shutting down. Send the file again.";
        return Err(ClientError::new(Code::ShuttingDown, advice));
    }
    let draft = draft?;
    incoming.charge().await?;
    let file = workspace.add_one(draft, Origin::Upload).await?;
    let link = FileLink::of_file(&file, |file| {
        service
            .files
            .links
            .sign(origin.as_deref(), workspace.conversation, file)
    });
    Ok((StatusCode::CREATED, axum::Json(link)).into_response())
}

/// The body as it arrives, charged to the caller's quota.
struct Incoming<'a> {
    service: &'a Service,
    caller: &'a Caller,
    body: BodyDataStream,
    received: u64,
    charged: u64,
    /// Kept here, since the workspace passes on only its own kind of error.
    over_quota: Option<QuotaError>,
}

impl Incoming<'_> {
    async fn next_chunk(&mut self) -> Result<Option<Bytes>, FileError> {
        let broke = |why: &str| FileError::Unusable(format!("the upload {why}"));
        let next = timeout(self.service.limits.handshake_time, self.body.next());
        let next = self.service.closing.run_until_cancelled(next).await;
        let chunk = match next.ok_or_else(|| broke("outlasted the server"))? {
            Ok(Some(Ok(chunk))) => chunk,
            Ok(None) => return Ok(None),
            Ok(Some(Err(_))) => return Err(broke("was cut off")),
            Err(_) => return Err(broke("stalled (--handshake-secs)")),
        };
        self.received += chunk.len() as u64;
        if self.received >= self.charged + CHARGE_STEP
            && let Err(over_quota) = self.charge().await
        {
            self.over_quota = Some(over_quota);
            return Err(broke("is over the quota"));
        }
        Ok(Some(chunk))
    }

    async fn charge(&mut self) -> Result<(), QuotaError> {
        let owed = self.received.saturating_sub(self.charged);
        self.charged += owed;
        self.service.quotas.spend_upload(self.caller, owed).await
    }
}
