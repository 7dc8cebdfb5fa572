//! Answers the WebSocket handshake, and hands the bare TCP stream to a socket's task.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Version, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use bytes::Bytes;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::event_loop;
use super::meter::Meter;
use super::state::Socket;
use crate::domain::BASE64;
use crate::fairness::CallerKey;
use crate::protocol::{ClientError, Dialect, SUBPROTOCOL, TOKEN_SUBPROTOCOL};
use crate::server::guard::Admitted;
use crate::server::headers;
use crate::server::service::Service;
use crate::telemetry::METRICS;
use crate::turn::TurnError;

const VERSION: &str = "13";
const HANDSHAKE_GUID: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

pub(in crate::server) async fn upgrade(
    State(service): State<Arc<Service>>,
    admitted: Admitted,
    mut request: Request,
) -> Result<Response, ClientError> {
    let key = socket_key(&request).map_err(ClientError::invalid)?;
    if headers::text(request.headers(), header::SEC_WEBSOCKET_VERSION) != Some(VERSION) {
        let error = ClientError::invalid("This server speaks version 13 of WebSocket.");
        let version = [(header::SEC_WEBSOCKET_VERSION, VERSION)];
        return Ok((StatusCode::UPGRADE_REQUIRED, version, error).into_response());
    }
    if service.draining.is_cancelled() {
        return Err(TurnError::ShuttingDown.into());
    }
    let subprotocol = pick_subprotocol(request.headers());
    let dialect = match subprotocol {
        Some(SUBPROTOCOL) => Dialect::V1,
        _ => Dialect::Plain,
    };
    let response = switching_protocols(key, subprotocol);

    let permit = service
        .quotas
        .open_socket(&admitted.identity.caller)
        .await?;
    let upgrading = hyper::upgrade::on(&mut request);
    let (tasks, caller) = (service.tasks.clone(), CallerKey::current());
    tasks.spawn(caller.scope(async move {
        let Some((stream, early)) = bare_stream(upgrading).await else {
            return;
        };
        let meter = Meter::new(
            stream,
            early,
            service.limits.max_frame,
            service.frame_budget.clone(),
        );
        let socket = Socket::new(service, meter, admitted, dialect);
        METRICS.sockets.inc();
        event_loop::run(socket).await;
        METRICS.sockets.dec();
        drop(permit);
    }));
    Ok(response)
}

/// The checks of RFC 6455, section 4.2.1, but for the version.
fn socket_key(request: &Request) -> Result<&str, &'static str> {
    let lists = |name, wanted: &str| {
        let values = request.headers().get_all(name).iter();
        let mut tokens = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
        tokens.any(|token| token.trim().eq_ignore_ascii_case(wanted))
    };
    if !lists(header::UPGRADE, "websocket") || !lists(header::CONNECTION, "upgrade") {
        return Err("This route is a WebSocket.");
    }
    if request.method() != Method::GET || request.version() != Version::HTTP_11 {
        return Err("A WebSocket handshake must be a GET over HTTP/1.1.");
    }
    let key = headers::text(request.headers(), header::SEC_WEBSOCKET_KEY);
    let key = key.filter(|key| BASE64.decode(key).is_ok_and(|nonce| nonce.len() == 16));
    key.ok_or("`Sec-WebSocket-Key` must be 16 bytes in base64.")
}

/// A browser gives up unless one of its offers is picked, even if that only carries its token.
fn pick_subprotocol(headers: &HeaderMap) -> Option<&str> {
    let ours = headers::subprotocols(headers).find(|offer| *offer == SUBPROTOCOL);
    ours.or_else(|| {
        headers::subprotocols(headers).find(|offer| offer.starts_with(TOKEN_SUBPROTOCOL))
    })
}

fn switching_protocols(key: &str, subprotocol: Option<&str>) -> Response {
    let challenge = format!("{key}{HANDSHAKE_GUID}");
    let accept = BASE64.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, challenge.as_bytes()));
    let headers = [
        (header::CONNECTION, "upgrade"),
        (header::UPGRADE, "websocket"),
        (header::SEC_WEBSOCKET_ACCEPT, &accept),
    ];
    let mut response = (StatusCode::SWITCHING_PROTOCOLS, headers).into_response();
    if let Some(Ok(picked)) = subprotocol.map(HeaderValue::from_str) {
        let headers = response.headers_mut();
        headers.insert(header::SEC_WEBSOCKET_PROTOCOL, picked);
    }
    response
}

/// The stream, and the bytes that came along with the handshake.
async fn bare_stream(upgrading: OnUpgrade) -> Option<(TcpStream, Bytes)> {
    let parts = upgrading
        .await
        .ok()?
        .downcast::<TokioIo<TcpStream>>()
        .ok()?;
    // A copy, so that hyper's buffer is freed.
    let early = Bytes::copy_from_slice(&parts.read_buf);
    Some((parts.io.into_inner(), early))
}
