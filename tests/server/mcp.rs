//! MCP servers: scripted ones over HTTP, and real ones on the official SDK.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::watch;

use crate::support::*;

const WORKSHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp_servers/workshop.py");
const APPROVAL: &str = "write_confirmation_required";

fn served_names(request: &Value) -> Vec<&str> {
    let names = tools_offered(request)
        .into_iter()
        .map(|t| t["name"].as_str().unwrap());
    names.filter(|name| name.contains("__")).collect()
}

fn plain(name: &str, read_only: bool) -> Value {
    mcp_tool(name, read_only, json!({}))
}

#[tokio::test]
async fn tools_of_every_page_are_offered_and_their_results_reach_the_model() {
    let tools = ["orders.find", "count", "fail"].map(|name| plain(name, true));
    let host = mcp_host(tools.into(), |call| match call["name"].as_str().unwrap() {
        "orders.find" => mcp_text(&format!("found {}", call["arguments"]["id"])),
        "count" => json!({"content": [], "structuredContent": {"count": 3}}),
        _ => json!({"content": [{"type": "text", "text": "no stock"}], "isError": true}),
    })
    .await;
    let setup = Setup::scripted([
        calls("my_shop__orders_find", json!({"id": 7})),
        calls("my_shop__count", json!({})),
        calls("my_shop__fail", json!({})),
        says("Done."),
    ]);
    let servers = json!({
        "my shop": {"type": "http", "url": host.url, "headers": {"Authorization": "Bearer ${env:KEY}"}, "autoApprove": []},
        "off": {"command": "${NOT_SET}", "disabled": true},
        "missing": {"command": "no-such-program"},
    });
    let server = setup.await.env("KEY", "k1").mcp(servers).start().await;
    let turn = server.client().await.ask("go").await;
    assert_eq!(turn.tool_texts(), ["found 7", r#"{"count":3}"#, "no stock"]);
    assert_eq!(turn.tool_results()[2]["isError"], true);
    assert_eq!(
        served_names(&server.model().request(0).await.json),
        ["my_shop__orders_find", "my_shop__count", "my_shop__fail"]
    );
    let received = host.received();
    assert!(
        received
            .iter()
            .all(|r| r.headers["authorization"] == "Bearer k1")
    );
    assert_eq!(
        received
            .iter()
            .filter(|r| r.json["method"] == "initialize")
            .count(),
        1
    );
    let logged = async || server.setup.log().contains("no-such-program");
    eventually("the missing program to be named", logged).await;
}

#[tokio::test]
async fn a_call_needs_approval_unless_the_tool_is_read_only_or_the_config_says_otherwise() {
    let host = mcp_host(vec![plain("look", true), plain("pay", false)], |_| {
        mcp_text("ran")
    })
    .await;
    let cases = [
        ("usual__look", false),
        ("usual__pay", true),
        ("trusted__pay", false),
        ("trusted__look", true),
        ("doubted__look", true),
    ];
    let steps = cases
        .iter()
        .flat_map(|(tool, _)| [calls(tool, json!({})), says("Done.")]);
    let servers = json!({
        "usual": {"url": host.url},
        "trusted": {"url": host.url, "approval": false, "per_tool": {"look": {"approval": true}}},
        "doubted": {"url": host.url, "read_only": false},
    });
    let server = Setup::scripted(steps).await.mcp(servers).start().await;
    let mut client = server.client().await;
    for (tool, asks) in cases {
        client.send("send_message", json!({"message": "go"})).await;
        let mut turn = client.until(APPROVAL).await;
        assert_eq!(turn.last()["type"] == APPROVAL, asks, "{tool}");
        if asks {
            client
                .send("confirm_tool_action", json!({"approved": true}))
                .await;
            turn = client.rest_of_turn().await;
        }
        assert_eq!(turn.tool_texts(), ["ran"], "{tool}");
    }
}

#[tokio::test]
async fn a_server_that_hangs_holds_up_neither_the_start_nor_the_others() {
    let silent = Host::start(async |_| std::future::pending::<()>().await).await;
    let host = mcp_host(vec![plain("look", true)], |_| mcp_text("ran")).await;
    let setup = Setup::scripted([says("Hello.")])
        .await
        .flags("--mcp-wait-secs 0.01");
    let servers = json!({"a": {"url": silent.url}, "b": {"url": host.url}});
    let server = setup.mcp(servers).start().await;
    eventually("the list", async || {
        server.setup.log().contains("listed MCP tools")
    })
    .await;
    assert_eq!(server.client().await.ask("hi").await.text(), "Hello.");
    assert_eq!(
        served_names(&server.model().request(0).await.json),
        ["b__look"]
    );
}

#[tokio::test]
async fn a_turn_that_a_crash_cut_off_waits_for_a_server_that_is_coming_up() {
    let (open, is_open) = watch::channel(true);
    let host = Host::start(move |request| {
        let mut is_open = is_open.clone();
        async move {
            drop(is_open.wait_for(|open| *open).await);
            mcp_reply(&request, &[plain("look", true)], |_| mcp_text("ran"))
        }
    })
    .await;
    let (cut_off, _feed) = held();
    let setup = Setup::scripted([cut_off, calls("s__look", json!({})), says("Done.")]).await;
    let setup = setup
        .flags("--mcp-wait-secs 60")
        .mcp(json!({"s": {"url": host.url}}));
    let mut server = setup.start().await;
    server
        .client()
        .await
        .request("send_message", json!({"message": "go"}))
        .await;
    server.model().request(0).await;
    open.send_replace(false);
    server.restart().await;
    eventually("the turn to go on", async || {
        server.setup.log().contains("took up")
    })
    .await;
    open.send_replace(true);
    let last = server.model().request(2).await.json;
    assert_eq!(messages(&last).last().unwrap()["content"], "ran");
}

#[tokio::test]
async fn a_server_that_went_down_is_used_again_and_its_url_stays_secret() {
    let is_down = Arc::new(AtomicBool::new(false));
    let switch = is_down.clone();
    let host = Host::start(move |request| {
        std::future::ready(match &*request.path {
            _ if is_down.load(Ordering::SeqCst) => StatusCode::BAD_GATEWAY.into_response(),
            "/mcp/" => mcp_reply(&request, &[plain("look", true)], |_| mcp_text("ran")),
            _ => Redirect::temporary("/mcp/").into_response(),
        })
    })
    .await;
    let steps = (0..3).flat_map(|_| [calls("s__look", json!({})), says("Done.")]);
    let servers = json!({"s": {"url": format!("{}/mcp?key=hunter2", host.url)}});
    let server = Setup::scripted(steps).await.mcp(servers).start().await;
    let mut client = server.client().await;
    assert_eq!(client.ask("go").await.tool_texts(), ["ran"]);
    switch.store(true, Ordering::SeqCst);
    let turn = client.ask("go").await;
    assert!(
        turn.tool_texts()[0].starts_with("The MCP server \"s\""),
        "{turn:?}"
    );
    eventually("the log", async || server.setup.log().contains("is down")).await;
    switch.store(false, Ordering::SeqCst);
    let relisted = async || server.setup.log().matches("listed MCP tools").count() == 2;
    eventually("a new connection", relisted).await;
    assert_eq!(client.ask("go").await.tool_texts(), ["ran"]);
    assert!(!format!("{turn:?}{}", server.setup.log()).contains("hunter2"));
}

#[tokio::test]
async fn a_refused_listing_cuts_off_nobodys_running_call() {
    for is_http_refusal in [true, false] {
        let (release, released) = watch::channel(false);
        let is_listed = Arc::new(AtomicBool::new(false));
        let host = Host::start(move |request| {
            let (mut released, is_listed) = (released.clone(), is_listed.clone());
            async move {
                let (id, method) = (&request.json["id"], &request.json["method"]);
                if method == "tools/list" && is_listed.swap(true, Ordering::SeqCst) {
                    let error = json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32603, "message": "busy"}});
                    return match is_http_refusal {
                        true => StatusCode::TOO_MANY_REQUESTS.into_response(),
                        false => axum::Json(error).into_response(),
                    };
                }
                if method == "tools/call" {
                    let _ = released.wait_for(|is_released| *is_released).await;
                }
                mcp_reply(&request, &[plain("look", true)], |_| mcp_text("ran"))
            }
        })
        .await;
        let server = obedient()
            .await
            .mcp(json!({"s": {"url": host.url}}))
            .start()
            .await;
        let (mut patient, mut hasty) = (server.client().await, server.client().await);
        for client in [&mut patient, &mut hasty] {
            let order = json!(["s__look", {}]).to_string();
            client.send("send_message", json!({"message": order})).await;
        }
        let is_call = |request: &&Received| request.json["method"] == "tools/call";
        eventually("both calls", async || {
            host.received().iter().filter(is_call).count() == 2
        })
        .await;
        // A cancelled call makes the server list the tools again.
        hasty.send("cancel", json!({})).await;
        eventually("the log", async || {
            server.setup.log().contains("refused to list")
        })
        .await;
        release.send_replace(true);
        assert_eq!(patient.rest_of_turn().await.tool_texts(), ["ran"]);
        assert_lacks(server.setup.log(), "is down");
    }
}

