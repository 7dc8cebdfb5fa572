//! Usage and cost, and the erasure of a user.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use crate::protocol::payload::TokenUsage;
use crate::store::{UsageBy, UsageKey, UsageRow};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageList {
    pub usage: Vec<UsageSum>,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct UsageSum {
    /// `null` stands for no org, for visitors and erased users, or for an unknown model.
    key: Option<String>,
    /// With `by=user`: the user's org.
    #[serde(skip_serializing_if = "Option::is_none")]
    org: Option<String>,
    /// Those that have ended.
    turns: u64,
    #[serde(flatten)]
    usage: TokenUsage,
}

impl UsageSum {
    pub fn new(by: UsageBy, row: UsageRow) -> Self {
        let UsageKey { org, name, day } = row.key;
        let (key, org) = match by {
            UsageBy::Org => (org, None),
            UsageBy::User => (name, Some(org)),
            UsageBy::Agent | UsageBy::Model => (name, None),
            UsageBy::Day => {
                let date = NaiveDate::from_epoch_days(day as i32);
                (date.unwrap_or_default().to_string(), None)
            }
        };
        Self {
            key: Some(key).filter(|key| !key.is_empty()),
            org: org.filter(|org| !org.is_empty()),
            turns: row.turns,
            usage: row.usage.into(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Erasure {
    /// How many were deleted.
    pub conversations: usize,
}
