//! Several real replicas on real Postgres, Redis and S3. `.ci/real-parts` runs these.

mod across;
mod bucket;
mod copying;
mod outages;
pub mod own_postgres;
pub mod parts;
mod postgres;
mod postgres_urls;
pub mod proxy;
mod starting;
mod takeover;

use std::collections::HashMap;

use proxy::Proxy;
use url::Url;

use crate::support::*;

pub struct Cluster {
    setup: Setup,
    settings: HashMap<String, String>,
}

/// A replica's ways to Postgres and Redis.
pub struct Links {
    pub postgres: Proxy,
    pub redis: Proxy,
}

impl Cluster {
    pub async fn new(setup: Setup) -> Self {
        Self::on(&part("TEST_POSTGRES"), setup).await
    }

    pub async fn on(postgres: &str, setup: Setup) -> Self {
        let settings = new_cluster_on(postgres).await.into_iter().collect();
        Self { setup, settings }
    }

    pub fn with_redis(mut self, redis: &parts::Redis) -> Self {
        let name = "TURNWIRE_REDIS_URL".to_owned();
        self.settings.insert(name, redis.url());
        self
    }

    /// The settings of one more replica, which has a data folder of its own.
    pub fn member(&self) -> Setup {
        let own = format!("data-{}", uuid::Uuid::new_v4());
        let setup = self.setup.clone().env("TURNWIRE_DATA_DIR", &own);
        let settings = self.settings.iter();
        settings.fold(setup, |setup, (name, value)| setup.env(name, value))
    }

    pub async fn pair(&self) -> (TestServer, TestServer) {
        tokio::join!(self.member().start(), self.member().start())
    }

    /// A replica whose network a test can break.
    pub async fn linked_replica(&self) -> (TestServer, Links) {
        let through_proxy = async |name: &str| {
            let mut url = Url::parse(&self.settings[name]).unwrap();
            let proxy = Proxy::to(url.port().unwrap()).await;
            url.set_port(Some(proxy.port)).unwrap();
            (proxy, url.to_string())
        };
        let (postgres, database_url) = through_proxy("TURNWIRE_DATABASE_URL").await;
        let (redis, redis_url) = through_proxy("TURNWIRE_REDIS_URL").await;
        let setup = self
            .member()
            .env(
                "TURNWIRE_DATABASE_URL",
                &(database_url + "?sslmode=disable"),
            )
            .env("TURNWIRE_REDIS_URL", &redis_url);
        (setup.start().await, Links { postgres, redis })
    }
}

impl Links {
    pub fn set(&self, state: proxy::State) {
        self.postgres.set(state);
        self.redis.set(state);
    }
}

pub async fn is_ready(server: &TestServer) -> bool {
    let asking = http().get(format!("{}/ready", server.url)).send();
    asking.await.is_ok_and(|reply| reply.status() == 200)
}

/// A socket on `server` that follows the client's conversation, from after `seen` if that is a frame.
async fn watch(server: &TestServer, client: &Client, seen: &Value) -> Client {
    let mut watcher = server.rejoin(client).await;
    let place = json!({"turnId": seen["turnId"], "afterSeq": seen["seq"]});
    assert_eq!(watcher.request("subscribe", place).await["status"], 200);
    watcher
}

/// Begins a turn whose model says "one " and then waits. Gives the frame of that token.
async fn begin(client: &mut Client, feed: &Feed) -> Value {
    client.send("send_message", json!({"message": "go"})).await;
    feed.say("one ");
    client.until("stream_token").await.0.pop().unwrap()
}
