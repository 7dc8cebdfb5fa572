//! Logs, `/metrics` and traces.

use crate::support::*;

/// In the message, the file, the tool's arguments and result, and the answer.
const PRIVATE: &str = "xyzzy";

/// Serves one good turn with three calls, of which two fail, and then one turn that fails.
async fn eventful() -> (Setup, Host) {
    let tool = Host::start(async |call: Received| match &*call.path {
        "/lookup" => Ok(PRIVATE),
        _ => Err((axum::http::StatusCode::BAD_GATEWAY, PRIVATE)),
    });
    let tool = tool.await;
    let three = ["lookup", "broken", "invented"].map(|name| (name, json!({"q": PRIVATE})));
    let setup =
        Setup::scripted([calls_all("", &three), says(PRIVATE), fails(401, "bad key")]).await;
    (
        setup.toml(tool.tool("lookup", true) + &tool.tool("broken", true)),
        tool,
    )
}

async fn two_turns(client: &mut Client) -> Turn {
    let files = [
        file("notes.txt", PRIVATE),
        json!({"name": "bad", "url": PRIVATE}),
    ];
    let turn = client
        .turn(json!({"message": PRIVATE, "files": files}))
        .await;
    turn.result();
    assert_eq!(
        client.ask(PRIVATE).await.last()["error"]["code"],
        "AGENT_ERROR"
    );
    turn
}

#[tokio::test]
async fn logs_name_the_conversation_and_the_turn_and_hold_no_text() {
    for (format, level) in [("text", ""), ("json", ""), ("text", "trace")] {
        let setup = eventful().await.0.env("TURNWIRE_LOG_FORMAT", format);
        let server = setup.env("RUST_LOG", level).start().await;
        let mut client = server.v1_client().await;
        let turn = two_turns(&mut client).await;
        let (conversation, turn) = (&client.session["conversationId"], &turn.last()["turnId"]);
        let log = server.setup.log();
        assert!(!log.contains(PRIVATE) && !log.contains('\x1b'), "{log}");
        let line = |with| log.lines().find(|line| line.contains(with)).unwrap();
        let ended = line("turn ended");
        if format == "json" {
            assert!(
                log.lines()
                    .all(|line| serde_json::from_str::<Value>(line).is_ok())
            );
            let ended: Value = serde_json::from_str(ended).unwrap();
            assert_eq!(
                (&ended["conversation"], &ended["turn"]),
                (conversation, turn)
            );
            assert_eq!(ended["outcome"], "completed");
        }
        assert!(ended.contains(turn.as_str().unwrap()), "{ended}");
        for line in [ended, line("a model call failed")] {
            assert!(line.contains(conversation.as_str().unwrap()), "{line}");
        }
    }
}

async fn scrape(server: &TestServer, token: &str) -> reqwest::Response {
    let request = http().get(format!("{}/metrics", server.url));
    request.bearer_auth(token).send().await.unwrap()
}

#[tokio::test]
async fn metrics_are_open_only_to_the_local_user_or_to_their_own_token() {
    let with_token = || Setup::demo().env("TURNWIRE_METRICS_TOKEN", "scraper");
    for (setup, statuses) in [
        (Setup::demo(), [200, 200, 200]),
        (Setup::demo().with_jwt_secret(), [401, 401, 401]),
        (Setup::demo().flags("--allow-anonymous"), [401, 401, 401]),
        (with_token(), [401, 401, 200]),
        (with_token().with_jwt_secret(), [401, 401, 200]),
    ] {
        let server = setup.start().await;
        for (token, status) in ["", &token_of("alice"), "scraper"]
            .into_iter()
            .zip(statuses)
        {
            assert_eq!(scrape(&server, token).await.status(), status);
        }
    }
}

#[tokio::test]
async fn metrics_count_what_happened() {
    let setup = eventful()
        .await
        .0
        .with_jwt_secret()
        .env("TURNWIRE_METRICS_TOKEN", "scraper");
    let server = setup.flags("--user-turns-per-minute 2").start().await;
    let mut client = server.client_as(&token_of("alice")).await;
    two_turns(&mut client).await;
    client.ask("one too many").await;
    let metrics = async || scrape(&server, "scraper").await.text().await.unwrap();
    let text = metrics().await;
    for expected in [
        "sockets 1",
        r#"turns_total{outcome="completed"} 1"#,
        r#"turns_total{outcome="failed"} 1"#,
        "time_to_first_token_seconds_count 1",
        r#"model_seconds_count{model="scripted"} 3"#,
        r#"model_errors_total{model="scripted"} 1"#,
        r#"tool_seconds_count{tool="lookup"} 1"#,
        r#"tool_errors_total{tool="lookup"} 0"#,
        r#"tool_errors_total{tool="broken"} 1"#,
        r#"tokens_total{kind="prompt"} 20"#,
        r#"tokens_total{kind="completion"} 10"#,
        "skipped_attachments_total 1",
        r#"rate_limited_total{limit="user-turns-per-minute"} 1"#,
    ] {
        assert!(
            text.contains(&format!("\nturnwire_{expected}\n")),
            "{expected} in {text}"
        );
    }
    for unbounded in ["invented", "alice", PRIVATE] {
        assert!(!text.contains(unbounded), "{unbounded}");
    }
    drop(client);
    eventually("the gauges to fall", async || {
        let text = metrics().await;
        text.contains("turnwire_sockets 0\n") && text.contains("turnwire_running_turns 0\n")
    })
    .await;
}

