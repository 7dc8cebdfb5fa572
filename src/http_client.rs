//! The HTTP client for servers that the operator named: models, tools and key sets.

use reqwest::{NoProxy, Proxy};
use tokio::sync::OnceCell;
use url::{Host, Url};

pub const LOOPBACK: &str = "localhost,127.0.0.0/8,::1,0.0.0.0";

/// One connection pool, made at first use because loading the system's certificates is slow.
#[derive(Default)]
pub struct HttpClient(OnceCell<reqwest::Client>);

impl HttpClient {
    pub async fn get(&self) -> std::io::Result<&reqwest::Client> {
        self.0.get_or_try_init(|| build(builder())).await
    }
}

/// Follows no redirect, so that a key or a signed call never goes to a host that nobody named.
pub fn builder() -> reqwest::ClientBuilder {
    let proxies = proxies();
    let builder = (proxies.into_iter()).fold(reqwest::Client::builder(), |builder, proxy| {
        builder.proxy(proxy)
    });
    builder
        .user_agent(concat!("turnwire/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(std::time::Duration::from_secs(10))
        .redirect(reqwest::redirect::Policy::none())
}

/// The proxies that the environment names. A proxy cannot reach our loopback, and would see the
/// keys that are sent there, so loopback is always direct.
fn proxies() -> Vec<Proxy> {
    let setting = |name: &str| {
        std::env::var(name)
            .or_else(|_| std::env::var(name.to_ascii_lowercase()))
            .ok()
    };
    let direct = format!("{},{LOOPBACK}", setting("NO_PROXY").unwrap_or_default());
    let proxies = [
        setting("HTTP_PROXY").map(Proxy::http),
        setting("HTTPS_PROXY").map(Proxy::https),
        setting("ALL_PROXY").map(Proxy::all),
    ];
    let valid = proxies.into_iter().filter_map(|proxy| proxy?.ok());
    valid
        .map(|proxy| proxy.no_proxy(NoProxy::from_string(&direct)))
        .collect()
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

pub async fn build(builder: reqwest::ClientBuilder) -> std::io::Result<reqwest::Client> {
    let built = tokio::task::spawn_blocking(|| builder.build()).await?;
    built.map_err(std::io::Error::other)
}

/// The innermost cause of a failed request, which unlike the error itself holds no URL.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