#[tokio::test]
async fn a_bad_config_stops_the_start_and_names_the_setting() {
    for (entry, named) in [
        (json!({}), "mcpServers.s: needs either"),
        (json!("hunter2"), "mcpServers.s: expected an object"),
        (
            json!({"command": "x", "args": "hunter2"}),
            "mcpServers.s.args",
        ),
        (
            json!({"command": "x", "env": {"K": "${NOT_SET}"}}),
            "s.env.K: the environment variable NOT_SET",
        ),
        (json!({"url": "ftp://hunter2"}), "mcpServers.s.url"),
        (
            json!({"url": "http://127.0.0.1", "type": "sse"}),
            "streamable HTTP",
        ),
        (
            json!({"url": "http://127.0.0.1", "headers": {"K": "hunter2\n"}}),
            "s.headers.K",
        ),
        (
            json!({"command": "x", "per_tool": {"t": {"files": {"f": "zip"}}}}),
            "s.per_tool.t.files.f",
        ),
    ] {
        let said = Setup::demo().mcp(json!({"s": entry})).refusal().await;
        assert!(said.contains(named) && !said.contains("hunter2"), "{said}");
    }
}

/// A process that has ended and waits to be reaped is not running.
fn is_running(process: &str) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.trim()));
    status.is_ok_and(|status| !status.contains("(zombie)"))
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_child_that_never_answers_ends_with_the_server() {
    let script = "echo $$ > pid.new; mv pid.new pid; exec sleep 600";
    let servers = json!({"s": {"command": "sh", "args": ["-c", script]}});
    let mut server = Setup::demo().mcp(servers).start().await;
    let pid = server.setup.folder.path().join("pid");
    eventually("the child", async || pid.exists()).await;
    let child = std::fs::read_to_string(pid).unwrap();
    assert!(is_running(&child));
    server.signal("TERM");
    assert!(server.exited().await.success());
    eventually("the child to end", async || !is_running(&child)).await;
}

