//! Steps that call the host's tools or search its documents.

use std::time::Instant;

use futures_util::future::try_join_all;
use serde_json::json;

use super::access::{SECRET, token_in_org};
use super::load::{time_steps, warm_clients};
use super::{Bench, Figures};
use crate::client::Client;
use crate::figure::{Figure, Goal, median, percentile};
use crate::mcp;
use crate::model::{Model, TOOL_NAME, TOOL_RESULT};
use crate::samples;
use crate::server::Launch;

const CALLS_A_TURN: usize = 5;

pub fn http_tool_config(model: &Model) -> String {
    format!(
        r#"[tools.{TOOL_NAME}]
description = "Find an order by its id."
url = "{}"
parameters = {{ type = "object", properties = {{ id = {{ type = "string" }} }} }}
read_only = true"#,
        model.tool_url()
    )
}

pub async fn over_http(bench: &Bench<'_>) -> Figures {
    let config = http_tool_config(bench.model);
    let launch = bench.server()?.file("turnwire.toml", &config)?;
    instant_tool(bench, launch, TOOL_NAME, "an HTTP tool").await
}

pub async fn over_mcp(bench: &Bench<'_>) -> Figures {
    let orders = mcp::on_stdio(&["taskset", "-c", &bench.cores.load.to_string()])?;
    let config = json!({"mcpServers": {"orders": orders}}).to_string();
    let launch = bench.server()?.file("mcp.json", &config)?;
    instant_tool(
        bench,
        launch.flag("--mcp-config", "mcp.json"),
        "orders__lookup_order",
        "an MCP tool",
    )
    .await
}

async fn instant_tool(
    bench: &Bench<'_>,
    launch: Launch,
    tool: &'static str,
    kind: &str,
) -> Figures {
    let server = launch.start().await?;
    let mut client = warm_clients(&server, 1).await?.remove(0);
    let cpu = server.process.cpu_meter();
    let mut steps = Vec::new();
    for _ in 0..bench.scaled(60) {
        let calls = (0..CALLS_A_TURN).map(|order| (tool, json!({"id": format!("A-{order}")})));
        client.start_conversation().await?;
        steps.extend(time_steps(&mut client, calls.collect(), TOOL_RESULT).await?);
    }
    let cpu = cpu.used() / steps.len() as u32;
    Ok(vec![
        Figure::time(
            format!("A step with {kind} that answers at once, p50"),
            median(steps),
        )
        .goal(Goal::under_millis(1)),
        Figure::time(format!("CPU per step with {kind}"), cpu),
    ])
}

pub async fn knowledge(bench: &Bench<'_>) -> Figures {
    let count = bench.scaled(10_000);
    let folder = bench.folder()?;
    let documents = folder.path().join("knowledge");
    std::fs::create_dir(&documents)?;
    let mut random = fastrand::Rng::with_seed(4);
    for number in 0..count {
        std::fs::write(
            documents.join(format!("article-{number}.md")),
            article(&mut random),
        )?;
    }
    let mut search = async |client: &mut Client| {
        let call = |_| {
            (
                "knowledge_search",
                json!({"query": samples::words(&mut random, 6)}),
            )
        };
        client.start_conversation().await?;
        time_steps(client, (0..CALLS_A_TURN).map(call).collect(), "article-").await
    };

    let began = Instant::now();
    let server = bench
        .server_in(folder)?
        .flag("--knowledge-dir", documents)
        .start()
        .await?;
    let mut client = Client::open(&server).await?;
    search(&mut client).await?;
    let indexing = began.elapsed();
    let mut steps = Vec::new();
    for _ in 0..40 {
        steps.extend(search(&mut client).await?);
    }
    let step = format!("A `knowledge_search` step over {count} documents");
    Ok(vec![
        Figure::time(format!("{step}, p50"), median(steps.clone())).goal(Goal::under_millis(10)),
        Figure::time(format!("{step}, p99"), percentile(steps, 0.99)).goal(Goal::under_millis(10)),
        Figure::time(
            format!("Start to the first answer from {count} documents"),
            indexing,
        ),
        Figure::bytes(
            format!("Memory with {count} documents"),
            server.process.memory(),
        ),
    ])
}

/// Each org's documents are added through the admin API, and then each org searches once.
pub async fn knowledge_of_orgs(bench: &Bench<'_>) -> Figures {
    const DOCUMENTS: usize = 100;
    let (orgs, mut random) = (bench.scaled(1000), fastrand::Rng::with_seed(5));
    let launch = bench.server()?.variable("TURNWIRE_JWT_SECRET", SECRET);
    let server = launch
        .variable("TURNWIRE_ADMIN_TOKEN", SECRET)
        .start()
        .await?;
    let began = Instant::now();
    for org in 0..orgs {
        let put = |number| {
            let url = server.url(&format!(
                "/v1/admin/knowledge/article-{number}.md?org={org}"
            ));
            let request = server
                .http
                .put(url)
                .bearer_auth(SECRET)
                .body(article(&mut random));
            async { request.send().await?.error_for_status() }
        };
        try_join_all((0..DOCUMENTS).map(put)).await?;
    }
    let (adding, mut steps) = (began.elapsed(), Vec::new());
    for org in 0..orgs {
        let mut client = Client::open_as(&server, &token_in_org(&org.to_string())?).await?;
        let search = (
            "knowledge_search",
            json!({"query": samples::words(&mut random, 6)}),
        );
        steps.extend(time_steps(&mut client, vec![search], "article-").await?);
    }
    let step = format!("A `knowledge_search` step, {orgs} orgs of {DOCUMENTS} documents");
    Ok(vec![
        Figure::time(format!("{step}, p50"), median(steps.clone())).goal(Goal::under_millis(10)),
        Figure::time(format!("{step}, p99"), percentile(steps, 0.99)).goal(Goal::under_millis(10)),
        Figure::time("Adding them all", adding),
        Figure::bytes("Memory with them", server.process.memory()),
    ])
}

fn article(random: &mut fastrand::Rng) -> String {
    let paragraphs: Vec<_> = (0..random.usize(1..12))
        .map(|_| samples::words(random, 60))
        .collect();
    paragraphs.join(".\n\n")
}
