//! A turn as one request and one JSON reply.

use futures_util::future::join_all;

use crate::support::*;

#[tokio::test]
async fn one_request_takes_a_file_in_and_gives_one_back() {
    let send = calls("send_file", json!({"names": ["a.txt"]}));
    let server = TestServer::start([send, says("Here it is."), says("Again.")]).await;
    let api = server.api("");
    let files = json!([file("a.txt", "bytes"), {"name": "b.txt"}]);
    // This is how `curl -d` labels its body.
    let request = http().post(format!("{}/v1/turns", server.url));
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    let body = json!({"message": "Send it back.", "files": files});
    let (status, turn) = status_and_json(request.body(format!("\u{feff}{body}"))).await;
    assert_eq!(
        (status, &turn["status"], &turn["text"]),
        (200, &json!("completed"), &json!("Here it is."))
    );
    assert_eq!(
        turn["usage"],
        json!({"promptTokens": 20, "completionTokens": 10})
    );
    assert_eq!(turn["skipped"][0]["index"], 1);
    assert_eq!(
        bytes_at(&turn["directive"]["files"][0]["url"]).await,
        b"bytes"
    );
    assert_eq!(api.get(&turn).await["text"], "Here it is.");

    let next = api
        .turn(json!({"message": "More.", "conversationId": turn["conversationId"]}))
        .await;
    assert_eq!(next["conversationId"], turn["conversationId"]);
    assert_eq!(messages(&server.model().request(2).await.json).len(), 5);
}

#[tokio::test]
async fn a_turn_is_polled_refuses_a_second_message_and_is_cancelled() {
    let ((first, feed), (second, _held)) = (held(), held());
    let server = TestServer::start([first, second]).await;
    let api = server.api("");
    let turn = api.turn(json!({"message": "Hi.", "wait": false})).await;
    assert_eq!(turn["status"], "running");
    feed.say("So far");
    eventually("live text", async || {
        api.get(&turn).await["text"] == "So far"
    })
    .await;
    let more = json!({"message": "More.", "conversationId": turn["conversationId"], "wait": false});
    let (status, busy) = api.call("/v1/turns", more.clone()).await;
    assert_eq!(
        (status, &busy["error"]["code"]),
        (409, &json!("TURN_IN_PROGRESS"))
    );

    let cancelled = api.ok(&turn_path(&turn, "/cancel"), json!({})).await;
    assert_eq!(
        (&cancelled["status"], &cancelled["text"]),
        (&json!("cancelled"), &json!("So far"))
    );
    let later = api.turn(more).await;
    assert_eq!(
        api.ok(&turn_path(&turn, "/cancel"), json!({})).await,
        cancelled
    );
    assert_eq!(api.get(&later).await["status"], "running");
}

#[tokio::test]
async fn a_dropped_request_stops_nothing_and_repeats_start_nothing() {
    let (step, feed) = held();
    let server = TestServer::start([step]).await;
    let (api, body) = (
        server.api(""),
        json!({"message": "Hi.", "idempotencyKey": "k"}),
    );
    let at_once = || join_all((0..8).map(|_| api.turn(body.clone())));
    tokio::select! {
        turns = at_once() => panic!("{turns:?}"),
        _ = server.model().request(0) => {}
    }
    feed.say("Hello.");
    feed.finish();
    let turns = at_once().await;
    assert_eq!(turns[0]["text"], "Hello.");
    assert!(turns.iter().all(|turn| *turn == turns[0]));
    assert_eq!(server.model().received().len(), 1);
}

