//! The operator's lists and sums, over the conversations of many users.

use serde_json::{Value, json};

use super::access::{SECRET, token_in_org};
use super::cluster::replica;
use super::load::{for_each, take_turns, typical_time};
use super::{Bench, Figures};
use crate::Result;
use crate::client::Client;
use crate::figure::{Figure, Goal};
use crate::model::Script;
use crate::server::{Launch, Server};

const ADMIN_TOKEN: &str = "a-token-that-only-this-benchmark-uses";
const ORGS: usize = 200;
const CONVERSATIONS_PER_USER: usize = 10;
/// Each turn stores two messages.
const TURNS: usize = 5;

pub async fn on_sqlite(bench: &Bench<'_>) -> Figures {
    measure(bench, bench.server()?, "SQLite").await
}

pub async fn on_postgres(bench: &Bench<'_>) -> Figures {
    measure(bench, replica(bench)?, "Postgres").await
}

async fn measure(bench: &Bench<'_>, launch: Launch, database: &str) -> Figures {
    let launch = launch
        .variable("TURNWIRE_JWT_SECRET", SECRET)
        .variable("TURNWIRE_ADMIN_TOKEN", ADMIN_TOKEN);
    let server = launch.start().await?;
    let users = bench.scaled(10_000);
    for_each(users, async |user| fill(&server, user).await).await?;
    server.process.settle().await;

    let listed = get(&server, "conversations?rating=down").await?;
    let rated = &listed["conversations"][0];
    let user = rated["user"]["id"]
        .as_str()
        .ok_or("no rated conversation")?;
    let lists = [
        "",
        "org=org-0",
        &format!("user={user}"),
        "agent=default",
        "agent=default&org=org-1",
        "rating=down",
        "rating=down&org=org-1",
        "outcome=completed",
        "outcome=failed",
        "outcome=waiting",
        "outcome=running",
    ];
    let lists = lists.map(|filter| format!("conversations?{filter}"));
    let sums = ["org", "user", "agent", "model", "day"].into_iter();
    let sums = sums.flat_map(|by| ["", "&org=org-0"].map(|org| format!("usage?by={by}{org}")));
    let id = rated["conversationId"].as_str().unwrap_or_default();
    let messages = users * CONVERSATIONS_PER_USER * TURNS * 2;
    let mut figures = Vec::new();
    for (name, paths) in [
        ("The admin's list, p50 of the slowest filter", lists.into()),
        ("Usage, p50 of the slowest grouping", sums.collect()),
        ("A transcript, p50", vec![format!("conversations/{id}")]),
    ] {
        let mut slowest = std::time::Duration::ZERO;
        for path in &paths {
            let time = typical_time(21, async |_| get(&server, path).await.map(drop));
            slowest = slowest.max(time.await?);
        }
        let name = format!("{name}: {messages} messages on {database}");
        figures.push(Figure::time(name, slowest).goal(Goal::under_millis(50)));
    }
    Ok(figures)
}

/// Half of the users are in one large org, and each of those rates a turn.
async fn fill(server: &Server, user: usize) -> Result {
    let org = if user.is_multiple_of(2) {
        0
    } else {
        user % ORGS
    };
    let mut client = Client::open_as(server, &token_in_org(&format!("org-{org}"))?).await?;
    for _ in 0..CONVERSATIONS_PER_USER {
        client.start_conversation().await?;
        take_turns(std::slice::from_mut(&mut client), TURNS, &Script::burst(40)).await?;
    }
    if org == 0 {
        let session = client.session.clone();
        let history =
            json!({"action": "get_conversation_messages", "sessionId": session, "limit": 2});
        // A turn's id is that of the user's message.
        let turn = client.request(history).await?["messages"][1]["id"].take();
        let rate =
            json!({"action": "rate_turn", "sessionId": session, "turnId": turn, "rating": "down"});
        client.request(rate).await?;
    }
    Ok(())
}

async fn get(server: &Server, path: &str) -> Result<Value> {
    let request = server.http.get(server.url(&format!("/v1/admin/{path}")));
    let reply = request.bearer_auth(ADMIN_TOKEN).send().await?;
    Ok(reply.error_for_status()?.json().await?)
}
