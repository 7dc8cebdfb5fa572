//! Turns over server-sent events, against TensorZero's gateway. Each turn is a new conversation.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::json;

use super::gateway::Target;
use super::load::{for_each, stagger};
use super::{Bench, Figures};
use crate::Result;
use crate::figure::Figure;
use crate::figure::Goal::TimesLowerThanPeer;
use crate::model::Script;
use crate::server::Program;

const TOKENS: usize = 200;
const PATIENCE: Duration = Duration::from_secs(120);

pub async fn burst(bench: &Bench<'_>) -> Figures {
    let (count, tokens) = (bench.scaled(64), bench.scaled(TOKENS));
    let script = Script::burst(tokens);
    let cpu = cpu_per_turn(bench, count, 20, &script).await?;
    let name = format!(
        "CPU per turn over SSE against TensorZero: {count} clients, {tokens}-token replies in a burst"
    );
    Ok(vec![Figure::time(name, cpu).goal(TimesLowerThanPeer(8.0))])
}

pub async fn paced(bench: &Bench<'_>) -> Figures {
    let count = bench.scaled(200);
    let cpu = cpu_per_turn(bench, count, 2, &Script::paced(TOKENS)).await?;
    let name = format!(
        "CPU per turn over SSE against TensorZero: {count} clients, {TOKENS}-token replies at 50 tokens/s"
    );
    Ok(vec![Figure::time(name, cpu).goal(TimesLowerThanPeer(2.0))])
}

async fn cpu_per_turn(
    bench: &Bench<'_>,
    clients: usize,
    turns: usize,
    script: &Script,
) -> Result<Duration> {
    let target = Target::start(bench, bench.folder()?, &bench.model.url()).await?;
    let turn = async |script: &Script| {
        let body = match bench.program {
            Program::Turnwire => json!({"message": script.message()}),
            Program::Peer => {
                Target::completion(json!([{"role": "user", "content": script.message()}]))
            }
        };
        target.turn(body.to_string().into(), script).await
    };
    let warm_up = Script::burst(20);
    for_each(clients, async |_| turn(&warm_up).await).await?;
    target.process.settle().await;
    let cpu = target.process.cpu_meter();
    let talk = async |index| -> Result {
        if script.plan.gap.is_some() {
            stagger(index, clients).await;
        }
        for _ in 0..turns {
            tokio::time::timeout(PATIENCE, turn(script)).await??;
        }
        Ok(())
    };
    try_join_all((0..clients).map(talk)).await?;
    target.process.settle().await;
    Ok(cpu.used() / (clients * turns) as u32)
}
