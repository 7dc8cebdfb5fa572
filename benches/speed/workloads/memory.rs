//! What sockets cost while nothing moves on them.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::load::warm_clients;
use super::{Bench, Figures};
use crate::figure::Figure;
use crate::figure::Goal::TimesLowerThanPeer;
use crate::model::Script;

pub async fn idle_sockets(bench: &Bench<'_>) -> Figures {
    let count = bench.scaled(5000);
    let server = bench.server()?.start().await?;
    let _first = warm_clients(&server, 1).await?;
    let before = server.process.memory();
    let _idle = warm_clients(&server, count).await?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let each = server.process.memory().saturating_sub(before) / count as u64;
    let name = format!("Memory per socket: {count} idle sockets, each after one turn");
    Ok(vec![
        Figure::bytes(name, each).goal(TimesLowerThanPeer(20.0)),
    ])
}

pub async fn stalled_readers(bench: &Bench<'_>) -> Figures {
    let tokens = bench.scaled(100_000);
    let script = Script::burst(tokens);
    let server = bench.server()?.start().await?;
    let mut clients = warm_clients(&server, 8).await?;
    let before = server.process.reset_peak()?;
    for client in &mut clients {
        client.send(&script, &[]).await?;
    }
    server.process.settle().await;
    let growth = server.process.peak_memory().saturating_sub(before);
    // Dropping text would save memory too, so the readers must still get all of it.
    try_join_all(clients.iter_mut().map(|client| client.reply(&script))).await?;
    let name = format!("Memory growth: 8 clients stop reading a {tokens}-token reply");
    Ok(vec![
        Figure::bytes(name, growth).goal(TimesLowerThanPeer(100.0)),
    ])
}
