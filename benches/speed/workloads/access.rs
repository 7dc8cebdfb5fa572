//! What tokens and metrics cost.

use std::time::Duration;

use jsonwebtoken::{EncodingKey, Header};
use serde_json::json;

use super::load::{for_each, take_turns, typical_time};
use super::{Bench, Figures};
use crate::Result;
use crate::client::{Client, Handshake};
use crate::figure::{Figure, Goal, Unit, median};
use crate::model::Script;
use crate::server::Server;

pub const SECRET: &str = "a secret that only this benchmark uses";
const METRICS_TOKEN: &str = "a-token-that-only-this-benchmark-uses";

pub async fn connecting(bench: &Bench<'_>) -> Figures {
    let count = bench.scaled(1000);
    let mut figures = Vec::new();
    for (guarded, how) in [(false, "without a token"), (true, "with a JWT")] {
        let server = start(bench, guarded).await?;
        let tokens = tokens(count, guarded)?;
        let cpu = server.process.cpu_meter();
        let time = typical_time(count, async |user| {
            connect(&server, &tokens[user]).await.map(drop)
        })
        .await?;
        figures.push(Figure::time(format!("Connecting {how}, p50"), time));
        figures.push(Figure::time(
            format!("CPU per connection {how}"),
            cpu.used() / count as u32,
        ));
    }
    Ok(figures)
}

/// The difference is small beside the machine's noise, so two servers alternate in short rounds.
pub async fn turns_with_tokens(bench: &Bench<'_>) -> Figures {
    const TURNS: usize = 4;
    let count = bench.scaled(64);
    let script = Script::burst(bench.scaled(200));
    let mut sides = Vec::new();
    for guarded in [false, true] {
        let server = start(bench, guarded).await?;
        let tokens = tokens(count, guarded)?;
        let clients = for_each(count, async |user| {
            let mut client = connect(&server, &tokens[user]).await?;
            client.start_conversation().await?;
            client.turn(&script).await?;
            Ok(client)
        });
        sides.push((guarded, clients.await?, server, Vec::new()));
    }
    for _ in 0..11 {
        for (guarded, clients, server, rounds) in &mut sides {
            let cpu = server.process.cpu_meter();
            take_turns(clients, TURNS, &script).await?;
            if *guarded {
                let scrape = server
                    .http
                    .get(server.url("/metrics"))
                    .bearer_auth(METRICS_TOKEN);
                scrape.send().await?.error_for_status()?.bytes().await?;
            }
            rounds.push(cpu.used() / (count * TURNS) as u32);
        }
    }
    let [open, guarded]: [Duration; 2] = [0, 1].map(|side| median(sides[side].3.clone()));
    let added = (guarded.div_duration_f64(open) - 1.0) * 100.0;
    Ok(vec![
        Figure::time(
            format!("CPU per turn: {count} users with JWTs, metrics scraped"),
            guarded,
        ),
        Figure::new(
            "CPU per turn added by JWTs and metrics",
            Unit::Percent,
            added,
        )
        .goal(Goal::Under(10.0)),
    ])
}

async fn start(bench: &Bench<'_>, guarded: bool) -> Result<Server> {
    let launch = match guarded {
        false => bench.server()?,
        true => bench
            .server()?
            .variable("TURNWIRE_JWT_SECRET", SECRET)
            .variable("TURNWIRE_METRICS_TOKEN", METRICS_TOKEN)
            .flag("--user-turns-per-minute", "1000000"),
    };
    launch.start().await
}

/// Each is another user's.
fn tokens(count: usize, guarded: bool) -> Result<Vec<Option<String>>> {
    (0..count)
        .map(|_| guarded.then(new_user_token).transpose())
        .collect()
}

pub fn new_user_token() -> Result<String> {
    token_in_org("bench")
}

pub fn token_in_org(org: &str) -> Result<String> {
    let key = EncodingKey::from_secret(SECRET.as_bytes())?;
    let expiry = chrono::Utc::now().timestamp() + 3600;
    let claims = json!({"sub": uuid::Uuid::new_v4(), "org": org, "exp": expiry});
    Ok(jsonwebtoken::encode(&Header::default(), &claims, &key)?)
}

async fn connect(server: &Server, token: &Option<String>) -> Result<Client> {
    Client::connect(
        server,
        Handshake {
            token: token.as_deref(),
            extended: false,
            fragment: None,
        },
    )
    .await
}
