//! Applies [`Admission`](super::admission::Admission) to requests, as axum's layers and extractor.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{Extensions, HeaderMap, HeaderName, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::headers::{bearer, called_origin, query_value, subprotocols};
use super::service::Service;
use crate::auth::Identity;
use crate::fairness::{CallerKey, charge, client_network, pace};
use crate::protocol::{ClientError, TOKEN_SUBPROTOCOL};

/// About what it takes to read a request and check a signature, which is done before anybody pays.
const REFUSAL_COST: Duration = Duration::from_micros(100);

/// The other end of a connection.
#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub address: SocketAddr,
}

/// A caller who has been let in.
pub(super) struct Admitted {
    pub identity: Identity,
    /// The origin through which the caller reached us, for the links that it is given.
    pub origin: Option<String>,
}

pub(super) async fn guard(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Response {
    match service
        .admission
        .check(request.version(), request.headers())
    {
        Ok(()) => next.run(request).await,
        // To a page, a refusal that it may not read looks like a server that is down. `client.js`
        // asks this route which it is.
        Err(refusal) if request.uri().path() == "/v1/markdown" => {
            ([(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], refusal).into_response()
        }
        Err(refusal) => refusal.into_response(),
    }
}

/// A request that is refused before its caller is known counts under its client's address.
pub(super) async fn pace_refusals(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Response {
    let address = address_of(request.extensions(), request.headers(), &service);
    let response = next.run(request).await;
    if response.status().is_client_error() && matches!(CallerKey::current(), CallerKey::Peer(_)) {
        CallerKey::Network(client_network(address)).make_current();
        charge(REFUSAL_COST);
        pace().await;
    }
    response
}

pub(super) fn cors(service: Arc<Service>) -> CorsLayer {
    let allowed = AllowOrigin::predicate(move |origin, request| {
        let origin = origin.to_str().unwrap_or_default();
        service.admission.allows_origin(origin, &request.headers)
    });
    CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods([
            Method::GET,
            Method::HEAD,
            Method::POST,
            Method::PUT,
            Method::DELETE,
        ])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([
            header::CONTENT_DISPOSITION,
            header::CONTENT_RANGE,
            header::ACCEPT_RANGES,
            header::RETRY_AFTER,
            header::LOCATION,
            HeaderName::from_static("x-vercel-ai-ui-message-stream"),
        ])
        .max_age(Duration::from_secs(3600))
}

pub(super) fn client_address(request: &Parts, service: &Service) -> IpAddr {
    address_of(&request.extensions, &request.headers, service)
}

fn address_of(extensions: &Extensions, headers: &HeaderMap, service: &Service) -> IpAddr {
    let peer = extensions.get::<Peer>();
    let peer = peer.map_or([0; 4].into(), |peer| peer.address.ip());
    service.admission.client_address(peer, headers)
}

/// For a route that takes no token: the request counts under its client's address.
pub(super) async fn pace_by_address(
    State(service): State<Arc<Service>>,
    request: Parts,
    body: Body,
) -> Request {
    CallerKey::Network(client_network(client_address(&request, &service))).make_current();
    pace().await;
    Request::from_parts(request, body)
}

impl FromRequestParts<Arc<Service>> for Admitted {
    type Rejection = ClientError;

    async fn from_request_parts(
        request: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ClientError> {
        let (admission, headers) = (&service.admission, &request.headers);
        let address = client_address(request, service);
        let token = bearer(headers)
            .or_else(|| {
                subprotocols(headers).find_map(|offer| offer.strip_prefix(TOKEN_SUBPROTOCOL))
            })
            .map(str::to_owned)
            .or_else(|| query_value(request, "token"));
        let token = token.as_deref().filter(|token| !token.is_empty());
        let identity = admission.auth().identify(token, address).await?;
        CallerKey::of(&identity.caller).make_current();
        Ok(Self {
            identity,
            origin: called_origin(headers),
        })
    }
}
