//! Postgres as teams have it: pooled, shared with an app, small, or stalled.

use futures_util::future::join_all;

use super::own_postgres::{PgBouncer, Postgres, ask, connect};
use super::{Cluster, is_ready};
use crate::support::*;

async fn answering() -> Setup {
    Setup::with_model(model(|_| says("ok")).await)
}

async fn chat_in_a_crowd(server: &TestServer) {
    let chat = async |_| {
        let mut client = server.v1_client().await;
        let message = json!({"message": "one", "files": [file("a.txt", "x")]});
        client.turn(message).await.result();
        client.ask("two").await.result();
        assert_eq!(client.history_texts().await, ["one", "ok", "two", "ok"]);
    };
    join_all((0..12).map(chat)).await;
}

impl Cluster {
    pub fn database_url(&self) -> &str {
        &self.settings["TURNWIRE_DATABASE_URL"]
    }

    /// A replica that connects as a new role, which `grants` sets up as `{role}`.
    async fn member_as_role(&self, grants: &str) -> Setup {
        let role = format!("role_{}", uuid::Uuid::new_v4().simple());
        let create = format!(
            "CREATE ROLE {role} LOGIN; {}",
            grants.replace("{role}", &role)
        );
        ask(&connect(self.database_url()).await, &create).await;
        let url = self
            .database_url()
            .replace("postgres@", &format!("{role}@"));
        self.member().env("TURNWIRE_DATABASE_URL", &url)
    }
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_transaction_pooler_serves_us_and_its_other_clients_inherit_nothing() {
    let pooler = PgBouncer::start().await;
    let cluster = Cluster::on(&pooler.url, answering().await).await;
    let (a, b) = cluster.pair().await;
    tokio::join!(chat_in_a_crowd(&a), chat_in_a_crowd(&b));
    assert_lacks(a.setup.log(), "ERROR");

    let (one, two) = tokio::join!(
        connect(cluster.database_url()),
        connect(cluster.database_url())
    );
    let left_behind = "BEGIN; SELECT (SELECT COUNT(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name' AND name NOT IN ('client_encoding', 'DateStyle', 'TimeZone'))
        + (SELECT COUNT(*) FROM pg_prepared_statements)";
    // Each transaction stays open, so these are both of the pooler's connections.
    assert_eq!(
        [ask(&one, left_behind).await, ask(&two, left_behind).await],
        ["0", "0"]
    );
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn our_tables_live_beside_an_apps_own() {
    let cluster = Cluster::new(answering().await).await;
    let app = connect(cluster.database_url()).await;
    let tables =
        "CREATE TABLE migrations (name TEXT); CREATE TABLE sessions (id INT); CREATE SCHEMA chosen";
    ask(&app, tables).await;
    let confined = cluster
        .member_as_role("GRANT CREATE ON SCHEMA public TO {role}")
        .await;
    assert_holds(confined.refusal().await, "CREATE SCHEMA turnwire");

    let mut server = cluster.member().start().await;
    let mut client = server.client().await;
    client.ask("hi").await.result();
    server.restart().await;
    assert_eq!(
        server.rejoin(&client).await.history_texts().await,
        ["hi", "ok"]
    );
    let in_public = "SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!(ask(&app, in_public).await, "2");

    let url = format!("{}?options=-csearch_path%3Dchosen", cluster.database_url());
    cluster
        .member()
        .env("TURNWIRE_DATABASE_URL", &url)
        .start()
        .await;
    assert_eq!(ask(&app, "SELECT COUNT(*) FROM chosen.sessions").await, "0");
    assert_eq!(
        ask(&app, "SELECT COUNT(*) FROM turnwire.sessions").await,
        "1"
    );
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn requests_wait_when_postgres_allows_fewer_connections_than_we_would_open() {
    let cluster = Cluster::new(answering().await).await;
    let grants = "ALTER ROLE {role} CONNECTION LIMIT 3; GRANT CREATE ON SCHEMA public TO {role}";
    let server = cluster.member_as_role(grants).await.start().await;
    chat_in_a_crowd(&server).await;
    assert_lacks(server.setup.log(), "ERROR");
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn the_lease_and_commits_go_on_while_users_queries_are_stuck() {
    let (step, feed) = held();
    let setup = Setup::scripted([says("ok"), step])
        .await
        .flags("--lease-secs 1");
    let cluster = Cluster::new(setup).await;
    let server = cluster.member().start().await;
    let mut running = server.v1_client().await;
    running.ask("first").await.result();
    super::begin(&mut running, &feed).await;
    let mut searchers = join_all((0..20).map(|_| server.v1_client())).await;

    let (locker, admin) = tokio::join!(
        connect(cluster.database_url()),
        connect(cluster.database_url())
    );
    ask(&locker, "BEGIN; LOCK turnwire.first_messages").await;
    for searcher in &mut searchers {
        searcher
            .send("list_conversations", json!({"query": "x"}))
            .await;
    }
    let stuck = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    eventually("stuck searches", async || ask(&admin, stuck).await != "0").await;
    let lease = async || ask(&admin, "SELECT expires_at FROM turnwire.leases").await;
    let before = lease().await;
    feed.finish();
    running.rest_of_turn().await.result();
    assert!(is_ready(&server).await);
    eventually("a renewal", async || lease().await != before).await;
    assert!(ask(&admin, stuck).await.parse::<u32>().unwrap() <= 5);
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_stalled_postgres_is_not_flooded_and_its_waiting_commits_stay_unpublished() {
    let postgres = Postgres::new();
    postgres.start("");
    let setup = answering().await.flags("--database-connections 4");
    let cluster = Cluster::on(&postgres.url(), setup).await;
    let server = cluster.member().start().await;
    let mut clients = join_all((0..6).map(|_| server.v1_client())).await;
    let admin = connect(cluster.database_url()).await;
    let set_standby = async |name: &str| {
        ask(
            &admin,
            &format!("ALTER SYSTEM SET synchronous_standby_names = '{name}'"),
        )
        .await;
        ask(&admin, "SELECT pg_reload_conf()").await;
    };
    let count = async |sql: &str| ask(&admin, sql).await.parse::<u32>().unwrap();
    let ours = "SELECT COUNT(*) FROM pg_stat_activity WHERE application_name = 'turnwire'";
    set_standby("away").await;
    let waiting = format!("{ours} AND wait_event = 'SyncRep'");
    eventually("a commit to wait", async || count(&waiting).await > 0).await;

    let message = json!({"message": "once", "idempotencyKey": "k"});
    for _ in 0..3 {
        let turns = clients
            .iter_mut()
            .map(|client| client.turn(message.clone()));
        for refused in join_all(turns).await {
            refused.ended_in("STORAGE_ERROR");
        }
        assert!(count(&waiting).await <= 3 && count(ours).await <= 6);
    }
    assert_eq!(count("SELECT COUNT(*) FROM turnwire.entries").await, 0);
    assert!(!is_ready(&server).await);

    set_standby("").await;
    eventually("/ready", async || is_ready(&server).await).await;
    for client in &mut clients {
        client.turn(message.clone()).await.result();
        assert_eq!(client.history_texts().await, ["once", "ok"]);
    }
}
