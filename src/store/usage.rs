//! Turns, tokens and cost. Steps add to a log, which is then moved into daily totals.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Deserialize;
use uuid::Uuid;

use super::sql::{Row, Statement, sql};
use super::subject::Subject;
use super::{Store, StoreError};
use crate::domain::{ModelUse, Position, Usage, UserName};

/// Keeps a provider's absurd report from overflowing a sum.
const MAX_AMOUNT: u64 = 1 << 40;
const COST_UNITS_PER_USD: f64 = 1e9;
/// Other commits wait while this many rows of the log are moved.
const MOVED_AT_ONCE: u64 = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum UsageBy {
    Org,
    User,
    Agent,
    Model,
    Day,
}

pub struct UsageQuery<'a> {
    pub by: UsageBy,
    pub org: Option<&'a str>,
    /// Since the epoch, in UTC.
    pub days: RangeInclusive<i64>,
    /// The first row to give.
    pub from: UsageKey,
    pub limit: u32,
}

/// What a row sums. The fields that its grouping does not use are empty or 0.
#[derive(Default, serde::Serialize, Deserialize)]
pub struct UsageKey {
    pub org: String,
    /// Of a user, an agent or a model.
    pub name: String,
    pub day: i64,
}

pub struct UsageRow {
    pub key: UsageKey,
    pub turns: u64,
    pub usage: Usage,
}

/// One row of the log.
pub(super) struct Spent<'a> {
    /// `None` stands for the latest model of `ended_turn`.
    pub model: Option<&'a str>,
    pub ended_turn: Option<Position>,
    pub usage: Usage,
}

impl<'a> From<&'a ModelUse> for Spent<'a> {
    fn from(used: &'a ModelUse) -> Self {
        Self {
            model: Some(&used.model),
            ended_turn: None,
            usage: used.usage,
        }
    }
}

macro_rules! sum_by {
    ($key:literal, $rest:literal) => {
        concat!(
            "SELECT ",
            $key,
            ", CAST(SUM(turns) AS BIGINT), CAST(SUM(prompt_tokens) AS BIGINT),
                 CAST(SUM(completion_tokens) AS BIGINT), CAST(SUM(cost) AS BIGINT)
             FROM usage_totals WHERE dimension = $1 AND day >= $4 AND day <= $5 AND ",
            $rest,
            " LIMIT $6"
        )
    };
}

/// Adds the rows that `$rows` gives to the totals.
macro_rules! add_to_totals {
    ($rows:literal) => {
        concat!(
            "INSERT INTO usage_totals (dimension, org, name, day, turns, prompt_tokens, completion_tokens, cost) ",
            $rows,
            " ON CONFLICT (dimension, org, name, day) DO UPDATE SET turns = usage_totals.turns + excluded.turns,
                 prompt_tokens = usage_totals.prompt_tokens + excluded.prompt_tokens,
                 completion_tokens = usage_totals.completion_tokens + excluded.completion_tokens,
                 cost = COALESCE(usage_totals.cost + excluded.cost, usage_totals.cost, excluded.cost)"
        )
    };
}

impl Store {
    /// In the order of their keys. It counts all that was committed before the call.
    pub async fn usage(&self, query: &UsageQuery<'_>) -> Result<Vec<UsageRow>, StoreError> {
        self.total_usage().await?;
        let UsageQuery { by, org, from, .. } = query;
        let dimension = match (by, org) {
            (UsageBy::Org, _) | (UsageBy::Day, Some(_)) => "org",
            (UsageBy::User, _) => "user",
            (UsageBy::Agent, Some(_)) => "agent",
            (UsageBy::Model, Some(_)) => "model",
            (UsageBy::Agent | UsageBy::Day, None) => "all agents",
            (UsageBy::Model, None) => "all models",
        };
        let text = match (by, org) {
            (UsageBy::Day, _) => sum_by!(
                "'', '', day",
                "org = $2 AND name >= $3 GROUP BY day ORDER BY day"
            ),
            (_, Some(_)) => sum_by!(
                "org, name, CAST(0 AS BIGINT)",
                "org = $2 AND name >= $3 GROUP BY org, name ORDER BY org, name"
            ),
            (_, None) => sum_by!(
                "org, name, CAST(0 AS BIGINT)",
                "(org, name) >= ($2, $3) GROUP BY org, name ORDER BY org, name"
            ),
        };
        let sum = sql!(
            text,
            dimension,
            org.unwrap_or(&from.org),
            from.name.as_str(),
            from.day.max(*query.days.start()),
            *query.days.end(),
            query.limit
        );
        self.read(sum, usage_row).await
    }

