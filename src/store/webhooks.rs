//! The events that wait to be delivered. Each is added in the commit of the step that causes it.

use uuid::Uuid;

use super::json::{take_json, to_json};
use super::sql::{Statement, Workload, sql};
use super::subject::Subject;
use super::{Store, StoreError};
use crate::domain::{Position, WebhookDetail, WebhookEvent, WebhookKind, now_ms};

/// Other commits wait while this many are dropped.
const DROPPED_AT_ONCE: u64 = 1000;

pub struct PendingWebhook {
    pub at: i64,
    pub id: Uuid,
    pub owner: String,
    /// How many have failed.
    pub attempts: u32,
    pub event: WebhookEvent,
}

impl Store {
    /// From now on, commits through this handle and its clones add these events.
    pub fn with_webhooks(mut self, kinds: &[WebhookKind]) -> Self {
        self.webhook_kinds = kinds.into();
        self
    }

    /// Resolves when this process may have added an event since it last resolved.
    pub async fn webhook_added(&self) {
        self.webhook_added.notified().await;
    }

    /// Oldest first. Of several replicas, only the live one with the lowest id is given any.
    pub async fn due_webhooks(
        &self,
        process: Uuid,
        limit: u32,
    ) -> Result<Vec<PendingWebhook>, StoreError> {
        let list = sql!(
            "SELECT at, id, owner, attempts, event FROM webhooks WHERE due_at <= $1
               AND NOT EXISTS (SELECT 1 FROM leases WHERE runner < $2 AND expires_at > {now})
             ORDER BY due_at LIMIT $3",
            now_ms(),
            process,
            limit
        );
        self.read(list, |row| {
            Ok(PendingWebhook {
                at: row.take()?,
                id: row.take()?,
                owner: row.take()?,
                attempts: row.take()?,
                event: take_json(row)?,
            })
        })
        .await
    }

    /// Each comes with the time of its next attempt, or `None` if it has been delivered.
    pub async fn settle_webhooks(
        &self,
        attempted: &[(PendingWebhook, Option<i64>)],
    ) -> Result<(), StoreError> {
        let statements = attempted.iter().map(|(webhook, retry_at)| match retry_at {
            None => sql!(
                "DELETE FROM webhooks WHERE at = $1 AND id = $2",
                webhook.at,
                webhook.id
            ),
            Some(retry_at) => sql!(
                "UPDATE webhooks SET attempts = attempts + 1, due_at = $3 WHERE at = $1 AND id = $2",
                webhook.at,
                webhook.id,
                *retry_at
            ),
        });
        self.write_as(Workload::Deletion, statements.collect())
            .await
    }

    /// Gives up on the events from before `cutoff`, and says how many there were.
    pub async fn drop_webhooks_before(&self, cutoff: i64) -> Result<u64, StoreError> {
        let count = sql!("SELECT COUNT(*) FROM webhooks WHERE at < $1", cutoff);
        let count = self.read_one(count, |row| row.take::<u64>()).await?;
        for _ in 0..count.unwrap_or(0).div_ceil(DROPPED_AT_ONCE) {
            let delete = sql!(
                "DELETE FROM webhooks WHERE (at, id) IN (SELECT at, id FROM webhooks WHERE at < $1 LIMIT $2)",
                cutoff,
                DROPPED_AT_ONCE
            );
            self.write_as(Workload::Deletion, vec![delete]).await?;
        }
        Ok(count.unwrap_or(0))
    }

    /// Adds the event to a commit, if its kind is wanted. After the commit, call
    /// [`Self::announce_webhooks`] if this gave true.
    pub(super) fn add_webhook(
        &self,
        statements: &mut Vec<Statement>,
        subject: Subject,
        turn: Position,
        detail: WebhookDetail,
    ) -> Result<bool, StoreError> {
        let Subject {
            conversation,
            owner,
            agent,
        } = subject;
        if !self.webhook_kinds.contains(&detail.kind()) {
            return Ok(false);
        }
        let is_rating = detail.kind() == WebhookKind::FeedbackGiven;
        let rated_turn = is_rating.then(|| conversation.entry_id(turn));
        // A newer rating replaces one that still waits, so that no user can flood the queue.
        statements.extend(rated_turn.map(|rated_turn| {
            sql!(
                "DELETE FROM webhooks WHERE owner = $1 AND rated_turn = $2",
                owner,
                rated_turn
            )
        }));
        let event = WebhookEvent {
            conversation,
            turn,
            agent: agent.to_owned(),
            detail,
        };
        statements.push(sql!(
            "INSERT INTO webhooks (at, id, owner, rated_turn, event, due_at)
             SELECT $1, $2, $3, $4, $5, $1 FROM conversations WHERE id = $6",
            now_ms(),
            Uuid::new_v4(),
            owner,
            rated_turn,
            to_json(&event)?,
            conversation
        ));
        Ok(true)
    }

    pub(super) fn announce_webhooks(&self) {
        self.webhook_added.notify_one();
    }
}
