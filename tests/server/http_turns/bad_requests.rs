//! Each refusal names its cause, and starts nothing.

use futures_util::{StreamExt, stream};

use crate::support::*;

#[tokio::test]
async fn a_bad_field_is_named() {
    let server = TestServer::start([]).await;
    let schema = |schema: Value| (json!({"outputSchema": schema}), "outputSchema");
    for (mut body, named) in [
        (json!({"message": 7}), "message"),
        (json!({"message": " "}), "message"),
        (json!({"wait": "no"}), "wait"),
        (
            json!({"files": {"name": "a.csv", "url": "data:,a"}}),
            "files",
        ),
        (json!({"images": "a"}), "images"),
        (json!({"conversation_id": "x"}), "conversation_id"),
        (json!({"agentId": ""}), "agentId"),
        (json!({"idempotencyKey": ""}), "idempotencyKey"),
        (json!({"idempotencyKey": "k".repeat(257)}), "idempotencyKey"),
        (json!({"user": {"id": 7}}), "user: id"),
        (json!({"supports": vec![""; 100_000]}), "supports"),
        schema(json!("object")),
        schema(json!({"type": "thing"})),
        schema(json!({"$ref": "other.json"})),
        schema(json!({"description": "x".repeat(70_000)})),
    ] {
        body.as_object_mut()
            .unwrap()
            .entry("message")
            .or_insert("Hi.".into());
        let (status, refusal) = server.api("").call("/v1/turns", body).await;
        let message = refusal["error"]["message"].as_str().unwrap();
        assert!(
            status == 400 && message.contains(named),
            "{named}: {refusal}"
        );
    }
    let unknown = json!({"message": "Hi.", "conversationId": uuid::Uuid::new_v4()});
    assert_eq!(server.api("").call("/v1/turns", unknown).await.0, 404);
    assert!(server.model().received().is_empty());
}

#[tokio::test]
async fn a_body_that_is_no_object_too_large_or_too_slow_is_refused() {
    let server = Setup::demo()
        .flags("--max-frame 1MiB --handshake-secs 2")
        .start()
        .await;
    let pieces = |count| {
        stream::repeat(vec![b' '; 100_000])
            .take(count)
            .map(Ok::<_, std::io::Error>)
    };
    let cases: [(reqwest::Body, _, _); 6] = [
        ("".into(), 400, "one JSON object"),
        (r#"{"message":"a"} x"#.into(), 400, "trailing"),
        (b"{\"message\":\"\xff\"}".to_vec().into(), 400, "UTF-8"),
        (vec![b' '; 2 << 20].into(), 413, "--max-frame"),
        (reqwest::Body::wrap_stream(pieces(20)), 413, "--max-frame"),
        (
            reqwest::Body::wrap_stream(pieces(1).chain(stream::pending())),
            400,
            "--handshake-secs",
        ),
    ];
    for (body, expected, cause) in cases {
        let request = http().post(format!("{}/v1/turns", server.url)).body(body);
        let (status, refusal) = status_and_json(request).await;
        assert!(
            status == expected && refusal.to_string().contains(cause),
            "{cause}: {refusal}"
        );
    }
}
