//! Client tools and deferred tools: they outlive restarts, expire, and are answered once.

use axum::http::StatusCode;

use crate::support::*;

fn with_tools() -> Value {
    let parameters = json!({"type": "object", "properties": {"id": {"type": "integer"}}});
    let open =
        json!({"name": "open_invoice", "description": "Opens it.", "parameters": parameters});
    json!({"message": "open and fill", "tools": [open, {"name": "fill_form"}]})
}

#[tokio::test]
async fn a_client_runs_its_tools_in_order_also_across_a_restart() {
    let both = calls_all(
        "",
        &[("open_invoice", json!({"id": 7})), ("fill_form", json!({}))],
    );
    let mut server = TestServer::start([both, says("Done."), says("Later.")]).await;
    let mut client = server.v1_client().await;
    client.send("send_message", with_tools()).await;
    let asked = client.until("client_tool_call").await.last().clone();
    let call = &asked["data"];
    assert_eq!(
        (&call["name"], &call["arguments"]),
        (&json!("open_invoice"), &json!(r#"{"id":7}"#))
    );

    server.restart().await;
    let mut client = server.rejoin(&client).await;
    let result = json!({"callId": call["callId"], "result": {"opened": 7}});
    assert_eq!(
        client.request("submit_tool_result", result.clone()).await["status"],
        200
    );
    let second = client.until("client_tool_call").await.last()["data"]["callId"].clone();
    client.next().await;
    assert_eq!(
        client.refused("submit_tool_result", result).await,
        "NO_PENDING_CALL"
    );
    let failure = json!({"callId": second, "result": "No form is open.", "isError": true});
    client.request("submit_tool_result", failure).await;
    assert_eq!(
        client.rest_of_turn().await.outcomes(),
        [(true, "No form is open.")]
    );
    assert_eq!(
        server.model().last_texts()[2..],
        [r#"{"opened":7}"#, "No form is open."]
    );

    client.ask("more").await.result();
    assert_holds(
        &server.model().request(1).await.json["tools"],
        "open_invoice",
    );
    assert_lacks(
        &server.model().request(2).await.json["tools"],
        "open_invoice",
    );
}

#[tokio::test]
async fn client_tools_that_cannot_work_are_refused_by_name() {
    let server = Setup::demo().start().await;
    let mut client = server.v1_client().await;
    let many: Vec<_> = (0..33).map(|n| json!({"name": format!("t{n}")})).collect();
    for (tools, problem) in [
        (json!([{"name": "read_file"}]), "`read_file`"),
        (json!([{"name": "a b"}]), "tools[0].name"),
        (json!([{"name": "a"}, {"name": "a"}]), "tools[1].name"),
        (
            json!([{"name": "a", "parameters": {"type": "string"}}]),
            "tools[0].parameters",
        ),
        (
            json!([{"name": "a", "description": "x".repeat(200 << 10)}]),
            "128 KiB",
        ),
        (
            json!([{"name": "a", "parameters": {"default": vec![json!([[[]]]); 6000]}}]),
            "30000 brackets",
        ),
        (json!(many), "32 tools"),
        (json!("none"), "tools"),
    ] {
        let turn = client.turn(json!({"message": "hi", "tools": tools})).await;
        assert_holds(turn.ended_in("VALIDATION_ERROR"), problem);
    }
}

#[tokio::test]
async fn the_result_that_makes_a_turn_too_large_is_still_kept() {
    let server = TestServer::start([calls_all("", &vec![("fill_form", json!({})); 30])]).await;
    let mut client = server.v1_client().await;
    client.send("send_message", with_tools()).await;
    let (mut answered, mut kept) = (0, 0);
    loop {
        let frame = client.next().await;
        if frame["type"] == "client_tool_call" {
            // An answer and its result both count, and with this size an answer passes the limit.
            let result = json!({"callId": frame["data"]["callId"], "result": "r".repeat(240_000)});
            client.send("submit_tool_result", result).await;
            answered += 1;
        }
        let result = &frame["data"]["state"]["rawResponse"]["toolResult"];
        kept += usize::from(result["isError"] == false);
        if is_terminal(&frame) {
            assert_holds(&frame["error"]["message"], "8 MiB");
            break;
        }
    }
    assert_eq!((answered, kept), (18, 18));
}

async fn exporting(flags: &str, answer: StatusCode) -> (TestServer, Host, Client) {
    let backend = Host::start(move |_| std::future::ready((answer, "at once"))).await;
    let setup = Setup::scripted([calls("export", json!({})), says("Exported.")]).await;
    let setup = setup.toml(backend.tool("export", false) + "approval = false\ndeferred = true\n");
    let server = setup.flags(flags).start().await;
    let mut client = server.v1_client().await;
    client
        .send("send_message", json!({"message": "export"}))
        .await;
    (server, backend, client)
}

/// The callback's path and query, since a restart changes the port.
async fn callback_of(backend: &Host) -> String {
    let url = backend.request(0).await.json["callbackUrl"].take();
    format!(
        "/v1/{}",
        url.as_str().unwrap().split_once("/v1/").unwrap().1
    )
}

async fn post(server: &TestServer, callback: &str, body: Value) -> u16 {
    let request = http().post(format!("{}{callback}", server.url)).json(&body);
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_deferred_tool_shows_progress_and_survives_a_deploy() {
    let (mut server, backend, mut client) = exporting("", StatusCode::ACCEPTED).await;
    let callback = callback_of(&backend).await;
    // A report is dropped if the turn takes long to pause.
    let report = async {
        loop {
            assert_eq!(
                post(&server, &callback, json!({"progress": "10%"})).await,
                204
            );
            tokio::time::sleep(PATIENCE / 6).await;
        }
    };
    let seen = tokio::select! {
        events = client.until("tool_progress") => events.last().clone(),
        never = report => never,
    };
    assert_eq!(seen["data"]["message"], "10%");

    server.signal("TERM");
    server.exited().await;
    server.restart().await;
    for forged in [
        callback.replace("/0?", "/1?"),
        callback.replace("signature=", "signature=0"),
    ] {
        assert_eq!(
            post(&server, &forged, json!({"result": "forged"})).await,
            404
        );
    }
    assert_eq!(
        post(&server, &callback, json!({"progress": "90%"})).await,
        204
    );
    for faulty in [
        json!({"progress": 50}),
        json!({"progress": "x", "percent": 3}),
    ] {
        assert_eq!(post(&server, &callback, faulty).await, 400);
    }
    let reply = json!({"result": "12 rows", "files": [file("year.csv", "a,b\n")], "directive": {"type": "open"}});
    assert_eq!(post(&server, &callback, reply.clone()).await, 204);
    assert_eq!(post(&server, &callback, reply).await, 410);

    let mut client = server.rejoin(&client).await;
    client
        .request(
            "subscribe",
            json!({"turnId": seen["turnId"], "afterSeq": seen["seq"]}),
        )
        .await;
    let rest = client.rest_of_turn().await;
    assert_eq!(
        rest.types(),
        [
            "tool_progress",
            "stream_chunk",
            "stream_token",
            "eventual_response"
        ]
    );
    assert_eq!(rest.result()["directive"], json!({"type": "open"}));
    let told = &server.model().last_texts()[2];
    assert!(
        told.starts_with("12 rows") && told.contains("year.csv"),
        "{told}"
    );
    assert_eq!(backend.received().len(), 1);
}

#[tokio::test]
async fn a_deferred_tool_may_answer_at_once_or_report_a_failure() {
    let (_server, _backend, mut client) = exporting("", StatusCode::OK).await;
    assert_eq!(client.rest_of_turn().await.outcomes(), [(false, "at once")]);

    let (server, backend, mut client) = exporting("", StatusCode::ACCEPTED).await;
    let unclear = callback_of(&backend).await + "&failed=1";
    assert_eq!(post(&server, &unclear, json!("No.")).await, 400);
    let callback = callback_of(&backend).await + "&failed=True";
    assert_eq!(
        post(&server, &callback, json!("The disk is full.")).await,
        204
    );
    let turn = client.rest_of_turn().await;
    assert_eq!(turn.tool_results()[0]["status"], "failed");
    assert_holds(turn.outcomes()[0].1, "The disk is full.");
}

#[tokio::test]
async fn a_deferred_tools_short_reply_needs_no_room() {
    for (limit, status) in [
        ("--max-conversation-bytes", 413),
        ("--user-upload-per-day", 429),
    ] {
        let backend = Host::start(|_| std::future::ready((StatusCode::ACCEPTED, ""))).await;
        let setup = Setup::scripted([calls("export", json!({})), says("Exported.")]).await;
        let setup = setup.toml(backend.tool("export", true) + "deferred = true\n");
        let setup = setup.with_jwt_secret().flags(&format!("{limit} 2KiB"));
        let server = setup.start().await;
        let mut client = server.client_as(&token_of("alice")).await;
        client
            .send("send_message", json!({"message": "export"}))
            .await;
        let (callback, short) = (callback_of(&backend).await, "a".repeat(4000));
        let long = json!({"result": "a".repeat(70_000)});
        assert_eq!(post(&server, &callback, long).await, status);
        assert_eq!(
            post(&server, &callback, json!({"result": short})).await,
            204
        );
        assert!(!client.rest_of_turn().await.outcomes()[0].0);
        assert_eq!(server.model().last_texts().last(), Some(&short));
    }
}

#[tokio::test]
async fn a_reply_that_overtakes_the_202_is_taken() {
    let backend = Host::start(|_| std::future::pending::<&str>()).await;
    let setup = Setup::scripted([calls("export", json!({})), says("Exported.")]).await;
    let server = setup
        .toml(backend.tool("export", true) + "deferred = true\n")
        .start()
        .await;
    let mut client = server.v1_client().await;
    client
        .send("send_message", json!({"message": "export"}))
        .await;
    assert_eq!(
        post(
            &server,
            &callback_of(&backend).await,
            json!({"result": "early"})
        )
        .await,
        204
    );
    assert_eq!(client.rest_of_turn().await.outcomes(), [(false, "early")]);
}

#[tokio::test]
async fn a_pause_that_expires_or_is_cancelled_has_an_unknown_outcome() {
    let (server, backend, mut client) = exporting("--pause-secs 0.1", StatusCode::ACCEPTED).await;
    assert_eq!(
        client.rest_of_turn().await.tool_results()[0]["status"],
        "outcome_unknown"
    );
    assert_eq!(
        post(
            &server,
            &callback_of(&backend).await,
            json!({"result": "late"})
        )
        .await,
        410
    );

    let (server, backend, mut client) = exporting("", StatusCode::ACCEPTED).await;
    let callback = callback_of(&backend).await;
    assert_eq!(
        post(&server, &callback, json!({"progress": "10%"})).await,
        204
    );
    client.send("cancel", json!({})).await;
    client.rest_of_turn().await;
    assert_eq!(
        client.history().await[1]["steps"][0]["toolCalls"][0]["status"],
        "outcome_unknown"
    );
    assert_eq!(
        post(&server, &callback, json!({"result": "late"})).await,
        410
    );

    let setup = Setup::scripted([calls("fill_form", json!({})), says("No word.")]).await;
    let server = setup.flags("--pause-secs 0.1").start().await;
    let turn = server.v1_client().await.turn(with_tools()).await;
    assert_eq!(turn.tool_results()[0]["status"], "outcome_unknown");
}

#[tokio::test]
async fn a_client_tools_result_is_limited_over_http_as_on_the_socket() {
    let server = TestServer::start([calls("fill_form", json!({})), says("Done.")]).await;
    let api = server.api("");
    let turn = api.turn(with_tools()).await;
    for (bytes, status) in [(256 << 10, 413), (200 << 10, 200)] {
        let answer = json!({"callId": turn["question"]["callId"], "result": "x".repeat(bytes)});
        assert_eq!(
            api.call(&turn_path(&turn, "/answer"), answer).await.0,
            status
        );
    }
}
