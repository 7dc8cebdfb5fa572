//! One user, within their limits, against the others.

use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use crate::limits::{assert_limited, guarded};
use crate::support::*;

const QUOTA: &str = "user-upload-per-day";
const ENDLESS: &str = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)";

/// A model that calls the tool for each user message, and then says "Done."
async fn calling(tool: &'static str, arguments: fn(&str) -> Value) -> Setup {
    let answer = move |request: &Value| match messages(request).pop().unwrap() {
        last if last["role"] == "user" && last["content"] != "chat" => {
            calls(tool, arguments(last["content"].as_str().unwrap()))
        }
        _ => says("Done."),
    };
    Setup::with_model(model(answer).await).with_jwt_secret()
}

/// Sends the head of an upload and the start of its body.
async fn begin_upload(
    server: &TestServer,
    client: &Client,
    length: usize,
) -> tokio::net::TcpStream {
    let (session, token) = (
        client.session["sessionId"].as_str().unwrap(),
        token_of("alice"),
    );
    let start = format!(
        "POST /v1/sessions/{session}/files?name=a.txt&token={token} HTTP/1.1\r\nhost: localhost\r\n\
         connection: close\r\ncontent-length: {length}\r\n\r\n{}",
        "a".repeat(1024)
    );
    let stream = tokio::net::TcpStream::connect(&server.url["http://".len()..]).await;
    let mut stream = stream.unwrap();
    stream.write_all(start.as_bytes()).await.unwrap();
    stream
}

async fn status_of(mut stream: tokio::net::TcpStream) -> String {
    let mut response = Vec::new();
    let _ = within_patience("a response", tokio::io::copy(&mut stream, &mut response)).await;
    String::from_utf8_lossy(&response[9..12]).into_owned()
}

#[tokio::test]
async fn ten_turns_of_slow_sql_leave_a_worker_for_another_user() {
    let setup = calling("query_tables", |sql| json!({"sql": sql})).await;
    let server = setup.flags("--sql-secs 600").start().await;
    let mut slow = Vec::new();
    for _ in 0..10 {
        let mut alice = server.client_as(&token_of("alice")).await;
        let message = format!("{ENDLESS} SELECT count(*) FROM c");
        alice
            .send("send_message", json!({"message": message}))
            .await;
        alice.until("stream_chunk").await;
        slow.push(alice);
    }
    let mut bob = server.client_as(&token_of("bob")).await;
    let turn = bob.ask("SELECT 6 * 7 AS n").await;
    assert!(turn.tool_texts()[0].contains("42"), "{turn:?}");
}

#[tokio::test]
async fn approvals_that_are_answered_together_run_within_the_limits() {
    let gate = Arc::new(Semaphore::new(0));
    let opened = gate.clone();
    let host = Host::start(move |_| {
        let gate = opened.clone();
        async move { gate.acquire().await.map(|_| "refunded").unwrap() }
    })
    .await;
    let setup = calling("refund", |_| json!({})).await;
    let setup = setup.toml(host.tool("refund", false));
    let server = setup.flags("--user-turns 2 --max-turns 5").start().await;
    let mut parked = Vec::new();
    for _ in 0..8 {
        let mut alice = server.client_as(&token_of("alice")).await;
        alice.send("send_message", json!({"message": "Go"})).await;
        alice.until("write_confirmation_required").await;
        parked.push(alice);
    }
    for alice in &mut parked {
        alice
            .send("confirm_tool_action", json!({"approved": true}))
            .await;
        alice.until("immediate_response").await;
    }
    host.request(1).await;
    let mut bob = server.client_as(&token_of("bob")).await;
    assert_eq!(bob.ask("chat").await.text(), "Done.");
    let mut again = server.client_as(&token_of("alice")).await;
    assert_limited(again.ask("chat").await.last(), "user-turns", 2);
    assert_eq!(host.received().len(), 2);

    let mut waiting = parked.pop().unwrap();
    waiting.send("cancel", json!({})).await;
    assert_eq!(waiting.rest_of_turn().await.last()["type"], "cancelled");
    gate.add_permits(8);
    for alice in &mut parked {
        assert_eq!(alice.rest_of_turn().await.text(), "Done.");
    }
    assert_eq!(host.received().len(), 7);
}

