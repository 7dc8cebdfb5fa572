//! The operator's console. Its files hold no data, so anybody may load them.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;

use super::assets::{Assets, embedded};
use super::bundle::{Source, bundle};
use crate::config::Config;

const SCRIPTS: &[Source] = embedded!([
    "shared/icons.js",
    "shared/dom.js",
    "console/route.js",
    "console/api.js",
    "console/format.js",
    "console/parts.js",
    "console/content.js",
    "console/confirm.js",
    "console/erase.js",
    "console/filters.js",
    "console/conversations.js",
    "console/approvals.js",
    "console/prompt.js",
    "console/timeline.js",
    "console/turn.js",
    "console/transcript.js",
    "console/chart.js",
    "console/usage.js",
    "console/upload.js",
    "console/knowledge.js",
    "console/sign-in.js",
    "console/shell.js",
    "console/main.js",
]);
const STYLES: &[Source] = embedded!([
    "console/base.css",
    "console/layout.css",
    "console/conversations.css",
    "console/usage.css",
    "console/knowledge.css",
]);

pub(super) struct Console {
    /// Tells the page what to show first. The admin API makes its own checks.
    access: &'static str,
}

impl Console {
    pub fn new(config: &Config) -> Self {
        let access = match (config.is_local(), &config.admin_token) {
            (true, _) => "open",
            (false, Some(_)) => "token",
            (false, None) => "closed",
        };
        Self { access }
    }

    pub fn routes<S: Clone + Send + Sync + 'static>(&self, files_origin: &str) -> Router<S> {
        let (index, access) = (embedded!("console/index.html").text, self.access);
        let styles = || STYLES.iter().map(|sheet| sheet.text).collect::<String>();
        Assets::new(files_origin)
            .add("/admin", move || index.replace("{access}", access))
            .add("/admin.js", || bundle(SCRIPTS))
            .add("/admin.css", styles)
            .add("/admin.svg", || embedded!("page/icon.svg").text)
            .into_router()
            // The page's links are relative, so that it works under a proxy's prefix.
            .route("/admin/", get(async || Redirect::temporary("../admin")))
    }
}