/// The length-delimited fields of this number in a protobuf message.
fn fields(mut message: &[u8], number: usize) -> Vec<&[u8]> {
    fn varint(bytes: &mut &[u8]) -> usize {
        let length = bytes.iter().position(|byte| *byte < 0x80).unwrap() + 1;
        let digits = bytes.split_off(..length).unwrap().iter();
        digits.rfold(0, |n, byte| n << 7 | usize::from(byte & 0x7f))
    }
    let mut found = Vec::new();
    while !message.is_empty() {
        let tag = varint(&mut message);
        let length = match tag & 7 {
            0 => {
                varint(&mut message);
                continue;
            }
            1 => 8,
            5 => 4,
            _ => varint(&mut message),
        };
        let value = message.split_off(..length).unwrap();
        found.extend((tag == number << 3 | 2).then_some(value));
    }
    found
}

#[tokio::test]
async fn traces_follow_the_genai_conventions_and_reach_http_tools() {
    let (collector, (setup, tool)) = (Host::start(async |_| "").await, eventful().await);
    let setup = setup.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    let mut server = setup
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=k")
        .start()
        .await;
    two_turns(&mut server.client().await).await;
    server.signal("TERM");
    assert!(server.exited().await.success());

    let exports = collector.received();
    assert_eq!(
        (&*exports[0].path, exports[0].headers["x-key"].as_bytes()),
        ("/v1/traces", &b"k"[..])
    );
    // Requests in a row are also one valid request.
    let bytes: Vec<u8> = exports
        .iter()
        .flat_map(|export| export.bytes.clone())
        .collect();
    assert!(!String::from_utf8_lossy(&bytes).contains(PRIVATE));
    let scopes = fields(&bytes, 1)
        .into_iter()
        .flat_map(|resource| fields(resource, 2));
    let spans: Vec<_> = scopes.flat_map(|scope| fields(scope, 2)).collect();
    let (trace, id, parent, name, attribute) = (1, 2, 4, 5, 9);
    let span = |start: &str| {
        *spans
            .iter()
            .find(|span| fields(span, name)[0].starts_with(start.as_bytes()))
            .expect(start)
    };
    let hex = |span, field| -> String {
        fields(span, field)
            .concat()
            .iter()
            .map(|b| format!("{b:02x}"))
            .collect()
    };

    let (agent, lookup) = (span("invoke_agent"), span("execute_tool lookup"));
    for (span, parent_id, keys) in [
        (
            agent,
            String::new(),
            &["gen_ai.agent.name", "gen_ai.conversation.id"][..],
        ),
        (
            span("chat scripted"),
            hex(agent, id),
            &[
                "gen_ai.provider.name",
                "gen_ai.request.model",
                "gen_ai.usage.input_tokens",
                "gen_ai.usage.output_tokens",
            ],
        ),
        (
            lookup,
            hex(agent, id),
            &["gen_ai.tool.name", "gen_ai.tool.call.id"],
        ),
        (span("execute_tool broken"), hex(agent, id), &["error.type"]),
    ] {
        assert_eq!(
            (hex(span, trace), hex(span, parent)),
            (hex(agent, trace), parent_id)
        );
        let present: Vec<_> = fields(span, attribute)
            .into_iter()
            .map(|pair| fields(pair, 1)[0])
            .collect();
        for key in keys.iter().chain(&["gen_ai.operation.name"]) {
            assert!(present.contains(&key.as_bytes()), "{key}");
        }
    }
    let call = tool
        .received()
        .into_iter()
        .find(|call| call.path == "/lookup")
        .unwrap();
    assert_eq!(
        call.headers["traceparent"],
        format!("00-{}-{}-01", hex(agent, trace), hex(lookup, id))
    );
}

#[tokio::test]
async fn traces_are_off_unless_asked_for_in_a_protocol_that_we_speak() {
    let (collector, (setup, tool)) = (Host::start(async |_| "").await, eventful().await);
    let setup = setup.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    let refusal = setup
        .clone()
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
        .refusal()
        .await;
    assert!(refusal.contains("http/protobuf"), "{refusal}");
    let server = setup.env("OTEL_SDK_DISABLED", "true").start().await;
    two_turns(&mut server.client().await).await;
    assert!(!tool.request(0).await.headers.contains_key("traceparent"));
}

#[tokio::test]
async fn an_export_that_fails_is_logged() {
    let collector = Host::start(async |_| axum::http::StatusCode::UNAUTHORIZED).await;
    let setup = Setup::demo().env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    let server = setup.env("OTEL_BSP_SCHEDULE_DELAY", "10").start().await;
    server.client().await.ask("hello").await.result();
    eventually("the log line", async || {
        server.setup.log().contains("ExportError")
    })
    .await;
}
