//! Redis, Postgres or S3 is away for a while.

use super::parts::Redis;
use super::proxy::{Proxy, State};
use super::{Cluster, begin, is_ready, watch};
use crate::support::*;

#[tokio::test]
#[ignore = "needs real parts"]
async fn without_redis_only_live_tokens_suffer() {
    let mut redis = Redis::new().await;
    redis.kill().await;
    let (step, feed) = held();
    let setup = Setup::scripted([step]).await.flags("--allow-anonymous");
    let (a, b) = Cluster::new(setup).await.with_redis(&redis).pair().await;
    assert!(is_ready(&a).await);
    let mut sender = a.v1_client().await;
    let seen = begin(&mut sender, &feed).await;
    let mut other = b.rejoin(&sender).await;
    let place = json!({"turnId": seen["turnId"], "afterSeq": seen["seq"]});
    assert_eq!(
        other.request("subscribe", place).await["data"]["recovered"],
        false
    );
    feed.say("two");
    feed.finish();
    let rest = other.rest_of_turn().await;
    assert_eq!(rest.text(), "two");
    assert_eq!(
        rest.result()["response"]["responseParts"],
        json!(["one two"])
    );
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn without_redis_a_cancel_still_stops_the_runner_on_another_replica() {
    let mut redis = Redis::new().await;
    let (step, feed) = held();
    let setup = Setup::scripted([step, says("next")]).await;
    let (a, b) = Cluster::new(setup).await.with_redis(&redis).pair().await;
    let mut sender = a.v1_client().await;
    begin(&mut sender, &feed).await;
    redis.kill().await;
    let mut other = b.rejoin(&sender).await;
    other.send("cancel", json!({})).await;
    assert_eq!(other.rest_of_turn().await.last()["type"], "cancelled");
    assert_eq!(sender.rest_of_turn().await.last()["type"], "cancelled");
    within_patience("the model call to be dropped", feed.0.closed()).await;
    assert_eq!(sender.ask("more").await.text(), "next");
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_replica_that_has_not_heard_of_a_cancel_takes_the_next_message() {
    let mut redis = Redis::new().await;
    redis.kill().await;
    let (step, feed) = held();
    let setup = Setup::scripted([step, says("next")]).await;
    let (a, b) = Cluster::new(setup).await.with_redis(&redis).pair().await;
    let mut sender = a.v1_client().await;
    begin(&mut sender, &feed).await;
    let (mut on_a, mut on_b) = tokio::join!(a.rejoin(&sender), b.rejoin(&sender));
    on_b.send("cancel", json!({})).await;
    on_b.rest_of_turn().await;
    assert_eq!(on_a.ask("more").await.text(), "next");
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn live_tokens_go_on_after_redis_is_flushed_or_restarted() {
    let mut redis = Redis::new().await;
    let (step, feed) = held();
    let cluster = Cluster::new(Setup::scripted([step]).await).await;
    let (a, b) = cluster.with_redis(&redis).pair().await;
    let mut sender = a.v1_client().await;
    let seen = begin(&mut sender, &feed).await;
    let mut watcher = watch(&b, &sender, &seen).await;
    redis.ask::<()>("FLUSHALL").await;
    feed.say("two ");
    assert_eq!(watcher.until("stream_token").await.text(), "two ");
    redis.kill().await;
    feed.say("three ");
    redis.start().await;
    assert_eq!(watcher.until("stream_token").await.text(), "three ");
    feed.finish();
    assert_eq!(watcher.rest_of_turn().await.types(), ["eventual_response"]);
    drop(watcher);
    eventually("no subscription", async || {
        redis.channels().await.len() == 2
    })
    .await;
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn replicas_follow_a_redis_failover_that_leaves_their_connections_open() {
    let (old, new) = tokio::join!(Redis::new(), Redis::new());
    new.ask::<()>(&format!("REPLICAOF 127.0.0.1 {}", old.port))
        .await;
    let says = async |redis: &Redis, words| {
        redis
            .ask::<String>("INFO replication")
            .await
            .contains(words)
    };
    eventually("the copy", async || says(&old, "state=online").await).await;
    // Stands for the DNS name that a provider moves to the new primary.
    let name = Proxy::to(old.port).await;
    let (step, feed) = held();
    let mut cluster = Cluster::new(Setup::scripted([step]).await).await;
    let url = format!("redis://127.0.0.1:{}", name.port);
    cluster.settings.insert("TURNWIRE_REDIS_URL".into(), url);
    let (a, b) = cluster.pair().await;
    let mut sender = a.v1_client().await;
    let seen = begin(&mut sender, &feed).await;
    let mut watcher = watch(&b, &sender, &seen).await;

    old.ask::<()>("FAILOVER").await;
    eventually("the failover", async || says(&new, "role:master").await).await;
    eventually("both to leave", async || old.channels().await.is_empty()).await;
    assert_holds(a.setup.log(), "read-only");
    feed.say("two ");
    name.point_at(new.port);
    assert_eq!(watcher.until("stream_token").await.text(), "two ");
    assert_eq!(new.channels().await.len(), 3);
}

async fn outlasts_postgres(outage: State) {
    let (step, feed) = held();
    let cluster = Cluster::new(Setup::scripted([step, says("again")]).await).await;
    let (server, links) = cluster.linked_replica().await;
    let (mut running, mut other) = (server.v1_client().await, server.client().await);
    begin(&mut running, &feed).await;
    links.postgres.set(outage);
    feed.finish();
    let message = json!({"message": "once", "idempotencyKey": "k"});
    let (refused, ready) = tokio::join!(other.turn(message.clone()), is_ready(&server));
    assert_holds(refused.ended_in("STORAGE_ERROR"), "Try again");
    assert!(!ready);
    assert_holds(
        running.rest_of_turn().await.ended_in("STORAGE_ERROR"),
        "is kept",
    );

    links.postgres.set(State::Open);
    let rest = running.rest_of_turn().await;
    assert_eq!(rest.result()["response"]["responseParts"], json!(["one "]));
    eventually("/ready", async || is_ready(&server).await).await;
    other.turn(message).await.result();
    assert_eq!(other.history_texts().await, ["once", "again"]);
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn service_returns_with_a_postgres_that_was_down() {
    outlasts_postgres(State::Refusing).await;
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn service_returns_with_a_postgres_that_was_silent() {
    outlasts_postgres(State::Cut).await;
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn without_s3_only_files_suffer() {
    let endpoint = url::Url::parse(&part("AWS_ENDPOINT")).unwrap();
    let s3 = Proxy::to(endpoint.port().unwrap()).await;
    let cluster = Cluster::new(Setup::scripted([says("one"), says("two")]).await).await;
    let through_proxy = format!("http://127.0.0.1:{}", s3.port);
    let server = cluster
        .member()
        .env("AWS_ENDPOINT", &through_proxy)
        .start()
        .await;
    let mut client = server.client().await;
    let with_file = json!({"message": "file", "files": [file("a.txt", "x")]});
    s3.set(State::Refusing);
    client
        .turn(with_file.clone())
        .await
        .ended_in("STORAGE_ERROR");
    client.ask("text").await.result();
    s3.set(State::Open);
    client.turn(with_file).await.result();
    assert_eq!(client.history_texts().await, ["text", "one", "file", "two"]);
}