#[tokio::test]
async fn files_that_tools_make_count_against_the_quota() {
    let save = |rows: &str| {
        let sql = format!("{ENDLESS} SELECT hex(zeroblob(500)) AS text FROM c LIMIT {rows}");
        json!({"sql": sql, "save_as": format!("{rows}.csv")})
    };
    let setup = calling("query_tables", save).await.embedded_only();
    let server = setup.flags("--user-upload-per-day 1MiB").start().await;
    let mut alice = server.client_as(&token_of("alice")).await;
    for (rows, expected) in [
        ("5000", QUOTA),
        ("600", "Saved"),
        ("601", QUOTA),
        ("100", "Saved"),
    ] {
        let turn = alice.ask(rows).await;
        assert!(turn.tool_texts()[0].contains(expected), "{rows}: {turn:?}");
    }
    eventually("only the saved files", async || server.blobs().len() == 2).await;
}

#[tokio::test]
async fn text_and_sessions_count_against_the_quota_through_a_restart() {
    let mut server = guarded("--user-upload-per-day 10KiB").await;
    let mut alice = server.client_as(&token_of("alice")).await;
    for _ in 0..2 {
        alice.ask(&"a".repeat(6000)).await.result();
    }
    assert_limited(alice.ask("more").await.last(), QUOTA, 86_400);

    let mut bob = server.connect_as(&token_of("bob")).await.unwrap();
    for _ in 0..19 {
        bob.create_session(json!({})).await;
    }
    server.signal("TERM");
    server.exited().await;
    server.restart().await;
    let mut bob = server.connect_as(&token_of("bob")).await.unwrap();
    let refusal = bob.request("create_conversation_session", json!({"agentId": AGENT_ID}));
    assert_limited(&refusal.await, QUOTA, 86_400);
    server
        .client_as(&token_of("carol"))
        .await
        .ask("hi")
        .await
        .result();
}

#[tokio::test]
async fn titles_and_comments_count_against_the_quota() {
    let server = guarded("--user-upload-per-day 2KiB").await;
    let ask = async |user| {
        let request = reqwest::Client::new().post(format!("{}/v1/turns", server.url));
        let request = request.bearer_auth(token_of(user));
        let sent = request.json(&json!({"message": "hi"})).send();
        let turn: Value = sent.await.unwrap().json().await.unwrap();
        let mut client = server.connect_as(&token_of(user)).await.unwrap();
        let resume = json!({"conversationId": turn["conversationId"]});
        client.create_session(resume).await;
        (client, turn)
    };
    for action in ["rename_conversation", "rate_turn"] {
        let ((mut client, turn), text) = (ask(action).await, "a".repeat(50));
        let fields = json!({"conversationId": turn["conversationId"], "title": text,
            "turnId": turn["turnId"], "rating": "up", "comment": text});
        assert_eq!(client.request(action, fields.clone()).await["status"], 200);
        for _ in 0..40 {
            client.request(action, fields.clone()).await;
        }
        assert_limited(&client.request(action, fields).await, QUOTA, 86_400);
    }
}

#[tokio::test]
async fn a_socket_does_not_wait_for_its_own_large_history_pages() {
    let server = guarded("").await;
    let mut alice = server.client_as(&token_of("alice")).await;
    alice.ask(&"é".repeat(190_000)).await.result();
    // Requests queue behind a message that is being taken in, and are then served in a row.
    alice.send("send_message", json!({"message": "hi"})).await;
    for _ in 0..6 {
        alice.send("get_conversation_messages", json!({})).await;
    }
    let mut pages = 0;
    while pages < 6 {
        let frame = alice.next().await;
        assert_ne!(frame["type"], "error", "{frame}");
        pages += usize::from(frame["data"]["messages"].is_array());
    }
}

#[tokio::test]
async fn what_was_not_stored_costs_nothing() {
    let server = guarded("--user-upload-per-day 100KiB").await;
    let mut alice = server.client_as(&token_of("alice")).await;
    for _ in 0..8 {
        let mut cut = begin_upload(&server, &alice, 90_000).await;
        cut.shutdown().await.unwrap();
        assert_eq!(status_of(cut).await, "400");
    }
    let no_image = json!({"url": data_url("image/png", [7; 90_000])});
    let turn = alice
        .turn(json!({"message": "look", "images": [no_image]}))
        .await;
    assert_eq!(turn.skip_reasons().len(), 1);
    let token = token_of("alice");
    let whole = server.upload_as(&token, &alice.session, vec![b'a'; 90_000]);
    assert_eq!(whole.await.status(), 201);
}

