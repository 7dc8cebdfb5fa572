//! The connections to Postgres: shared out by workload, and never more than the setting allows.

use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Object, PoolError};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_postgres::Config;
use tokio_postgres::error::SqlState;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::fairness;
use crate::store::StoreError;
use crate::store::sql::Workload;

/// How long the pool stays smaller after Postgres has refused it a connection.
const SHRINK_TIME: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const PROBE_TIME: Duration = Duration::from_secs(4);
const BETWEEN_PROBES: Duration = Duration::from_secs(1);

pub struct Pool {
    clients: deadpool_postgres::Pool,
    /// One permit for each connection that Postgres is believed to allow.
    allowed: Arc<Semaphore>,
    queries: fairness::Pool,
    commits: fairness::Pool,
    lease: fairness::Pool,
    config: Config,
    tls: MakeRustlsConnect,
    /// When the last probe that found Postgres idle began.
    last_seen_idle: Mutex<Option<Instant>>,
}

impl Pool {
    pub fn new(
        config: Config,
        tls: MakeRustlsConnect,
        size: usize,
    ) -> Result<Arc<Self>, StoreError> {
        let clients = deadpool_postgres::Pool::builder(Manager::new(config.clone(), tls.clone()));
        // `run` has the deadline.
        let share =
            |name, count| fairness::Pool::new(name, count as u64, Duration::from_secs(3600));
        let queries = size / 3;
        Ok(Arc::new(Self {
            clients: clients.max_size(size).build().map_err(StoreError::failed)?,
            allowed: Arc::new(Semaphore::new(size)),
            queries: share("database readers", queries),
            commits: share("database writers", size - queries - 1),
            lease: share("lease connections", 1),
            config,
            tls,
            last_seen_idle: Mutex::default(),
        }))
    }

    /// Runs `work` on a connection, and waits for it no longer than `limit`.
    ///
    /// Work that takes longer keeps its connection. A backend outlives a closed one, so closing
    /// and opening another would fill the server with ours. Nor is the work cancelled: that would
    /// publish a commit which a synchronous standby does not have yet.
    ///
    /// A connection's buffers never shrink, so it is closed after work that `was_large`.
    pub async fn run<T, F>(
        self: &Arc<Self>,
        workload: Workload,
        limit: Duration,
        work: impl FnOnce(Arc<Object>) -> F + Send + 'static,
        was_large: impl FnOnce(&T) -> bool + Send + 'static,
    ) -> Result<T, StoreError>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let deadline = Instant::now() + limit;
        let share = match workload {
            Workload::Query => &self.queries,
            Workload::System | Workload::Deletion => &self.commits,
            Workload::Lease => &self.lease,
        };
        let attempt = async {
            let share = share.acquire().await.map_err(StoreError::failed)?;
            let (client, allowed) = self.connection().await?;
            let (pool, (done, outcome)) = (self.clone(), oneshot::channel());
            tokio::spawn(async move {
                let (_permits, client) = ((share, allowed), Arc::new(client));
                let outcome = tokio::select! {
                    outcome = work(client.clone()) => outcome,
                    () = pool.link_is_dead(deadline) => Err(too_slow()),
                };
                let is_spent = match &outcome {
                    Ok(output) => was_large(output),
                    // A server that was demoted, for one, fails every write on this connection.
                    Err(error) => matches!(error, StoreError::Failed(_)),
                };
                if is_spent && let Some(client) = Arc::into_inner(client) {
                    drop(Object::take(client));
                }
                let _ = done.send(outcome);
            });
            outcome.await.map_err(StoreError::failed)?
        };
        timeout_at(deadline, attempt)
            .await
            .unwrap_or_else(|_| Err(too_slow()))
    }

    /// When Postgres has no connection to spare, this waits for one that we already have.
    pub async fn connection(&self) -> Result<(Object, OwnedSemaphorePermit), StoreError> {
        let began = Instant::now();
        loop {
            let permit = self.allowed.clone().acquire_owned().await;
            let permit = permit.map_err(StoreError::failed)?;
            let error = match self.clients.get().await {
                Ok(client) => return Ok((client, permit)),
                Err(PoolError::Backend(error)) => error,
                Err(error) => return Err(StoreError::failed(error)),
            };
            let open = self.clients.status().size;
            if error.code() != Some(&SqlState::TOO_MANY_CONNECTIONS) {
                return Err(error.into());
            } else if open > 0 {
                tracing::warn!(
                    open,
                    "Postgres allows no more connections; lower --database-connections"
                );
                tokio::spawn(async move {
                    sleep(SHRINK_TIME).await;
                    drop(permit);
                });
            } else if began.elapsed() < BETWEEN_PROBES {
                sleep(RETRY_PAUSE).await;
            } else {
                return Err(error.into());
            }
        }
    }

    /// Returns once work has passed its deadline and yet Postgres, asked on a new connection, is
    /// busy with nothing of ours. The link was then cut, or leads to a server that was replaced.
    async fn link_is_dead(&self, deadline: Instant) {
        sleep_until(deadline).await;
        // The idle connections went through the same link.
        self.clients.retain(|_, _| false);
        let mut last_seen_idle = self.last_seen_idle.lock().await;
        while last_seen_idle.is_none_or(|seen| seen < deadline) {
            let began = Instant::now();
            match timeout(PROBE_TIME, self.is_busy_for_us()).await {
                Ok(Ok(false)) => *last_seen_idle = Some(began),
                _ => sleep(BETWEEN_PROBES).await,
            }
        }
    }

    async fn is_busy_for_us(&self) -> Result<bool, tokio_postgres::Error> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        let ask = client.query_typed(
            "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()
               AND datname = current_database() AND application_name = current_setting('application_name')
               AND query_start < now() - interval '100 milliseconds' LIMIT 1",
            &[],
        );
        tokio::select! {
            rows = ask => Ok(!rows?.is_empty()),
            closed = connection => closed.map(|()| true),
        }
    }
}

fn too_slow() -> StoreError {
    StoreError::failed("Postgres did not answer in time")
}
