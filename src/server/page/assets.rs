//! Serves files of `src/web/` out of the binary: compressed, revalidated and under a strict policy.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use flate2::Compression;
use flate2::read::GzEncoder;
use tokio::sync::OnceCell;
use tokio::task::{JoinError, spawn_blocking};

use crate::server::headers;

/// The [`Source`](super::bundle::Source) at a path under `src/web/`, or a list of them.
macro_rules! embedded {
    ([$($path:literal),* $(,)?]) => {
        &[$($crate::server::page::assets::embedded!($path)),*]
    };
    ($path:literal) => {
        $crate::server::page::bundle::Source {
            path: $path,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/web/", $path)),
        }
    };
}
pub(super) use embedded;

pub(super) struct Assets<S> {
    router: Router<S>,
    policy: Arc<str>,
}

struct Asset {
    media_type: String,
    policy: Arc<str>,
    make: Box<dyn Fn() -> String + Send + Sync>,
    /// Made for the first request, so that a server which shows no page spends nothing on it.
    content: OnceCell<Content>,
}

struct Content {
    plain: Bytes,
    gzipped: Option<Bytes>,
    tag: String,
}

impl<S: Clone + Send + Sync + 'static> Assets<S> {
    /// Pages may show images from `files_origin`, beside their own.
    pub fn new(files_origin: &str) -> Self {
        let images = format!("img-src 'self' blob: data: {files_origin}");
        let directives = [
            "default-src 'none'",
            "script-src 'self'",
            "style-src 'self'",
            "connect-src 'self'",
            images.trim_end(),
            "base-uri 'none'",
            "form-action 'none'",
            "frame-ancestors 'none'",
            "require-trusted-types-for 'script'",
            "trusted-types 'none'",
        ];
        Self {
            router: Router::new(),
            policy: directives.join("; ").into(),
        }
    }

    /// Serves what `make` gives. The route's extension gives its type, which is HTML without one.
    pub fn add<T: Into<String>>(
        self,
        route: &str,
        make: impl Fn() -> T + Send + Sync + 'static,
    ) -> Self {
        let media_type = mime_guess::from_path(route).first_raw();
        let asset = Arc::new(Asset {
            media_type: format!("{}; charset=utf-8", media_type.unwrap_or("text/html")),
            policy: self.policy.clone(),
            make: Box::new(move || make().into()),
            content: OnceCell::new(),
        });
        let serve = async move |request| match asset.content().await {
            Ok(content) => asset.respond(content, &request),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        };
        Self {
            router: self.router.route(route, get(serve)),
            ..self
        }
    }

    pub fn into_router(self) -> Router<S> {
        self.router
    }
}

impl Asset {
    async fn content(self: &Arc<Self>) -> Result<&Content, JoinError> {
        let asset = self.clone();
        let make = || spawn_blocking(move || Content::new((asset.make)()));
        self.content.get_or_try_init(make).await
    }

    /// Browsers ask again on each load, so an upgrade or a new setting is picked up at once.
    fn respond(&self, content: &Content, request: &HeaderMap) -> Response {
        let headers = [
            (header::CONTENT_TYPE, &*self.media_type),
            (header::ETAG, &content.tag),
            (header::CACHE_CONTROL, "no-cache"),
            (header::VARY, "accept-encoding"),
            // The code is public, and only code that has loaded can report a refused origin.
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
            (header::CONTENT_SECURITY_POLICY, &self.policy),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        let cached = headers::text(request, header::IF_NONE_MATCH);
        if cached.is_some_and(|tags| tags.contains(&content.tag)) {
            return (StatusCode::NOT_MODIFIED, headers).into_response();
        }
        let gzipped = content.gzipped.as_ref().filter(|_| accepts_gzip(request));
        let encoding = AppendHeaders(gzipped.map(|_| (header::CONTENT_ENCODING, "gzip")));
        (headers, encoding, gzipped.unwrap_or(&content.plain).clone()).into_response()
    }
}

impl Content {
    fn new(text: String) -> Self {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let mut gzipped = Vec::new();
        let read = GzEncoder::new(text.as_bytes(), Compression::best()).read_to_end(&mut gzipped);
        Self {
            plain: text.into(),
            gzipped: read.ok().map(|_| gzipped.into()),
            // Weak, because both encodings have it.
            tag: format!("W/\"{:016x}\"", hasher.finish()),
        }
    }
}

fn accepts_gzip(request: &HeaderMap) -> bool {
    let offers = headers::text(request, header::ACCEPT_ENCODING).unwrap_or_default();
    offers.split(',').any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let weight = weight.trim().strip_prefix("q=");
        name.trim().eq_ignore_ascii_case("gzip") && weight.is_none_or(|q| q.parse() != Ok(0.0))
    })
}