#[tokio::test]
async fn an_upload_whose_conversation_is_deleted_meanwhile_finds_no_session() {
    const HALF: usize = 12 << 20;
    let setup = Setup::demo().with_jwt_secret().embedded_only();
    let server = setup.start().await;
    let mut alice = server.client_as(&token_of("alice")).await;
    let mut upload = begin_upload(&server, &alice, 1024 + 2 * HALF).await;
    upload.write_all(&vec![b'a'; HALF]).await.unwrap();
    eventually("a partial file", async || !server.blobs().is_empty()).await;
    let conversation = json!({"conversationId": alice.session["conversationId"]});
    assert_eq!(
        alice.request("delete_conversation", conversation).await["status"],
        200
    );
    let _ = upload.write_all(&vec![b'a'; HALF]).await;
    assert_eq!(status_of(upload).await, "404");
    eventually("no file", async || server.blobs().is_empty()).await;
    assert!(!server.setup.log().contains("ERROR"));
}

#[cfg(target_os = "linux")]
fn process_status(server: &TestServer, field: &str) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
    let mut words = status.split_whitespace().skip_while(|word| *word != field);
    words.nth(1).unwrap().parse().unwrap()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_search_over_many_files_takes_few_threads() {
    let setup = calling("search_files", |query| json!({"query": query})).await;
    let (server, token) = (setup.start().await, token_of("alice"));
    let mut alice = server.client_as(&token).await;
    for number in 0..200 {
        let text = format!("file{number} {}", "word ".repeat(4000));
        assert_eq!(
            server
                .upload_as(&token, &alice.session, text)
                .await
                .status(),
            201
        );
    }
    let before = process_status(&server, "Threads:");
    assert!(alice.ask("file199").await.tool_texts()[0].contains("file199"));
    // Idle threads last for ten seconds, so all that the search used are still there.
    let added = process_status(&server, "Threads:").saturating_sub(before);
    assert!(added < 20, "{added} more threads");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn markdown_takes_bounded_memory_which_then_returns() {
    // The second render waits for the first, which is slow in a debug build.
    let server = guarded("--handshake-secs 120").await;
    let mebibytes = |field| process_status(&server, field) >> 10;
    let before = mebibytes("VmRSS:");
    let quotes = format!("{} a\n\n", ">".repeat(31)).repeat(29_000);
    let render = async |text: &String| {
        let request = http().post(format!("{}/v1/markdown", server.url));
        let response = request
            .bearer_auth(token_of("alice"))
            .body(text.clone())
            .send();
        response
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .bytes()
            .await
            .unwrap()
            .len()
    };
    let ampersands = "&".repeat(1 << 20);
    let (long, escaped) = tokio::join!(render(&quotes), render(&ampersands));
    assert_eq!((long, escaped), (29_000 * (31 * 27 + 9), (5 << 20) + 8));
    let grown = mebibytes("VmHWM:") - before;
    assert!(grown < 200, "grew by {grown} MiB");
    eventually("the memory to return", async || {
        mebibytes("VmRSS:") < before + 25
    })
    .await;
}

#[tokio::test]
async fn a_photo_that_the_server_cannot_shrink_is_a_storage_error_and_can_be_sent_again() {
    let setup = Setup::scripted([says("Seen.")]).await.embedded_only();
    let server = setup.start().await;
    let cache = server.data_dir().join("cache");
    let _ = std::fs::remove_dir_all(&cache);
    std::fs::write(&cache, "a file where the folder should be").unwrap();
    let mut client = server.v1_client().await;
    let photo = json!({"images": [{"url": data_url("image/png", png(2100, 4))}]});
    let refused = client.turn(photo.clone()).await;
    assert_eq!(refused.last()["error"]["code"], "STORAGE_ERROR");
    std::fs::remove_file(&cache).unwrap();
    assert_eq!(client.turn(photo).await.text(), "Seen.");
    assert_eq!(images_shown(&server.model().request(0).await.json).len(), 1);
}

#[tokio::test]
async fn the_schemas_of_client_tools_count_against_the_history_cache_as_they_lie_in_memory() {
    let setup = Setup::with_model(model(|_| says("Yes.")).await);
    let server = setup.flags("--history-cache 8MiB").start().await;
    let parameters = json!({"type": "object", "examples": vec![json!({"a": {"b": 1}}); 5000]});
    let body = json!({"message": "Hi.", "tools": [{"name": "look", "parameters": parameters}]});
    let mebibytes = || process_status(&server, "VmRSS:") >> 10;
    server.api("").turn(body.clone()).await;
    let before = mebibytes();
    for _ in 0..30 {
        server.api("").turn(body.clone()).await;
    }
    eventually("the memory to return", async || mebibytes() < before + 60).await;
}
