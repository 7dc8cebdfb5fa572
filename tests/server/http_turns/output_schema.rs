//! An answer that must fit a JSON Schema.

use crate::support::*;

fn schema() -> Value {
    json!({"type": "object", "properties": {"total": {"type": "number", "minimum": 0}}, "required": ["total"]})
}

fn closed_schema() -> Value {
    json!({"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"], "additionalProperties": false})
}

fn request() -> Value {
    json!({"message": "Total?", "outputSchema": schema()})
}

fn last_message(request: &Received) -> String {
    messages(&request.json).last().unwrap()["content"].to_string()
}

#[tokio::test]
async fn a_misfit_is_taken_back_and_asked_for_again_also_after_a_kill() {
    let (second, _feed) = held();
    let fenced = says("```json\n{\n\"total\": 25000000000000000001}\n```");
    let mut server = TestServer::start([says(r#"{"total": -1}"#), second, fenced]).await;
    let mut events = server.api("").events("/v1/turns", request(), None).await;
    let reset = events.until("stream_reset").await;
    server.model().request(1).await;
    server.restart().await;

    let (api, path) = (server.api(""), turn_path(&reset, ""));
    let replay = api.events(&path, Value::Null, None).await.rest().await;
    assert!(replay.result()["output"]["total"].is_number());
    let turn = api
        .request(&path, &Value::Null)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert!(
        turn.contains(r#""output":{ "total": 25000000000000000001}"#),
        "{turn}"
    );
    assert!(!turn.contains(": -1"), "{turn}");
    let asked = server.model().received();
    assert!(last_message(&asked[0]).contains("minimum"));
    assert!(last_message(&asked[2]).contains("`total`"));
    assert_eq!(asked[1].json, asked[2].json);
}

#[tokio::test]
async fn three_misfits_or_a_cut_answer_fail_and_the_conversation_goes_on() {
    let cut = raw(token(r#"{"total": 1}"#) + &finish("length"));
    let server =
        TestServer::start([says("Five."), says(""), says("{}"), cut, says("Words.")]).await;
    let api = server.api("");
    let failed = api.turn(request()).await;
    assert!(
        failed["error"]["message"]
            .as_str()
            .unwrap()
            .contains("total"),
        "{failed}"
    );
    for turn in [&failed, &api.turn(request()).await] {
        assert_eq!(
            (&turn["status"], turn.get("output")),
            (&json!("failed"), None)
        );
    }
    let next = api
        .turn(json!({"message": "Hi.", "conversationId": failed["conversationId"]}))
        .await;
    assert_eq!(
        (&next["text"], next.get("output")),
        (&json!("Words."), None)
    );
    assert!(
        server
            .model()
            .request(4)
            .await
            .json
            .get("response_format")
            .is_none()
    );
}

#[tokio::test]
async fn each_api_is_asked_in_its_own_way() {
    let named = json!({"name": "answer", "strict": true, "schema": closed_schema()});
    let mut responses = named.clone();
    responses["type"] = "json_schema".into();
    let anthropic = json!({"format": {"type": "json_schema", "schema": closed_schema()}});
    for (provider, field, expected) in [
        (
            "openai",
            "response_format",
            json!({"type": "json_schema", "json_schema": named}),
        ),
        ("openai-responses", "text", json!({"format": responses})),
        ("anthropic", "output_config", anthropic),
    ] {
        let server = Setup::scripted([])
            .await
            .env("TURNWIRE_PROVIDER", provider)
            .start()
            .await;
        server.api("").turn(request()).await;
        assert_eq!(
            server.model().request(0).await.json[field],
            expected,
            "{provider}"
        );
    }
}

#[tokio::test]
async fn a_server_that_refuses_the_format_is_asked_without_it_that_once() {
    let fits = || says(r#"{"total": 5}"#);
    let refusal = fails(400, "Invalid schema for response_format 'answer'");
    let server = TestServer::start([refusal, fits(), fits()]).await;
    for _ in 0..2 {
        assert_eq!(
            server.api("").turn(request()).await["output"],
            json!({"total": 5})
        );
    }
    let asked = server.model().received();
    let had_format = asked
        .iter()
        .map(|each| each.json.get("response_format").is_some());
    assert_eq!(Vec::from_iter(had_format), [true, false, true]);
    assert_eq!(asked[0].json["tools"], asked[2].json["tools"]);
}

#[tokio::test]
async fn the_format_waits_where_it_could_keep_the_model_from_its_files() {
    let script = [
        calls("read_file", json!({"name": "a.txt"})),
        says("It is 5."),
        says(r#"{"total": 5}"#),
    ];
    let server = TestServer::start(script).await;
    let mut body = request();
    body["files"] = json!([file("a.txt", "5")]);
    assert_eq!(server.api("").turn(body).await["text"], r#"{"total": 5}"#);
    let asked = server.model().received();
    let had_format = asked
        .iter()
        .map(|each| each.json.get("response_format").is_some());
    assert_eq!(Vec::from_iter(had_format), [false, false, true]);
}
