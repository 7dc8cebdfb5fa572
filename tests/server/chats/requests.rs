//! Bad input, limits, other origins, and what old AG-UI clients are spared.

use crate::support::*;

#[tokio::test]
async fn bad_input_is_refused_by_name_and_stores_nothing() {
    let server = TestServer::start([]).await;
    let said = |parts| json!([{}, {"id": "m", "role": "user", "parts": parts, "content": parts}]);
    let resume = |payload| json!([{"interruptId": "i", "status": "resolved", "payload": payload}]);
    let (both, ai_sdk, ag_ui) = (&UIS[..], &UIS[..1], &UIS[1..]);
    for (uis, field, value, named) in [
        (ai_sdk, "id", json!(""), "`id`"),
        (ai_sdk, "trigger", json!("other"), "trigger"),
        (ai_sdk, "messages", json!([]), "`messages`"),
        (
            ai_sdk,
            "messages",
            json!([{"id": "m", "role": "assistant", "parts": []}]),
            "`parts`",
        ),
        (ai_sdk, "model", json!(7), "model"),
        (ai_sdk, "context", json!([]), "`context`"),
        (ag_ui, "threadId", json!("t".repeat(300)), "`threadId`"),
        (ag_ui, "runId", json!(""), "`runId`"),
        (ag_ui, "context", json!([{"value": "v"}]), "description"),
        (
            ag_ui,
            "forwardedProps",
            json!({"model": 7}),
            "forwardedProps.model",
        ),
        (
            ag_ui,
            "resume",
            resume(json!("yes")),
            "resume[0].payload.approved",
        ),
        (
            ag_ui,
            "resume",
            resume(json!({"approved": true, "editedArgs": {}})),
            "editedArgs",
        ),
        (
            ag_ui,
            "messages",
            json!([{"id": "m", "role": "tool"}]),
            "`toolCallId`",
        ),
        (both, "messages", json!("Hi."), "messages"),
        (both, "messages", json!([7]), "messages[0]"),
        (
            both,
            "messages",
            json!([{"id": "m", "role": "robot"}]),
            "messages[0]: role",
        ),
        (
            both,
            "messages",
            said(json!([{"type": "text", "text": 7}])),
            "[0].text",
        ),
        (both, "messages", said(json!([])), "blank"),
        (
            both,
            "messages",
            said(json!(vec![json!({"type": ""}); 10_001])),
            "10000 parts",
        ),
        (both, "tools", json!([{"name": "read_file"}]), "`tools`"),
    ] {
        for ui in uis {
            let mut chat = server.api("").chat(*ui);
            let mut body = chat.message("Hi.", &[]);
            body[field] = value.clone();
            let (status, refusal) = chat.api.call(chat.route(), body).await;
            let message = refusal["error"]["message"].as_str().unwrap();
            assert!(
                status == 400 && message.contains(named),
                "{ui:?} {named}: {refusal}"
            );
            assert_eq!(chat.reloaded().await.messages, [] as [Value; 0]);
        }
    }
}

#[tokio::test]
async fn the_sockets_limits_and_origins_apply() {
    const APP: &str = "https://app.example.com";
    for ui in UIS {
        let setup = Setup::scripted([says("Hi.")]).await.with_jwt_secret();
        let flags = format!("--user-turns-per-minute 1 --allow-origin {APP}");
        let server = setup.flags(&flags).start().await;
        let mut chat = server.api(&token_of("ann")).chat(ui);
        let body = chat.message("Hi.", &[]);
        assert_eq!(server.api("").call(chat.route(), body.clone()).await.0, 401);
        let from = |origin| {
            chat.api
                .request(chat.route(), &body)
                .header("origin", origin)
                .send()
        };
        assert_eq!(
            from("https://other.example.com").await.unwrap().status(),
            403
        );

        let preflight = http().request(reqwest::Method::OPTIONS, server.url.clone() + chat.route());
        let preflight = preflight
            .header("origin", APP)
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", "authorization");
        let (preflight, response) = (preflight.send().await.unwrap(), from(APP).await.unwrap());
        assert_eq!(
            preflight.headers()["access-control-allow-headers"],
            "authorization"
        );
        assert_eq!(response.headers()["access-control-allow-origin"], APP);
        let marker = response.headers().get("x-vercel-ai-ui-message-stream");
        assert_eq!(marker.is_some(), ui == Ui::AiSdk);
        Events::new(response).rest().await;

        let (status, refusal) = server
            .api(&token_of("ann"))
            .call(chat.route(), chat.message("More.", &[]))
            .await;
        assert_eq!(status, 429);
        assert!(refusal.to_string().contains("--user-turns-per-minute"));
    }
}

#[tokio::test]
async fn only_a_client_that_names_a_version_gets_the_outcomes_of_that_version() {
    for version in [Value::Null, json!("1.0")] {
        let server = TestServer::start([calls("open", json!({}))]).await;
        let mut chat = server.api("").chat(Ui::AgUi).with_tool("open");
        chat.fields["protocolVersion"] = version.clone();
        assert_eq!(
            chat.submit(|chat| chat.body(json!({}))).await,
            Ending::Finished
        );
        let Ending::ClientTool(call) = chat.say("Go.").await else {
            panic!("{:#?}", chat.events);
        };
        let pending = chat.events.last().unwrap()["outcome"].clone();
        chat.stop().await;
        chat.submit(|chat| chat.body(json!({}))).await;
        let expected = match version {
            Value::Null => json!([{"type": "success"}, null]),
            _ => json!([{"type": "success", "pendingToolCallIds": [call]}, {"type": "cancelled"}]),
        };
        assert_eq!(
            json!([pending, chat.events.last().unwrap()["outcome"]]),
            expected
        );
    }
}
