//! Replicas on Postgres and Redis. All replicas share the server's core; the services are not pinned.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::following::delays_at_tabs;
use super::load::{stagger, take_turns, warm_clients};
use super::streaming::burst_on;
use super::{Bench, Figures};
use crate::client::Client;
use crate::figure::{Figure, Goal, Unit, percentile};
use crate::model::Script;
use crate::server::{Launch, Program};
use crate::{Options, Result};

const COUNTERS: [(&str, Unit); 4] = [
    ("Postgres transactions", Unit::Count),
    ("Postgres rows written", Unit::Count),
    ("Redis commands", Unit::Count),
    ("Redis output", Unit::Bytes),
];

pub async fn burst(bench: &Bench<'_>) -> Figures {
    let title = "CPU per turn on Postgres and Redis";
    let figure = match bench.program {
        Program::Turnwire => {
            service_use(bench.options, burst_on(bench, replica(bench)?, title))
                .await?
                .0
        }
        Program::Peer => burst_on(bench, bench.server()?, title).await?,
    };
    Ok(vec![figure.goal(Goal::TimesLowerThanPeer(2.0))])
}

pub async fn crossing(bench: &Bench<'_>) -> Figures {
    let count = bench.scaled(50);
    let (near, far) = (
        replica(bench)?.start().await?,
        replica(bench)?.start().await?,
    );
    let mut senders = warm_clients(&near, count).await?;
    let follow = async |index, sender: &mut Client| {
        let mut tabs = [sender.tab(&far).await?];
        stagger(index, count).await;
        delays_at_tabs(sender, &mut tabs, 100).await
    };
    let streams = senders
        .iter_mut()
        .enumerate()
        .map(|(index, sender)| follow(index, sender));
    let delay = percentile(try_join_all(streams).await?.concat(), 0.99);
    let name = format!("Delay added to a token that crosses replicas, p99: {count} streams");
    Ok(vec![Figure::time(name, delay).goal(Goal::under_millis(5))])
}

pub async fn operations(bench: &Bench<'_>) -> Figures {
    const TURNS: usize = 20;
    let count = bench.scaled(10) * 6;
    let mut figures = Vec::new();
    for replicas in 1..=3 {
        let serving = async {
            let (mut servers, mut clients) = (Vec::new(), Vec::new());
            for _ in 0..replicas {
                let server = replica(bench)?.start().await?;
                clients.extend(warm_clients(&server, count / replicas).await?);
                servers.push(server);
            }
            take_turns(&mut clients, TURNS - 1, &Script::burst(200)).await
        };
        let ((), used) = service_use(bench.options, serving).await?;
        for ((name, unit), used) in COUNTERS.into_iter().zip(used) {
            let name = format!("{name} per turn, replicas: {replicas}");
            figures.push(Figure::new(
                name,
                unit,
                used as f64 / (count * TURNS) as f64,
            ));
        }
    }
    figures.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(figures)
}

/// What a job adds to each of `COUNTERS`. The job must start and end its own replicas, because
/// Postgres reports a connection's work late unless the connection closes.
async fn service_use<T>(
    options: &Options,
    job: impl Future<Output = Result<T>>,
) -> Result<(T, [i64; 4])> {
    let before = service_counters(options).await?;
    let outcome = job.await?;
    tokio::time::sleep(Duration::from_millis(500)).await;
    let after = service_counters(options).await?;
    match std::array::from_fn(|index| after[index] - before[index]) {
        [_, 0, _, _] => Err("the server wrote nothing to Postgres".into()),
        used => Ok((outcome, used)),
    }
}

pub fn replica(bench: &Bench<'_>) -> Result<Launch> {
    let [database, redis, blobs] = service_urls(bench.options)?;
    let launch = bench
        .server()?
        .flag("--database-url", database)
        .flag("--redis-url", redis)
        .flag("--blob-url", blobs);
    let for_s3 =
        std::env::vars().filter(|(name, _)| name.starts_with("AWS_") && blobs.starts_with("s3:"));
    Ok(for_s3.fold(launch, |launch, (name, value)| {
        launch.variable(&name, &value)
    }))
}

fn service_urls(options: &Options) -> Result<[&str; 3]> {
    match (&options.database_url, &options.redis_url, &options.blob_url) {
        (Some(database), Some(redis), Some(blobs)) => Ok([database, redis, blobs]),
        _ => Err("this needs --database-url, --redis-url and --blob-url".into()),
    }
}

async fn service_counters(options: &Options) -> Result<[i64; 4]> {
    let [database, redis, _] = service_urls(options)?;
    let (postgres, connection) = tokio_postgres::connect(database, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    let sql = "SELECT xact_commit + xact_rollback, tup_inserted + tup_updated + tup_deleted
        FROM pg_stat_database WHERE datname = current_database()";
    let row = postgres.query_one(sql, &[]).await?;
    let mut redis = redis::Client::open(redis)?
        .get_multiplexed_async_connection()
        .await?;
    let info: redis::InfoDict = redis::cmd("INFO")
        .arg("stats")
        .query_async(&mut redis)
        .await?;
    let of_redis = |name: &str| {
        info.get(name)
            .ok_or_else(|| format!("Redis does not report {name}"))
    };
    Ok([
        row.try_get(0)?,
        row.try_get(1)?,
        of_redis("total_commands_processed")?,
        of_redis("total_net_output_bytes")?,
    ])
}
