//! Posts the events that are due, and tries those that fail again later.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::CONTENT_TYPE;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use url::Url;
use uuid::Uuid;

use super::body::body_of;
use crate::auth::Signer;
use crate::domain::now_ms;
use crate::http_client::{self, HttpClient};
use crate::store::{PendingWebhook, Store, StoreError};

const BATCH: u32 = 128;
const AT_ONCE: usize = 32;
const ANSWER_TIME: Duration = Duration::from_secs(10);
/// An attempt that takes longer goes on beside the next rounds, so that it holds up no other event.
const ROUND_TIME: Duration = Duration::from_millis(250);
/// How often the store is asked for retries, and for the events of other replicas.
const POLL: Duration = Duration::from_millis(500);
/// The events of this long share a read and a commit.
const GATHER: Duration = Duration::from_millis(50);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(600);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

pub struct WebhookSender {
    pub url: Url,
    pub signer: Option<Signer>,
    pub http: Arc<HttpClient>,
    pub store: Store,
    /// This process, as the store knows it.
    pub process: Uuid,
}

/// The attempts that have begun and are not settled yet.
struct Attempts {
    tasks: JoinSet<(PendingWebhook, Result<(), String>)>,
    events: HashSet<Uuid>,
    connections: Arc<Semaphore>,
}

#[derive(Default)]
struct Round {
    /// More events may be due than one batch holds.
    is_full: bool,
    delivered: usize,
    /// Of the last failure.
    cause: Option<String>,
}

impl WebhookSender {
    pub async fn run_forever(self) {
        let (sender, mut warned) = (Arc::new(self), None::<Instant>);
        let mut attempts = Attempts {
            tasks: JoinSet::new(),
            events: HashSet::new(),
            connections: Arc::new(Semaphore::new(AT_ONCE)),
        };
        loop {
            let round = sender
                .send_due(&mut attempts)
                .await
                .unwrap_or_else(|error| Round {
                    cause: Some(error.to_string()),
                    ..Round::default()
                });
            if let Some(cause) = &round.cause
                && warned.is_none_or(|at| at.elapsed() > BETWEEN_WARNINGS)
            {
                tracing::warn!(cause, "could not deliver a webhook; will try again");
                warned = Some(Instant::now());
            }
            if round.cause.is_some() && round.delivered == 0 {
                // A dead endpoint gets one batch a second, however many events wait.
                sleep(FIRST_RETRY).await;
            } else if !round.is_full && timeout(POLL, sender.store.webhook_added()).await.is_ok() {
                sleep(GATHER).await;
            }
        }
    }

    async fn send_due(self: &Arc<Self>, attempts: &mut Attempts) -> Result<Round, StoreError> {
        let due = self.store.due_webhooks(self.process, BATCH).await?;
        let mut round = Round {
            is_full: due.len() == BATCH as usize,
            ..Round::default()
        };
        // A rating that was replaced has left the store, but its attempt still takes a place.
        let room = BATCH as usize - attempts.tasks.len();
        let new = due.into_iter().filter(|due| attempts.events.insert(due.id));
        for webhook in new.take(room) {
            let (sender, connections) = (self.clone(), attempts.connections.clone());
            attempts.tasks.spawn(async move {
                let _connection = connections.acquire().await;
                let outcome = sender.send(&webhook).await;
                (webhook, outcome)
            });
        }
        let mut settled = Vec::new();
        let gather = async {
            while let Some(Ok((webhook, outcome))) = attempts.tasks.join_next().await {
                attempts.events.remove(&webhook.id);
                let retry_at = now_ms() + back_off(webhook.attempts).as_millis() as i64;
                settled.push((webhook, outcome.is_err().then_some(retry_at)));
                match outcome {
                    Ok(()) => round.delivered += 1,
                    Err(cause) => round.cause = Some(cause),
                }
            }
        };
        let _ = timeout(ROUND_TIME, gather).await;
        if attempts.tasks.is_empty() {
            attempts.events.clear();
        }
        if !settled.is_empty() {
            self.store.settle_webhooks(&settled).await?;
        }
        Ok(round)
    }

    /// The error is for the operator.
    async fn send(&self, webhook: &PendingWebhook) -> Result<(), String> {
        let body = body_of(&self.store, webhook).await;
        let body = body.map_err(|error| error.to_string())?;
        let client = self.http.get().await.map_err(|error| error.to_string())?;
        let mut post = client.post(self.url.clone()).timeout(ANSWER_TIME);
        if let Some(signer) = &self.signer {
            post = signer.sign_request(post, &body);
        }
        let sending = post
            .header(CONTENT_TYPE, "application/json")
            .body(body)
            .send();
        match sending.await.map_err(http_client::cause)?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("the endpoint answered {status}")),
        }
    }
}

/// The wait after an event has failed once more than `failures` times.
fn back_off(failures: u32) -> Duration {
    let wait = FIRST_RETRY.saturating_mul(2u32.saturating_pow(failures));
    wait.min(LONGEST_RETRY)
}

#[cfg(test)]
mod tests {
    #[test]
    fn waits_double_up_to_ten_minutes() {
        let waits = [0, 1, 2, 9, 10, u32::MAX].map(|failures| super::back_off(failures).as_secs());
        assert_eq!(waits, [1, 2, 4, 512, 600, 600]);
    }
}
