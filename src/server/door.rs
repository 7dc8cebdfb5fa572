//! What is checked before a request is looked at: the host it names, the page it comes from, and
//! who sends it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use ipnet::IpNet;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use url::{Host, Url};

use super::Service;
use super::listener::Peer;
use crate::auth::{Auth, Identity};
use crate::config::Config;
use crate::fairness::CallerKey;
use crate::protocol::{Code, Refusal, TOKEN_SUBPROTOCOL};

pub struct Door {
    pub(super) auth: Auth,
    /// Every caller is the local user, so only this machine's own names may be used to reach us.
    pub(super) is_local: bool,
    on_loopback: bool,
    origins: Vec<String>,
    trusted_proxies: Vec<IpNet>,
}

/// A caller who has been let in.
pub(super) struct Admitted {
    pub identity: Identity,
    /// The origin through which the caller reached us, for the links that it is given.
    pub called: Option<String>,
}

impl Door {
    pub fn new(config: &Config, auth: Auth) -> Self {
        let settings = &config.settings;
        let public = settings
            .public_url
            .iter()
            .map(|url| url.origin().ascii_serialization());
        Self {
            auth,
            is_local: config.is_local(),
            on_loopback: settings.listen.ip().is_loopback(),
            origins: settings
                .allow_origin
                .iter()
                .cloned()
                .chain(public)
                .collect(),
            trusted_proxies: settings.trusted_proxy.clone(),
        }
    }

    fn allows_origin(&self, origin: &str, headers: &HeaderMap) -> bool {
        let origin = origin.to_ascii_lowercase();
        let authority = origin.split_once("://").map(|(_, authority)| authority);
        let is_own = authority
            .zip(text(headers, header::HOST))
            .is_some_and(|(a, host)| a.eq_ignore_ascii_case(host));
        is_own
            || self.on_loopback && authority.is_some_and(is_loopback)
            || self
                .origins
                .iter()
                .any(|pattern| matches_origin(pattern, &origin))
    }

    pub(super) fn is_proxy(&self, address: IpAddr) -> bool {
        let mut proxies = self.trusted_proxies.iter();
        proxies.any(|proxy| proxy.contains(&address))
    }

    /// Each trusted proxy vouches for the hop before it, and nobody vouches for the rest.
    fn client_address(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let forwarded = headers.get_all("x-forwarded-for").iter().rev();
        let mut hops = forwarded.flat_map(|value| value.to_str().unwrap_or_default().rsplit(','));
        let mut address = peer.to_canonical();
        while self.is_proxy(address)
            && let Some(hop) = hops.next().and_then(parse_hop)
        {
            address = hop.to_canonical();
        }
        address
    }
}

pub(super) async fn guard(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (door, headers) = (&service.door, request.headers());
    // A foreign name that resolves to us is how another site's page would pass for our own.
    if door.is_local && !text(headers, header::HOST).is_some_and(is_loopback) {
        return Err(Refusal::new(
            Code::OriginNotAllowed,
            "Without auth this server answers only as localhost. To serve another name, set TURNWIRE_JWT_SECRET, --jwks-url or --allow-anonymous.",
        ));
    }
    match headers
        .get(header::ORIGIN)
        .map(|origin| origin.to_str().unwrap_or_default())
    {
        Some(origin) if !door.allows_origin(origin, headers) => Err(Refusal::new(
            Code::OriginNotAllowed,
            "Pages of this origin may not use this server. List it in --allow-origin.",
        )),
        _ => Ok(next.run(request).await),
    }
}

pub(super) fn cors(service: Arc<Service>) -> CorsLayer {
    let allowed = AllowOrigin::predicate(move |origin, request| {
        let origin = origin.to_str().unwrap_or_default();
        service.door.allows_origin(origin, &request.headers)
    });
    CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods([Method::GET, Method::HEAD, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([
            header::CONTENT_DISPOSITION,
            header::CONTENT_RANGE,
            header::ACCEPT_RANGES,
            header::RETRY_AFTER,
        ])
        .max_age(Duration::from_secs(3600))
}

impl FromRequestParts<Arc<Service>> for Admitted {
    type Rejection = Refusal;

    async fn from_request_parts(
        request: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, Refusal> {
        let (door, headers) = (&service.door, &request.headers);
        let peer = request
            .extensions
            .get::<Peer>()
            .map(|peer| peer.address.ip());
        let address = door.client_address(peer.unwrap_or([0; 4].into()), headers);
        let token = bearer(headers)
            .or_else(|| {
                subprotocols(headers).find_map(|offer| offer.strip_prefix(TOKEN_SUBPROTOCOL))
            })
            .map(str::to_owned)
            .or_else(|| query_value(request, "token"));
        let token = token.as_deref().filter(|token| !token.is_empty());
        let identity = door.auth.identify(token, address).await?;
        CallerKey::of(&identity.caller).make_current();
        Ok(Self {
            identity,
            called: called_origin(headers),
        })
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().unwrap_or("?");
    // What may be meant as a token is judged as one, so that its sender never becomes a visitor.
    let (scheme, token) = value.split_once(' ').unwrap_or(("bearer", value));
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(super) fn subprotocols(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let values = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).iter();
    values.flat_map(|value| value.to_str().unwrap_or_default().split(',').map(str::trim))
}

pub(super) fn query_value(request: &Parts, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(request.uri.query()?.as_bytes());
    pairs
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}

pub(super) fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A caller who lies here misleads only itself, so the headers need no trust.
fn called_origin(headers: &HeaderMap) -> Option<String> {
    let host = text(headers, header::HOST)?;
    let forwarded = text(headers, HeaderName::from_static("x-forwarded-proto")).unwrap_or_default();
    let page = text(headers, header::ORIGIN).and_then(|origin| origin.strip_prefix("https://"));
    let secure =
        forwarded.starts_with("https") || forwarded.starts_with("wss") || page == Some(host);
    let url = Url::parse(&format!(
        "{}://{host}",
        if secure { "https" } else { "http" }
    ))
    .ok()?;
    Some(url.origin().ascii_serialization())
}

fn is_loopback(authority: &str) -> bool {
    match Url::parse(&format!("http://{authority}"))
        .ok()
        .as_ref()
        .and_then(Url::host)
    {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// `https://*.example.com` matches that host itself and every host below it.
fn matches_origin(pattern: &str, origin: &str) -> bool {
    let Some((scheme, domain)) = pattern.split_once("*.") else {
        return pattern == "*" || pattern == origin;
    };
    let below = origin
        .strip_prefix(scheme)
        .and_then(|host| host.strip_suffix(domain));
    below.is_some_and(|below| below.is_empty() || below.ends_with('.'))
}

/// Some proxies add the port.
fn parse_hop(hop: &str) -> Option<IpAddr> {
    let with_port = || {
        hop.trim()
            .parse::<std::net::SocketAddr>()
            .ok()
            .map(|a| a.ip())
    };
    hop.trim().parse().ok().or_else(with_port)
}
