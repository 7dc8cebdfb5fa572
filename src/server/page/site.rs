//! What is served to browsers, and at which address.

use axum::Router;

use super::assets::{Assets, embedded};
use super::bundle::{Source, bundle};
use crate::config::Config;

const CHAT: &[Source] = embedded!([
    "client.js",
    "chat/dom.js",
    "chat/memory.js",
    "chat/dialogs.js",
    "chat/token.js",
    "chat/theme.js",
    "chat/files.js",
    "chat/attachment.js",
    "chat/composer.js",
    "chat/directory.js",
    "chat/markdown.js",
    "chat/tool-call.js",
    "chat/forms.js",
    "chat/answer.js",
    "chat/transcript.js",
    "chat/sessions.js",
    "chat/sidebar.js",
    "chat/chat.js",
    "chat/main.js",
]);

pub struct Page {
    is_served: bool,
    admits_visitors: bool,
    checks_tokens: bool,
    /// Where signed links point, if not at the host that was called.
    files_origin: String,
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
        let mut assets =
            Assets::new(&self.files_origin).add("/client.js", || embedded!("client.js").text);
        if self.is_served {
            let index = embedded!("index.html")
                .text
                .replace("{admits_visitors}", &self.admits_visitors.to_string())
                .replace("{checks_tokens}", &self.checks_tokens.to_string())
                .replace("{files_origin}", &self.files_origin.replace('"', "&quot;"));
            assets = assets
                .add("/", move || index.clone())
                .add("/page.js", || bundle(CHAT))
                .add("/chat/icon.svg", || embedded!("chat/icon.svg").text)
                .add("/chat/base.css", || embedded!("chat/base.css").text)
                .add("/chat/layout.css", || embedded!("chat/layout.css").text)
                .add("/chat/messages.css", || embedded!("chat/messages.css").text)
                .add("/chat/markdown.css", || embedded!("chat/markdown.css").text)
                .add("/chat/composer.css", || embedded!("chat/composer.css").text);
        }
        assets.into_router()
    }
}
