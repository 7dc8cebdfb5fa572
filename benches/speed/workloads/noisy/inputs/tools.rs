//! Inputs that make tools work hard or say much.

use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::super::noisy_user::{MIB, NoisyUser, call_tools, in_pieces};
use crate::client::Client;
use crate::model::{Plan, Script};
use crate::{Result, samples};

const ENDLESS: &str = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)";

pub async fn slow_sql(user: &NoisyUser<'_>) -> Result {
    let sql = format!("{ENDLESS} SELECT count(*) FROM c");
    let script = Script::new(Plan {
        calls: vec![("query_tables", json!({"sql": sql}))],
        tokens: 5,
        ..Plan::default()
    });
    let query = async |mut client: Client| {
        client.send(&script, &[]).await?;
        client.until("stream_chunk").await?;
        sleep(Duration::from_secs(4)).await;
        client
            .post(json!({"action": "cancel", "sessionId": client.session}))
            .await?;
        client.until("cancelled").await
    };
    user.on_clients(10, query).await.map(drop)
}

pub async fn file_search(user: &NoisyUser<'_>) -> Result {
    let (mut client, text) = (user.client().await?, samples::text(500));
    for number in 0..900 {
        let name = format!("{number}.txt");
        user.upload(&client.session, &name, text.clone())
            .await?
            .error_for_status()?;
    }
    let search = ("search_files", json!({"query": samples::HEADING}));
    call_tools(&mut client, vec![search]).await
}

pub async fn saved_query(user: &NoisyUser<'_>) -> Result {
    let sql = format!("{ENDLESS} SELECT hex(zeroblob(5000)) AS text FROM c LIMIT 48000");
    let mut client = user.client().await?;
    let save = ("query_tables", json!({"sql": sql, "save_as": "all.csv"}));
    call_tools(&mut client, vec![save]).await?;
    client.delete_conversation().await
}

pub async fn large_tool_replies(user: &NoisyUser<'_>) -> Result {
    let mut client = user.client().await?;
    call_tools(&mut client, vec![("export", json!({})); 16]).await?;
    client.delete_conversation().await
}

/// Sixteen results of 30 MiB, at once.
pub async fn large_mcp_results(user: &NoisyUser<'_>) -> Result {
    fetch_rows(user.client().await?, "orders__lookup_order", 16, 190_000).await
}

pub async fn large_http_mcp_results(user: &NoisyUser<'_>) -> Result {
    fetch_rows(user.client().await?, "remote__lookup_order", 16, 190_000).await
}

/// Results that are too small to leave the runtime's thread, in every turn that a user may run.
pub async fn many_mcp_results(user: &NoisyUser<'_>) -> Result {
    let fetch = async |client| fetch_rows(client, "orders__lookup_order", 32, 380).await;
    user.on_clients(10, fetch).await.map(drop)
}

async fn fetch_rows(mut client: Client, tool: &'static str, calls: usize, rows: usize) -> Result {
    let call = (tool, json!({"rows": rows}));
    call_tools(&mut client, vec![call; calls]).await?;
    client.delete_conversation().await
}

pub async fn parallel_reads(user: &NoisyUser<'_>) -> Result {
    let read = async |mut client: Client| {
        user.upload(&client.session, "a.txt", samples::text(100))
            .await?
            .error_for_status()?;
        call_tools(
            &mut client,
            vec![("read_file", json!({"name": "a.txt"})); 8],
        )
        .await
    };
    user.on_clients(10, read).await.map(drop)
}

pub async fn large_documents(user: &NoisyUser<'_>) -> Result {
    let pdf = bytes::Bytes::from(samples::pdf(20_000));
    let read = async |mut client: Client| {
        let upload = user.upload(&client.session, "a.pdf", in_pieces(&pdf));
        upload.await?.error_for_status()?;
        let text = ("read_file", json!({"name": "a.pdf"}));
        let page = ("read_file", json!({"name": "a.pdf", "page": 1}));
        call_tools(&mut client, vec![text, page]).await
    };
    user.on_clients(10, read).await.map(drop)
}

/// Eight calls at once, over HTTP and MCP, which each carry a file of 60 MiB as base64.
pub async fn inlined_files(user: &NoisyUser<'_>) -> Result {
    let mut client = user.client().await?;
    let upload = user.upload(
        &client.session,
        "a.bin",
        in_pieces(&vec![7; 60 * MIB].into()),
    );
    upload.await?.error_for_status()?;
    let tools = ["scan", "orders__lookup_order"].repeat(4).into_iter();
    let calls = tools.map(|tool| (tool, json!({"file": "a.bin"})));
    call_tools(&mut client, calls.collect()).await?;
    client.delete_conversation().await
}