    /// Moves what the log holds now into the totals.
    pub async fn total_usage(&self) -> Result<(), StoreError> {
        let count = sql!("SELECT COUNT(*) FROM usage_log");
        let rows = self.read_one(count, |row| row.take::<u64>()).await?;
        for _ in 0..rows.unwrap_or(0).div_ceil(MOVED_AT_ONCE) {
            self.write(vec![
                lock_totals(),
                sql!(
                    "UPDATE usage_log SET is_moving = 1
                     WHERE (at, source) IN (SELECT at, source FROM usage_log ORDER BY at, source LIMIT $1)",
                    MOVED_AT_ONCE
                ),
                sql!(add_to_totals!(
                    "SELECT dimension, CASE WHEN dimension LIKE 'all %' THEN '' ELSE org END,
                         CASE WHEN dimension = 'org' THEN '' WHEN dimension = 'user' THEN sub
                              WHEN dimension IN ('agent', 'all agents') THEN agent ELSE model END,
                         day, SUM(turns), SUM(prompt_tokens), SUM(completion_tokens), SUM(cost)
                     FROM (SELECT org, sub, agent, model, at / 86400000 AS day, SUM(turns) AS turns,
                               SUM(prompt_tokens) AS prompt_tokens,
                               SUM(completion_tokens) AS completion_tokens, SUM(cost) AS cost
                           FROM usage_log WHERE is_moving = 1 GROUP BY 1, 2, 3, 4, 5) AS moving
                     CROSS JOIN (SELECT 'org' AS dimension UNION ALL SELECT 'user'
                         UNION ALL SELECT 'agent' UNION ALL SELECT 'model'
                         UNION ALL SELECT 'all agents' UNION ALL SELECT 'all models') AS dimensions
                     GROUP BY 1, 2, 3, 4"
                )),
                sql!("DELETE FROM usage_log WHERE is_moving = 1"),
            ])
            .await?;
        }
        Ok(())
    }

    /// Adds all of this database's usage to the target's, unless it has been added before.
    pub async fn copy_usage(&self, target: &Self) -> Result<(), StoreError> {
        self.total_usage().await?;
        let marker = format!("usage copied from {}", self.secret("database").await?);
        let mut statements = vec![
            lock_totals(),
            sql!("INSERT INTO secrets (name, value) VALUES ($1, '')", marker),
        ];
        let select = sql!(
            "SELECT dimension, org, name, day, turns, prompt_tokens, completion_tokens, cost FROM usage_totals"
        );
        let insert = add_to_totals!("VALUES ($1, $2, $3, $4, $5, $6, $7, $8)");
        statements.extend(self.rows_as(select, insert).await?);
        match target.write(statements).await {
            Err(StoreError::Conflict) => Ok(()),
            outcome => outcome,
        }
    }
}

/// A user may be erased while a title is being made for them, so their name is logged only if the
/// conversation is still there.
pub(super) fn log(subject: Subject, at: i64, spent: Spent) -> Statement {
    let (UserName { org, sub }, usage) = (UserName::of_owner(subject.owner), spent.usage);
    let cost = usage
        .cost_usd
        .map(|usd| ((usd * COST_UNITS_PER_USD).round() as u64).min(MAX_AMOUNT));
    sql!(
        "INSERT INTO usage_log (at, source, org, sub, agent, turns, prompt_tokens, completion_tokens, cost, model)
         VALUES ($1, $2, $3, COALESCE((SELECT $4 FROM conversations WHERE id = $11), ''), $5, $6, $7, $8, $9,
             COALESCE($10, (SELECT model FROM entries WHERE conversation = $11 AND position > $12 AND turn = $12
                 AND model IS NOT NULL ORDER BY position DESC LIMIT 1), ''))",
        at,
        Uuid::new_v4(),
        org,
        sub,
        subject.agent,
        spent.ended_turn.is_some(),
        usage.prompt_tokens.min(MAX_AMOUNT),
        usage.completion_tokens.min(MAX_AMOUNT),
        cost,
        spent.model,
        subject.conversation,
        spent.ended_turn.unwrap_or_default()
    )
}

/// Leaves a user's usage in their org's totals, under no name.
pub(super) fn remove_name(user: &UserName) -> [Statement; 4] {
    let of_user = |text| sql!(text, user.org.as_str(), user.sub.as_str());
    [
        lock_totals(),
        of_user("UPDATE usage_log SET sub = '' WHERE org = $1 AND sub = $2"),
        of_user(add_to_totals!(
            "SELECT dimension, org, '', day, turns, prompt_tokens, completion_tokens, cost
             FROM usage_totals WHERE dimension = 'user' AND org = $1 AND name = $2"
        )),
        of_user("DELETE FROM usage_totals WHERE dimension = 'user' AND org = $1 AND name = $2"),
    ]
}

/// Replicas that change the totals take turns at this row.
fn lock_totals() -> Statement {
    sql!(
        "INSERT INTO secrets (name, value) VALUES ('usage lock', '') ON CONFLICT (name) DO UPDATE SET value = ''"
    )
}

fn usage_row(row: &mut Row) -> Result<UsageRow, StoreError> {
    Ok(UsageRow {
        key: UsageKey {
            org: row.take()?,
            name: row.take()?,
            day: row.take()?,
        },
        turns: row.take()?,
        usage: Usage {
            prompt_tokens: row.take()?,
            completion_tokens: row.take()?,
            cost_usd: (row.take::<Option<u64>>()?).map(|cost| cost as f64 / COST_UNITS_PER_USD),
        },
    })
}
