//! `[webhooks]`: where the app's backend is told of events.

use serde::Deserialize;
use url::Url;

use super::values::url;
use crate::domain::WebhookKind;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    #[serde(deserialize_with = "url")]
    pub url: Url,
    #[serde(default = "all_events")]
    pub events: Vec<WebhookKind>,
}

fn all_events() -> Vec<WebhookKind> {
    vec![
        WebhookKind::TurnEnded,
        WebhookKind::ApprovalRequested,
        WebhookKind::FeedbackGiven,
    ]
}
