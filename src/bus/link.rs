//! The one connection to Redis: kept alive, made anew when it breaks, and written to in order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::try_join_all;
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, Client, ErrorKind, IntoConnectionInfo, Pipeline, ProtocolVersion,
    PushInfo, PushKind, RedisError, RedisResult, ServerErrorKind, Value,
};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::Message;

const QUEUE: usize = 1 << 16;
/// `try_join_all` polls up to this many futures in order, which is the order that they are sent in.
const BATCH: usize = 30;
const ANSWER_TIME: Duration = Duration::from_secs(2);
const BETWEEN_PROBES: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub enum Delivery {
    Message(Message),
    /// Every subscription was lost, and any message may have been.
    Reconnected,
}

pub struct Job {
    pub commands: Pipeline,
    /// Dropped when the commands fail.
    pub done: oneshot::Sender<Value>,
}

pub struct Link {
    client: Client,
    inbox: String,
    up: AtomicBool,
    jobs: mpsc::Sender<Job>,
    deliveries: mpsc::Sender<Delivery>,
}

struct Connection {
    redis: MultiplexedConnection,
    broke: Arc<Notify>,
}

impl Link {
    pub async fn open(
        url: &str,
        inbox: String,
        stop: CancellationToken,
    ) -> Result<(Arc<Self>, mpsc::Receiver<Delivery>), String> {
        let info = url
            .into_connection_info()
            .or(Err("expected redis://HOST or rediss://HOST"))?;
        // With RESP3 one connection can both subscribe and publish.
        let settings = info
            .redis_settings()
            .clone()
            .set_protocol(ProtocolVersion::RESP3);
        let ((jobs, waiting), (deliveries, delivered)) =
            (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
        let link = Arc::new(Self {
            client: Client::open(info.set_redis_settings(settings)).map_err(|e| e.to_string())?,
            inbox,
            up: AtomicBool::new(false),
            jobs,
            deliveries,
        });
        let first = match link.connect().await {
            Err(error) if !is_absence(&error) => return Err(error.to_string()),
            first => first,
        };
        link.up.store(first.is_ok(), Ordering::Relaxed);
        tokio::spawn(stop.run_until_cancelled_owned(link.clone().keep_up(first, waiting)));
        Ok((link, delivered))
    }

    pub fn is_up(&self) -> bool {
        self.up.load(Ordering::Relaxed)
    }

    pub fn queue(&self, job: Job) {
        if self.is_up() {
            let _ = self.jobs.try_send(job);
        }
    }

    async fn keep_up(
        self: Arc<Self>,
        mut connection: RedisResult<Connection>,
        mut waiting: mpsc::Receiver<Job>,
    ) {
        loop {
            let Err(error) = async { serve(connection?, &self.inbox, &mut waiting).await }.await;
            self.up.store(false, Ordering::Relaxed);
            tracing::warn!(%error, "--redis-url is away or read-only; turns on other replicas show late until it is back");
            connection = loop {
                while waiting.try_recv().is_ok() {}
                tokio::time::sleep(RETRY_PAUSE).await;
                if let Ok(connection) = self.connect().await {
                    break Ok(connection);
                }
            };
            self.up.store(true, Ordering::Relaxed);
            tracing::info!("--redis-url answers again");
            let _ = self.deliveries.send(Delivery::Reconnected).await;
        }
    }

    async fn connect(&self) -> RedisResult<Connection> {
        let broke = Arc::new(Notify::new());
        let (deliveries, breaking) = (self.deliveries.clone(), broke.clone());
        let receive = move |push: PushInfo| {
            match (push.kind, push.data.as_slice()) {
                (PushKind::Disconnection, _) => breaking.notify_one(),
                (PushKind::Message, [_channel, Value::BulkString(payload)]) => {
                    // What is dropped here shows as a gap, and is asked for again.
                    if let Ok(message) = serde_json::from_slice(payload) {
                        let _ = deliveries.try_send(Delivery::Message(message));
                    }
                }
                _ => {}
            }
            Ok::<(), ()>(())
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(ANSWER_TIME))
            .set_response_timeout(Some(ANSWER_TIME))
            .set_push_sender(receive);
        let mut redis = self
            .client
            .get_multiplexed_async_connection_with_config(&config)
            .await?;
        probe(&mut redis, &self.inbox).await?;
        redis.subscribe(&self.inbox).await?;
        Ok(Connection { redis, broke })
    }
}

async fn serve(
    Connection { mut redis, broke }: Connection,
    inbox: &str,
    waiting: &mut mpsc::Receiver<Job>,
) -> RedisResult<std::convert::Infallible> {
    let mut batch = Vec::new();
    let mut probes = tokio::time::interval(BETWEEN_PROBES);
    probes.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = waiting.recv_many(&mut batch, BATCH) => {}
            () = broke.notified() => return Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset).into()),
            _ = probes.tick() => probe(&mut redis, inbox).await?,
        }
        let each = batch.drain(..).map(|Job { commands, done }| {
            let mut redis = redis.clone();
            async move {
                match commands.query_async(&mut redis).await {
                    Ok(reply) => drop(done.send(reply)),
                    Err(error) if is_absence(&error) => return Err(error),
                    // A Redis that is out of memory still carries signals.
                    Err(error) => tracing::debug!(%error, "Redis refused a command"),
                }
                Ok(())
            }
        });
        try_join_all(each).await?;
    }
}

/// A write that changes nothing. A demoted Redis keeps its connections open, and still answers
/// `PING` and `PUBLISH`, though what is published there no longer reaches the other replicas.
async fn probe(redis: &mut MultiplexedConnection, unused_key: &str) -> RedisResult<()> {
    match redis::cmd("DEL").arg(unused_key).exec_async(redis).await {
        Err(error) if is_absence(&error) => Err(error),
        _ => Ok(()),
    }
}

/// Whether no primary is there for now, as opposed to one that is there and refuses us.
fn is_absence(error: &RedisError) -> bool {
    use ServerErrorKind::{BusyLoading, MasterDown, ReadOnly};
    matches!(
        error.kind(),
        ErrorKind::Server(ReadOnly | MasterDown | BusyLoading)
    ) || error.is_io_error() && !error.to_string().contains("certificate")
}