#[tokio::test]
#[ignore = "needs mcp-server-time"]
async fn the_published_time_server_answers_the_first_turn() {
    let servers = json!({"time": {"command": "mcp-server-time"}});
    let server = obedient().await.mcp(servers).start().await;
    let zone = json!({"timezone": "Asia/Tokyo"});
    let time = call(&mut server.client().await, "time__get_current_time", zone).await;
    assert!(time.contains("+09:00"), "{time}");
}

#[tokio::test]
#[ignore = "needs Python with mcp"]
async fn a_child_starts_once_sees_no_secret_is_restarted_and_ends_with_the_server() {
    let entry =
        json!({"command": "python", "args": [WORKSHOP], "env": {"GIVEN": "${SOURCE}", "PORT": 5}});
    let setup = obedient()
        .await
        .env("TURNWIRE_API_KEY", "hunter2")
        .env("SOURCE", "yes");
    let mut server = setup.mcp(json!({"w": entry})).start().await;
    let client = &mut server.client().await;
    let first = call(client, "w__process_id", json!({})).await;
    for (name, value) in [
        ("GIVEN", "yes"),
        ("PORT", "5"),
        ("SOURCE", "unset"),
        ("TURNWIRE_API_KEY", "unset"),
    ] {
        assert_eq!(
            call(client, "w__variable", json!({"name": name})).await,
            value
        );
    }
    assert_eq!(call(client, "w__process_id", json!({})).await, first);

    let died = call(client, "w__die", json!({})).await;
    assert_eq!(died, "The MCP server \"w\" did not answer.");
    let second = call(client, "w__process_id", json!({})).await;
    assert!(
        second != first && is_running(&second) && !is_running(&first),
        "{second}"
    );

    server.upload(client, "Grüße.txt", "hello").await;
    let wrote = call(client, "w__shout", json!({"file_path": "Grüße.txt"})).await;
    assert!(wrote.starts_with("Wrote Grüße-loud.txt\n"), "{wrote}");
    let turn = client
        .ask(r#"["send_file", {"names": ["Grüße-loud.txt"]}]"#)
        .await;
    assert_eq!(
        turn.delivered().await,
        [("Grüße-loud.txt", b"HELLO".to_vec())]
    );
    let cache = server.data_dir().join("cache");
    eventually("the copies to go", async || files_under(&cache).is_empty()).await;

    server.signal("TERM");
    assert!(server.exited().await.success());
    assert!(!is_running(&second));
}

#[tokio::test]
#[ignore = "needs Python with mcp"]
async fn the_sdk_over_stdio() {
    works_with_the_sdk(json!({"command": "python", "args": [WORKSHOP]})).await;
}

#[tokio::test]
#[ignore = "needs Python with mcp"]
async fn the_sdk_over_http() {
    works_over_http("http").await;
}

#[tokio::test]
#[ignore = "needs Python with mcp"]
async fn the_sdk_over_http_with_no_handshake() {
    works_over_http("stateless").await;
}

async fn works_over_http(mode: &str) {
    let mut python = tokio::process::Command::new("python");
    python.args([WORKSHOP, mode]).stdout(Stdio::piped());
    let mut child = python.kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let port = lines.next_line().await.unwrap().unwrap();
    works_with_the_sdk(json!({"url": format!("http://127.0.0.1:{port}/mcp")})).await;
}

async fn works_with_the_sdk(entry: Value) {
    let mut hasty = entry.clone();
    hasty["timeout_secs"] = json!(0.2);
    let servers = json!({"w": entry, "hasty": hasty});
    let server = obedient().await.mcp(servers).start().await;
    let client = &mut server.client().await;

    let watcher = &mut server.v1_client().await;
    watcher
        .send("send_message", json!({"message": r#"["w__sand", {}]"#}))
        .await;
    let seen = watcher.until("tool_progress").await;
    assert_eq!(seen.last()["data"]["message"], "coarse grit");
    watcher.send("cancel", json!({})).await;
    assert_eq!(watcher.rest_of_turn().await.last()["type"], "cancelled");

    server.upload(client, "abc.txt", "abc").await;
    let sum = call(client, "w__checksum", json!({"file_base64": "abc.txt"})).await;
    assert!(sum.starts_with("ba7816bf8f01cfea"), "{sum}");
    server.upload(client, "dot.png", png(4, 4)).await;
    call(client, "w__mirror", json!({"image_base64": "dot.png"})).await;
    let turn = client
        .ask(r#"["send_file", {"names": ["mirror.png", "q1.csv"]}]"#)
        .await;
    assert_eq!(
        turn.delivered().await,
        [
            ("mirror.png", png(4, 4)),
            ("q1.csv", b"a,b\n1,2\n".to_vec())
        ]
    );

    let marks = server.setup.folder.path();
    let wait = json!(["w__wait", {"marks": marks}]).to_string();
    let request = client.send("send_message", json!({"message": wait})).await;
    eventually("the call", async || marks.join("started").exists()).await;
    client.send("cancel", json!({"requestId": request})).await;
    assert_eq!(client.rest_of_turn().await.last()["type"], "cancelled");
    eventually("the cancel", async || marks.join("cancelled").exists()).await;
    let late = call(client, "hasty__wait", json!({"marks": marks})).await;
    assert_eq!(late, "The tool timed out after 200ms.");

    call(client, "w__ruler", json!({"marks": 100_000})).await;
    let request = server.model().received().pop().unwrap().json;
    let messages = request["messages"].as_array().unwrap();
    let start = messages.last().unwrap()["content"].as_str().unwrap();
    let name = start.rsplit('"').nth(1).unwrap();
    let send = json!(["send_file", {"names": [name]}]).to_string();
    let turn = client.ask(&send).await;
    let marks: Vec<_> = (0..100_000).map(|mark| mark.to_string()).collect();
    assert!(turn.delivered().await == [(name, marks.join(" ").into_bytes())]);

    for (tool, said) in [
        ("w__protocol", "2026-07-28"),
        ("w__resume", "resumed"),
        ("w__rows", r#"{"result":[{"a":1},{"a":2}]}"#),
        (
            "w__refuse",
            "The tool gave an error: No such order\n{\"known\":[7,8]}",
        ),
    ] {
        assert_eq!(call(client, tool, json!({})).await, said);
    }
    let turn = client
        .ask(r#"["w__successor", {"number": 25000000000000000001}]"#)
        .await;
    assert_eq!(
        turn.tool_texts(),
        ["Counted.\n{\"next\":25000000000000000002}"]
    );
    let request = server.model().received().pop().unwrap().json;
    assert_holds(&request["messages"][0]["content"], "Measure twice.");
    assert!(!served_names(&request).contains(&"w__redraw"));

    // The first change is announced. The second shows only when the list's `ttlMs` has run out.
    for (tool, new) in [("w__grow", "w__sprout"), ("w__grow_silently", "w__shoot")] {
        call(client, tool, json!({})).await;
        let offers_it = async || {
            client.ask("hi").await;
            let last = server.model().received().pop().unwrap();
            served_names(&last.json).contains(&new)
        };
        eventually("the new tool", offers_it).await;
    }
}
