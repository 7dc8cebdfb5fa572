//! What one caller, and all together, may use.

use crate::support::*;

pub async fn guarded(flags: &str) -> TestServer {
    let setup = Setup::with_model(model(|_| says("Fine.")).await);
    setup.with_jwt_secret().flags(flags).start().await
}

#[track_caller]
pub fn assert_limited(frame: &Value, flag: &str, within_seconds: u64) {
    assert_eq!(frame["error"]["code"], "RATE_LIMITED", "{frame}");
    let message = frame["error"]["message"].as_str().unwrap();
    assert!(message.contains(&format!("(--{flag})")), "{message}");
    let wait = frame["data"]["details"]["retryAfterMs"].as_u64().unwrap();
    assert!((1..=within_seconds * 1000).contains(&wait), "{wait}");
}

async fn assert_429(response: reqwest::Response, flag: &str, within_seconds: u64) {
    assert_eq!(response.status(), 429);
    let wait = response.headers()["retry-after"].to_str().unwrap();
    assert!((1..=within_seconds).contains(&wait.parse().unwrap()));
    assert_limited(&response.json().await.unwrap(), flag, within_seconds);
}

#[tokio::test]
async fn sockets_are_limited_for_a_user_and_for_the_server() {
    let server = guarded("--user-sockets 1 --max-sockets 2").await;
    let handshake = async |user| {
        let request = http()
            .get(format!("{}/ws", server.url))
            .bearer_auth(token_of(user));
        let request = request
            .header("connection", "upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-version", 13);
        request
            .header("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA==")
            .send()
            .await
            .unwrap()
    };
    let alice = server.client_as(&token_of("alice")).await;
    assert_429(handshake("alice").await, "user-sockets", 2).await;
    let _bob = server.client_as(&token_of("bob")).await;
    assert_429(handshake("carol").await, "max-sockets", 2).await;
    let probe = http().get(format!("{}/health", server.url)).send().await;
    assert_eq!(probe.unwrap().status(), 200);
    drop(alice);
    eventually("a free place", async || {
        server.connect_as(&token_of("alice")).await.is_ok()
    })
    .await;
}

#[tokio::test]
async fn running_turns_are_limited_for_a_user_and_for_the_server() {
    let [(first, feed), (second, _feed)] = [held(), held()];
    let setup = Setup::scripted([first, second, says("Now.")])
        .await
        .with_jwt_secret();
    let server = setup.flags("--user-turns 1 --max-turns 2").start().await;
    let client = async |user| server.client_as(&token_of(user)).await;
    let (mut alice, mut again, mut bob) = (
        client("alice").await,
        client("alice").await,
        client("bob").await,
    );
    alice
        .request("send_message", json!({"message": "go"}))
        .await;
    server.model().request(0).await;
    assert_limited(again.ask("go").await.last(), "user-turns", 2);
    bob.request("send_message", json!({"message": "go"})).await;
    server.model().request(1).await;
    assert_limited(client("carol").await.ask("go").await.last(), "max-turns", 2);
    feed.say("Done.");
    feed.finish();
    alice.rest_of_turn().await.result();
    again.ask("go").await.result();
    assert_eq!(again.history_texts().await, ["go", "Now."]);
}

#[tokio::test]
async fn turns_a_minute_are_limited_for_each_user() {
    let server = guarded("--user-turns-per-minute 2").await;
    let mut alice = server.client_as(&token_of("alice")).await;
    alice.ask("one").await.result();
    alice.ask("two").await.result();
    let mut again = server.client_as(&token_of("alice")).await;
    assert_limited(again.ask("three").await.last(), "user-turns-per-minute", 60);
    server
        .client_as(&token_of("bob"))
        .await
        .ask("one")
        .await
        .result();
}

#[tokio::test]
async fn tokens_a_day_are_limited_for_each_user() {
    let server = guarded("--user-tokens-per-day 30").await;
    let mut alice = server.client_as(&token_of("alice")).await;
    alice.ask("one").await.result();
    alice.ask("two").await.result();
    assert_limited(
        alice.ask("three").await.last(),
        "user-tokens-per-day",
        86_400,
    );
    server
        .client_as(&token_of("bob"))
        .await
        .ask("one")
        .await
        .result();
}

#[tokio::test]
async fn new_sessions_are_limited() {
    let server = guarded("--user-sessions-per-minute 1").await;
    let mut alice = server.client_as(&token_of("alice")).await;
    let reply = alice
        .request("create_conversation_session", json!({"agentId": AGENT_ID}))
        .await;
    assert_limited(&reply, "user-sessions-per-minute", 60);
}

#[tokio::test]
async fn uploaded_bytes_count_however_they_arrive_and_outlast_a_restart() {
    const FLAG: &str = "user-upload-per-day";
    let (mut server, token) = (
        guarded("--user-upload-per-day 100KiB").await,
        token_of("alice"),
    );
    let mut alice = server.client_as(&token).await;
    let (session, bytes) = (alice.session.clone(), "x".repeat(40_000));
    let message = json!({"message": "here", "files": [file("a.txt", &bytes)]});
    alice.turn(message.clone()).await.result();
    assert_eq!(
        server
            .upload_as(&token, &session, bytes.clone())
            .await
            .status(),
        201
    );
    assert_limited(alice.turn(message).await.last(), FLAG, 86_400);

    server.restart().await;
    let chunks = futures_util::stream::iter([std::io::Result::Ok(bytes.clone())]);
    for body in [bytes.into(), reqwest::Body::wrap_stream(chunks)] {
        assert_429(server.upload_as(&token, &session, body).await, FLAG, 86_400).await;
    }
    assert_eq!(
        server.upload_as(&token, &session, "small").await.status(),
        201
    );
}

#[tokio::test]
async fn visitors_are_counted_by_the_address_that_a_trusted_proxy_vouches_for() {
    let behind_proxy = [
        ("192.0.2.1", true),
        ("192.0.2.2", true),
        ("192.0.2.9, 192.0.2.1", false),
        ("192.0.2.1:4711, 10.0.0.7", false),
        ("::ffff:192.0.2.2", false),
        ("2001:db8::1", true),
        ("2001:db8::2", false),
        ("2001:db8:0:1::1", true),
    ];
    for (flags, callers) in [
        ("", &[("192.0.2.1", true), ("192.0.2.2", false)][..]),
        ("--trusted-proxy 127.0.0.1,10.0.0.0/8", &behind_proxy),
    ] {
        let server = guarded(&format!("--allow-anonymous --user-sockets 1 {flags}")).await;
        let mut open = Vec::new();
        for (forwarded, admitted) in callers {
            let outcome =
                Client::connect(&server.ws_url(), &[("x-forwarded-for", forwarded)]).await;
            assert_eq!(
                outcome.as_ref().err(),
                (!admitted).then_some(&429),
                "{forwarded}"
            );
            open.push(outcome);
        }
    }
}

#[tokio::test]
async fn the_local_user_has_no_limit_of_its_own() {
    let flags = "--user-sockets 0 --user-turns 0 --user-turns-per-minute 0 --user-tokens-per-day 0 \
        --user-sessions-per-minute 0 --user-upload-per-day 1KiB";
    let server = Setup::demo().flags(flags).start().await;
    let mut client = server.client().await;
    client.ask("hello").await.result();
    assert_eq!(
        server
            .upload_as("", &client.session, vec![b'x'; 2000])
            .await
            .status(),
        201
    );
}
