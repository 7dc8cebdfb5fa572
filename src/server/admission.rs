//! What is checked before a request is looked at: the host it names, the page it comes from, and
//! the proxies that it has passed.

use std::net::IpAddr;

use axum::http::{HeaderMap, Version, header};
use ipnet::IpNet;
use url::Url;

use super::headers::text;
use crate::auth::Auth;
use crate::config::Config;
use crate::domain::shorten;
use crate::http_client;
use crate::protocol::{ClientError, Code};

/// The starts of the names of headers that proxies and tunnels add.
const PROXY_HEADERS: [&str; 11] = [
    "forwarded",
    "via",
    "x-forwarded-",
    "x-real-ip",
    "x-client-ip",
    "true-client-ip",
    "x-original-",
    "x-envoy-",
    "cf-connecting-",
    "fly-client-ip",
    "tailscale-",
];

pub(super) struct Admission {
    auth: Auth,
    /// Every caller is the local user, so only this machine's own names may be used to reach us.
    is_local: bool,
    on_loopback: bool,
    origins: Vec<String>,
    trusted_proxies: Vec<IpNet>,
}

impl Admission {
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

    pub fn auth(&self) -> &Auth {
        &self.auth
    }

    /// Whether every caller is the local user.
    pub fn is_local(&self) -> bool {
        self.is_local
    }

    pub fn check(&self, version: Version, headers: &HeaderMap) -> Result<(), ClientError> {
        let refuse = |message| Err(ClientError::new(Code::OriginNotAllowed, message));
        // A foreign name that resolves to us is how another site's page would pass for our own.
        if self.is_local && !text(headers, header::HOST).is_some_and(is_loopback) {
            return refuse(
                "Without auth this server answers only as localhost. To serve another name, set TURNWIRE_JWT_SECRET, --jwks-url or --allow-anonymous.",
            );
        }
        if self.is_local && is_forwarded(version, headers) {
            return refuse(
                "Without auth this server answers no request that came through a proxy. Set TURNWIRE_JWT_SECRET, --jwks-url or --allow-anonymous.",
            );
        }
        match headers.get(header::ORIGIN).map(|origin| origin.to_str()) {
            Some(origin)
                if !origin
                    .as_ref()
                    .is_ok_and(|origin| self.allows_origin(origin, headers)) =>
            {
                let origin = shorten(origin.unwrap_or_default(), 200, "…");
                tracing::info!(
                    ?origin,
                    "refused a page whose origin is not in --allow-origin"
                );
                refuse("Pages of this origin may not use this server. List it in --allow-origin.")
            }
            _ => Ok(()),
        }
    }

    pub fn allows_origin(&self, origin: &str, headers: &HeaderMap) -> bool {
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

    pub fn is_proxy(&self, address: IpAddr) -> bool {
        let mut proxies = self.trusted_proxies.iter();
        proxies.any(|proxy| proxy.contains(&address))
    }

    /// Each trusted proxy vouches for the hop before it, and nobody vouches for the rest.
    pub fn client_address(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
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

/// nginx adds no header unless it is told to. But it then speaks HTTP/1.0, or, when it is set up for
/// WebSocket, begins with the headers of that set-up and puts `Host` after them. Clients do neither.
fn is_forwarded(version: Version, headers: &HeaderMap) -> bool {
    let names = || headers.keys().map(|name| name.as_str());
    let is_from_proxy = |name: &str| PROXY_HEADERS.iter().any(|start| name.starts_with(start));
    let before_host: Vec<_> = names().take_while(|name| *name != "host").take(3).collect();
    let is_from_nginx = match before_host[..] {
        ["upgrade", "connection"] | ["connection", "upgrade"] => true,
        ["connection"] => !headers.contains_key("upgrade") && headers["connection"] != "keep-alive",
        _ => false,
    };
    version < Version::HTTP_11 || is_from_nginx || names().any(is_from_proxy)
}

fn is_loopback(authority: &str) -> bool {
    Url::parse(&format!("http://{authority}")).is_ok_and(|url| {
        http_client::is_loopback(&url)
            || url
                .domain()
                .is_some_and(|name| name.ends_with(".localhost"))
    })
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