#[tokio::test]
async fn an_approval_outlives_a_restart_and_is_decided_once() {
    let tool = Host::start(async |_| "refunded").await;
    let script = [
        calls("refund", json!({"id": 7})),
        calls("refund", json!({"id": 8})),
        says("Done."),
    ];
    let setup = Setup::scripted(script)
        .await
        .toml(tool.tool("refund", false));
    let mut server = setup.start().await;
    let turn = server.api("").turn(json!({"message": "Refund."})).await;
    let question = &turn["question"];
    assert_eq!(
        (&turn["status"], &question["type"]),
        (&json!("waiting"), &json!("approval"))
    );
    assert_eq!(question["arguments"], r#"{"id":7}"#);
    server.restart().await;

    let (api, path) = (server.api(""), turn_path(&turn, "/answer"));
    let answer =
        |question: &Value, approved| json!({"callId": question["callId"], "approved": approved});
    let second = api.ok(&path, answer(question, true)).await;
    assert_eq!(second["question"]["arguments"], r#"{"id":8}"#);
    assert_eq!(api.ok(&path, answer(question, true)).await, second);
    assert_eq!(api.call(&path, answer(question, false)).await.0, 409);
    let done = api.ok(&path, answer(&second["question"], false)).await;
    assert_eq!(
        (&done["status"], done.get("question")),
        (&json!("completed"), None)
    );
    assert_eq!(tool.received().len(), 1);
}

#[tokio::test]
async fn a_form_and_a_client_tool_are_answered() {
    let form = calls("request_identity_intake", json!({"fields": ["email"]}));
    let server = TestServer::start([form, calls("where", json!({})), says("Done.")]).await;
    let api = server.api("");
    let turn = api
        .turn(
            json!({"message": "Hi.", "supports": ["identity_form"], "tools": [{"name": "where"}]}),
        )
        .await;
    assert_eq!(turn["question"]["type"], "form");
    let path = turn_path(&turn, "/answer");
    let fill = |email| json!({"callId": turn["question"]["callId"], "values": {"email": email}});
    let (status, refusal) = api.call(&path, fill("nonsense")).await;
    assert_eq!(status, 400);
    assert!(
        refusal["error"]["message"]
            .as_str()
            .unwrap()
            .starts_with("values.email")
    );
    let asked = api.ok(&path, fill("ann@example.com")).await;
    assert_eq!(asked["question"]["type"], "client_tool");
    let result = json!({"callId": asked["question"]["callId"], "result": {"page": "/cart"}});
    assert_eq!(api.ok(&path, result).await["text"], "Done.");
    let prompt = messages(&server.model().request(2).await.json);
    assert!(
        prompt.last().unwrap()["content"]
            .as_str()
            .unwrap()
            .contains("/cart")
    );
}

#[tokio::test]
async fn a_cut_or_failed_answer_says_so() {
    let script = [raw(token("Half") + &finish("length")), raw(token("Broken"))];
    let server = TestServer::start(script).await;
    let cut = server.api("").turn(json!({"message": "Hi."})).await;
    assert_eq!(
        (&cut["text"], &cut["stopReason"]),
        (&json!("Half"), &json!("length"))
    );
    let broken = server.api("").turn(json!({"message": "Hi."})).await;
    assert_eq!(
        (&broken["status"], &broken["error"]["code"]),
        (&json!("failed"), &json!("AGENT_ERROR"))
    );
}

#[tokio::test]
async fn a_slow_reply_is_kept_alive_and_stays_json() {
    let (step, feed) = held();
    let server = Setup::scripted([step])
        .await
        .flags("--ping-secs 0.05")
        .start()
        .await;
    let request = server
        .api("")
        .request("/v1/turns", &json!({"message": "Hi."}));
    let mut response = request.send().await.unwrap();
    let location = response.headers()["location"].to_str().unwrap().to_owned();
    let mut body = response.chunk().await.unwrap().unwrap().to_vec();
    assert!(body.trim_ascii().is_empty());
    feed.say("Late.");
    feed.finish();
    body.extend(response.bytes().await.unwrap());
    let turn: Value = serde_json::from_slice(&body).unwrap();
    assert_eq!(
        (&turn["text"], turn_path(&turn, "")),
        (&json!("Late."), location)
    );
}
