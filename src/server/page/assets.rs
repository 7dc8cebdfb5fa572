//! The files of `src/web/`, embedded in the binary and served under a strict policy.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;

use crate::config::Config;
use crate::server::headers;

macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$((concat!("/", $path), include_str!(concat!("../../web/", $path)))),*]
    };
}

const INDEX: &str = include_str!("../../web/index.html");
const FOR_ANY_APP: &[(&str, &str)] = embedded!["client.js"];
const FOR_THE_PAGE: &[(&str, &str)] = embedded![
    "chat/answer.js",
    "chat/attachment.js",
    "chat/base.css",
    "chat/chat.js",
    "chat/composer.css",
    "chat/composer.js",
    "chat/dialogs.js",
    "chat/directory.js",
    "chat/dom.js",
    "chat/files.js",
    "chat/forms.js",
    "chat/icon.svg",
    "chat/layout.css",
    "chat/main.js",
    "chat/markdown.css",
    "chat/markdown.js",
    "chat/memory.js",
    "chat/messages.css",
    "chat/sessions.js",
    "chat/sidebar.js",
    "chat/theme.js",
    "chat/token.js",
    "chat/tool-call.js",
    "chat/transcript.js",
];

pub struct Page {
    is_served: bool,
    admits_visitors: bool,
    checks_tokens: bool,
    /// Where signed links point, if not at the host that was called.
    files_origin: String,
}

#[derive(Clone)]
struct Asset {
    body: Bytes,
    media_type: String,
    tag: String,
    policy: String,
}

impl Page {
    pub fn new(config: &Config) -> Self {
        let settings = &config.settings;
        let public_origin = settings.public_url.as_ref().map(url::Url::origin);
        Self {
            is_served: !settings.no_page,
            admits_visitors: settings.allow_anonymous,
            checks_tokens: config.checks_tokens(),
            files_origin: public_origin.map_or_else(String::new, |o| o.ascii_serialization()),
        }
    }

    pub(in crate::server) fn routes<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let file = |&(path, text): &(&'static str, &'static str)| {
            (path, self.asset(path, Bytes::from_static(text.as_bytes())))
        };
        let mut assets: Vec<_> = FOR_ANY_APP.iter().map(file).collect();
        if self.is_served {
            assets.extend(FOR_THE_PAGE.iter().map(file));
            assets.push(("/", self.asset("index.html", self.index().into())));
        }
        let routes = assets.into_iter();
        routes.fold(Router::new(), |router, (path, asset)| {
            router.route(path, get(async move |headers| asset.serve(&headers)))
        })
    }

    fn index(&self) -> String {
        INDEX
            .replace("{admits_visitors}", &self.admits_visitors.to_string())
            .replace("{checks_tokens}", &self.checks_tokens.to_string())
            .replace("{files_origin}", &self.files_origin.replace('"', "&quot;"))
    }

    fn asset(&self, name: &str, body: Bytes) -> Asset {
        let mut hasher = DefaultHasher::new();
        body.hash(&mut hasher);
        let media_type = mime_guess::from_path(name).first_or_text_plain();
        Asset {
            body,
            media_type: format!("{media_type}; charset=utf-8"),
            tag: format!("\"{:016x}\"", hasher.finish()),
            policy: self.policy(),
        }
    }

    fn policy(&self) -> String {
        let images = format!("img-src 'self' blob: data: {}", self.files_origin);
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
            "trusted-types markdown",
        ];
        directives.join("; ")
    }
}

impl Asset {
    /// Browsers ask again on each load, so an upgrade is picked up at once.
    fn serve(&self, request: &HeaderMap) -> Response {
        let headers = [
            (header::CONTENT_TYPE, &*self.media_type),
            (header::ETAG, &self.tag),
            (header::CACHE_CONTROL, "no-cache"),
            (header::CONTENT_SECURITY_POLICY, &self.policy),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        let cached = headers::text(request, header::IF_NONE_MATCH);
        match cached.is_some_and(|tags| tags.contains(&self.tag)) {
            true => (StatusCode::NOT_MODIFIED, headers).into_response(),
            false => (headers, self.body.clone()).into_response(),
        }
    }
}
