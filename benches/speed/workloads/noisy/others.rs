//! The users who must not notice the noise.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::json;

use crate::Result;
use crate::client::Client;
use crate::model::{Plan, Script};
use crate::samples;
use crate::server::Server;
use crate::workloads::access::new_user_token;

/// A probe starts on each tick whether or not earlier ones have ended, so a stall counts in full.
const TICK: Duration = Duration::from_millis(25);

#[derive(Clone, Copy)]
pub enum Probe {
    Chat,
    Photo,
    Query,
    Ready,
}

impl Probe {
    pub const TIMED: [Self; 3] = [Self::Chat, Self::Photo, Self::Query];

    fn of_tick(tick: u32) -> Self {
        match tick % 10 {
            0 => Self::Photo,
            5 => Self::Query,
            9 => Self::Ready,
            _ => Self::Chat,
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Chat => "first token",
            Self::Photo => "photo message",
            Self::Query => "small query",
            Self::Ready => "/ready",
        })
    }
}

pub struct Others<'a> {
    server: &'a Server,
    chat: Arc<Script>,
    query: Arc<Script>,
    photo_field: String,
    table_field: String,
}

#[derive(Default)]
pub struct Seen {
    /// For each of `Probe::TIMED`.
    pub times: [Vec<Duration>; 3],
    pub errors: Vec<String>,
}

impl<'a> Others<'a> {
    pub fn new(server: &'a Server) -> Result<Self> {
        let url =
            |kind, bytes: &[u8]| format!("data:{kind};base64,{}", BASE64_STANDARD.encode(bytes));
        let photo = json!([{"url": url("image/jpeg", &samples::panorama()?)}]);
        let table = url("text/csv", samples::sales_csv(100).as_bytes());
        let sql = "SELECT region, sum(quantity) FROM sales GROUP BY region";
        Ok(Self {
            server,
            chat: Script::burst(20),
            query: Script::new(Plan {
                calls: vec![("query_tables", json!({"sql": sql}))],
                tokens: 20,
                ..Plan::default()
            }),
            photo_field: format!(r#","images":{photo}"#),
            table_field: format!(
                r#","files":{}"#,
                json!([{"name": "sales.csv", "url": table}])
            ),
        })
    }

    /// Starts probes until `work` is done, and waits for the last of them.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> (T, Seen) {
        let (mut work, mut ticks) = (pin!(work), tokio::time::interval(TICK));
        let (mut running, mut ended, mut tick) = (FuturesUnordered::new(), Vec::new(), 0);
        let outcome = loop {
            tokio::select! {
                outcome = &mut work => break outcome,
                Some(probe) = running.next() => ended.push(probe),
                _ = ticks.tick() => {
                    let probe = Probe::of_tick(tick);
                    running.push(async move { (probe, self.time(probe).await) });
                    tick += 1;
                }
            }
        };
        ended.extend(running.collect::<Vec<_>>().await);
        let mut seen = Seen::default();
        for (probe, time) in ended {
            match (time, seen.times.get_mut(probe as usize)) {
                (Ok(time), Some(times)) => times.push(time),
                (Ok(_), None) => {}
                (Err(error), _) => seen.errors.push(format!("{probe}: {error}")),
            }
        }
        (outcome, seen)
    }

    /// From a new user's connecting to the first token of the answer.
    async fn time(&self, probe: Probe) -> Result<Duration> {
        let began = Instant::now();
        let (script, field) = match probe {
            Probe::Chat => (&self.chat, ""),
            Probe::Photo => (&self.chat, &*self.photo_field),
            Probe::Query => (&self.query, &*self.table_field),
            Probe::Ready => {
                let ready = self.server.http.get(self.server.url("/ready"));
                ready.send().await?.error_for_status()?;
                return Ok(began.elapsed());
            }
        };
        let mut client = Client::open_as(self.server, &new_user_token()?).await?;
        let reply = client.turn_with(script, &[field]).await?;
        match reply.skipped {
            true => Err("the attachment was skipped".into()),
            false => Ok(reply.reached(1) - began),
        }
    }
}
