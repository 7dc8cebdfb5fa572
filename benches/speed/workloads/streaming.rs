//! The cost of plain text turns.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;

use super::load::{cpu_per_turn, stagger, warm_clients};
use super::{Bench, Figures};
use crate::Result;
use crate::client::Client;
use crate::figure::Goal::TimesLowerThanPeer;
use crate::figure::{Figure, Goal, median, percentile};
use crate::model::{Plan, Script};
use crate::server::Launch;

pub async fn burst(bench: &Bench<'_>) -> Figures {
    let figure = burst_on(bench, bench.server()?, "CPU per turn").await?;
    Ok(vec![figure.goal(TimesLowerThanPeer(10.0))])
}

pub async fn providers(bench: &Bench<'_>) -> Figures {
    let mut figures = Vec::new();
    for provider in ["openai", "openai-responses", "anthropic"] {
        let launch = bench.server()?.flag("--provider", provider);
        figures.push(burst_on(bench, launch, &format!("CPU per turn by `{provider}`")).await?);
    }
    Ok(figures)
}

pub async fn burst_on(bench: &Bench<'_>, launch: Launch, title: &str) -> Result<Figure> {
    let (count, tokens) = (bench.scaled(64), bench.scaled(200));
    let server = launch.start().await?;
    let mut clients = warm_clients(&server, count).await?;
    let cpu = cpu_per_turn(&server, &mut clients, 20, tokens).await?;
    Ok(Figure::time(
        format!("{title}: {count} clients, {tokens}-token replies in a burst"),
        cpu,
    ))
}

/// A client that sends right after it has read delays its next ACK, and a server without
/// `TCP_NODELAY` waits 40 ms for that. After a pause it does not, so both cases are shown.
pub async fn first_token(bench: &Bench<'_>) -> Figures {
    let server = bench.server()?.start().await?;
    let mut client = warm_clients(&server, 1).await?.remove(0);
    let script = Script::burst(bench.scaled(20));
    let mut median_wait = async |turns, pause: Option<Duration>| -> Result<_> {
        let mut waits = Vec::new();
        for _ in 0..turns {
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            let asked = Instant::now();
            waits.push(client.turn(&script).await?.arrivals[0].0 - asked);
        }
        Ok(median(waits))
    };
    let name = "Time to first token, p50: 1 client";
    let at_once = median_wait(40, None).await?;
    let after_pause = median_wait(11, Some(Duration::from_millis(100))).await?;
    Ok(vec![
        Figure::time(name, at_once),
        Figure::time(format!("{name} that pauses between turns"), after_pause)
            .goal(TimesLowerThanPeer(2.0)),
    ])
}

pub async fn slow_disk(bench: &Bench<'_>) -> Figures {
    let server = bench.server_on_slow_disk()?.start().await?;
    let mut client = warm_clients(&server, 1).await?.remove(0);
    let script = Script::new(Plan {
        tokens: 20,
        delay: Some(Duration::from_millis(50)),
        ..Plan::default()
    });
    let mut added = Vec::new();
    for _ in 0..bench.scaled(41) {
        let asked = Instant::now();
        let waited = client.turn(&script).await?.reached(1) - asked;
        added.push(waited - script.log().last_delay);
    }
    let name =
        "Delay added to the first token, p50: syncs of 5 ms, a model that begins after 50 ms";
    Ok(vec![
        Figure::time(name, median(added)).goal(Goal::under_millis(1)),
    ])
}

pub async fn paced(bench: &Bench<'_>) -> Figures {
    const TOKENS: usize = 100;
    /// The wait for a delayed ACK holds up only the first few tokens of a reply.
    const OPENING: usize = 5;
    let count = bench.scaled(400);
    let server = bench.server()?.start().await?;
    let mut clients = warm_clients(&server, count).await?;
    let cpu = server.process.cpu_meter();
    let listen = async |index, client: &mut Client| -> Result<_> {
        stagger(index, count).await;
        let mut replies = Vec::new();
        for _ in 0..2 {
            let script = Script::paced(TOKENS);
            client.start_conversation().await?;
            replies.push(client.turn(&script).await?.token_delays(&script));
        }
        Ok(replies)
    };
    let streams = clients
        .iter_mut()
        .enumerate()
        .map(|(index, client)| listen(index, client));
    let replies = try_join_all(streams).await?.concat();
    let cpu = cpu.used() / (replies.len() * TOKENS) as u32;
    let p99_from = |first: usize| {
        let delays = replies.iter().flat_map(|delays| &delays[first..]);
        percentile(delays.copied().collect(), 0.99)
    };
    let load = format!("{count} streams at 50 tokens/s");
    let delay = format!("Delay added to a token, p99: {load}");
    Ok(vec![
        Figure::time(format!("CPU per token: {load}"), cpu).goal(TimesLowerThanPeer(2.0)),
        Figure::time(&delay, p99_from(0)).goal(TimesLowerThanPeer(15.0)),
        Figure::time(
            format!("{delay}, past each reply's first {OPENING} tokens"),
            p99_from(OPENING),
        ),
    ])
}

pub async fn long_conversations(bench: &Bench<'_>) -> Figures {
    let turns = bench.scaled(200);
    let server = bench.server()?.start().await?;
    let mut clients = warm_clients(&server, 8).await?;
    let cpu = cpu_per_turn(&server, &mut clients, turns, 20).await?;
    let name = format!("CPU per turn: 8 conversations of {turns} turns");
    Ok(vec![Figure::time(name, cpu).goal(TimesLowerThanPeer(6.0))])
}
