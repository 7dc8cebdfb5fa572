//! What is served to browsers, and at which address.

use axum::Router;
use serde::Serialize;

use super::assets::{Assets, embedded};
use super::bundle::{Source, bundle};
use super::console::Console;
use crate::config::Config;

const WIDGET: &[Source] = embedded!([
    "chat/base.css",
    "chat/composer.css",
    "chat/layout.css",
    "chat/markdown.css",
    "chat/messages.css",
    "client.js",
    "shared/icons.js",
    "shared/dom.js",
    "chat/server.js",
    "chat/errors.js",
    "chat/files.js",
    "chat/attachment.js",
    "chat/text-box.js",
    "chat/composer.js",
    "chat/memory.js",
    "chat/directory.js",
    "chat/copy.js",
    "chat/html.js",
    "chat/markdown.js",
    "chat/own-turn.js",
    "chat/sessions.js",
    "chat/feedback.js",
    "chat/tool-call.js",
    "chat/strings/english.js",
    "chat/forms.js",
    "chat/answer.js",
    "chat/user-message.js",
    "chat/transcript.js",
    "chat/welcome.js",
    "chat/chat.js",
    "chat/dialogs.js",
    "chat/sidebar.js",
    "chat/status.js",
    "chat/tokens.js",
    "chat/panel.js",
    "chat/strings/french.js",
    "chat/strings/german.js",
    "chat/strings/spanish.js",
    "chat/ui.js",
    "chat/element.js",
]);
const PAGE: &[Source] = embedded!([
    "shared/icons.js",
    "shared/dom.js",
    "chat/server.js",
    "chat/memory.js",
    "page/main.js",
]);

pub struct Page {
    is_served: bool,
    console: Console,
    settings: BrowserSettings,
}

/// What browser code reads as `SERVER_SETTINGS`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct BrowserSettings {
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
            console: Console::new(config),
            settings: BrowserSettings {
                admits_visitors: settings.allow_anonymous,
                checks_tokens: config.checks_tokens(),
                files_origin: public_origin.map_or_else(String::new, |o| o.ascii_serialization()),
            },
        }
    }

    fn script(&self, sources: &'static [Source]) -> impl Fn() -> String + use<> {
        let settings = serde_json::json!(self.settings).to_string();
        move || bundle(sources).replace("SERVER_SETTINGS", &settings)
    }

    pub(in crate::server) fn routes<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let mut assets = Assets::new(&self.settings.files_origin)
            .add("/client.js", || embedded!("client.js").text)
            .add("/widget.js", self.script(WIDGET));
        if self.is_served {
            assets = assets
                .add("/", || embedded!("page/index.html").text)
                .add("/page.js", self.script(PAGE))
                .add("/page.css", || embedded!("page/page.css").text)
                .add("/icon.svg", || embedded!("page/icon.svg").text);
        }
        let console = self.console.routes(&self.settings.files_origin);
        assets.into_router().merge(console)
    }
}
