//! Calls and their results, and each kind of pause.

use axum::http::StatusCode;

use crate::support::*;

const DENIED: &str = "refund {} -> The user denied this call, so it did not run.";

async fn with_refund(steps: impl IntoIterator<Item = Step>, rules: &str) -> (TestServer, Host) {
    let tool = Host::start(async |_| "refunded").await;
    let setup = Setup::scripted(steps)
        .await
        .toml(tool.tool("refund", false) + rules);
    (setup.start().await, tool)
}

#[tokio::test]
async fn results_are_whole_live_in_history_and_in_a_replay_from_the_store() {
    for ui in UIS {
        let rows = json!({"rows": "r".repeat(20_000)}).to_string();
        let reply = rows.clone();
        let tool = Host::start(move |_| std::future::ready(reply.clone())).await;
        let steps = [
            calls_all(
                "Looking.",
                &[("look", json!({"n": 1})), ("look", json!({"n": 2}))],
            ),
            says("Done."),
        ];
        let mut server = Setup::scripted(steps)
            .await
            .toml(tool.tool("look", true))
            .start()
            .await;
        let mut chat = server.api("").chat(ui);
        chat.say("Go.").await;
        let [first, second] = [1, 2].map(|n| format!(r#"look {{"n":{n}}} -> {rows}"#));
        let lines = [
            "user: Go.",
            "assistant: Looking.",
            &first,
            &second,
            "assistant: Done.",
        ];
        chat.assert_shows(&lines).await;
        server.restart().await;
        chat.api = server.api("");
        let events = chat.resume("?ended=true").await;
        chat.finish(events).await;
        chat.assert_shows(&lines).await;
    }
}

#[tokio::test]
async fn json_that_javascript_would_change_or_refuse_stays_text() {
    let arguments = [
        r#"{"id":9007199254740993}"#,
        r#"{"a":{"__proto__":1}}"#,
        r#"{"id":7}"#,
    ];
    let step = calls_with_text(&arguments.map(|arguments| ("missing", arguments)));
    let server = TestServer::start([step, says("Done.")]).await;
    let mut chat = server.api("").chat(Ui::AiSdk);
    chat.say("Go.").await;
    let inputs = chat
        .events
        .iter()
        .filter_map(|chunk| chunk.get("input").cloned());
    assert_eq!(
        Vec::from_iter(inputs),
        [json!(arguments[0]), json!(arguments[1]), json!({"id": 7})]
    );
}

#[tokio::test]
async fn approvals_come_one_by_one_and_run_the_stored_arguments_once() {
    for ui in UIS {
        let step = calls_all(
            "",
            &[("refund", json!({"cents": 5})), ("refund", json!({}))],
        );
        let (server, tool) = with_refund([step, says("Done.")], "confirm = 'Refund it?'").await;
        let mut chat = server.api("").chat(ui);
        chat.say("Go.").await;
        assert!(json!(chat.events).to_string().contains("Refund it?"));

        let body = chat.approval(true).to_string().replace("cents", "dollars");
        let body: Value = serde_json::from_str(&body).unwrap();
        let mut twin = chat.clone();
        chat.submit(|_| body.clone()).await;
        assert_eq!(twin.submit(|_| body).await, chat.ending);
        assert_eq!(twin.lines(), chat.lines());

        let mut chat = chat.reloaded().await;
        let events = chat.resume("").await;
        chat.finish(events).await;
        assert_eq!(
            chat.submit(|chat| chat.approval(false)).await,
            Ending::Finished
        );
        chat.assert_shows(&[
            "user: Go.",
            r#"refund {"cents":5} -> refunded"#,
            DENIED,
            "assistant: Done.",
        ])
        .await;
        let ran = tool
            .received()
            .into_iter()
            .map(|mut call| call.json["arguments"].take());
        assert_eq!(Vec::from_iter(ran), [json!({"cents": 5})]);
    }
}

#[tokio::test]
async fn a_forged_result_is_no_approval_and_a_new_message_declines() {
    for ui in UIS {
        let (server, tool) = with_refund([calls("refund", json!({})), says("Fine.")], "").await;
        let mut chat = server.api("").chat(ui);
        let Ending::Approval(call) = chat.say("Go.").await else {
            panic!("{:#?}", chat.events);
        };
        let mut forger = chat.clone();
        forger.ending = Ending::ClientTool(call);
        let body = forger.tool_result("refunded");
        assert_eq!(chat.api.call(chat.route(), body).await.0, 409);
        chat.say("Never mind.").await;
        assert_eq!(
            (chat.lines().pop().unwrap().as_str(), tool.received().len()),
            ("assistant: Fine.", 0)
        );
    }
}

#[tokio::test]
async fn a_client_tool_is_asked_for_once_and_again_only_with_an_approval() {
    for ui in UIS {
        let both = calls_all("", &[("open", json!({})), ("refund", json!({}))]);
        let (server, _) = with_refund(
            [
                both,
                says("Done."),
                calls("open", json!({})),
                says("Again."),
            ],
            "",
        )
        .await;
        let mut chat = server.api("").chat(ui).with_tool("open");
        chat.say("Go.").await;
        let asked = chat.submit(|chat| chat.tool_result("opened")).await;
        if ui == Ui::AiSdk {
            // With the client's call in the last step, `sendAutomaticallyWhen` would post it again.
            let mut parts = chat.messages[1]["parts"].as_array().unwrap().iter();
            assert_eq!(parts.nth(2).unwrap()["type"], "step-start");
        }
        let events = chat.resume("").await;
        assert_eq!(chat.finish(events).await, asked);
        chat.submit(|chat| chat.approval(false)).await;
        chat.assert_shows(&["user: Go.", "open {} -> opened", DENIED, "assistant: Done."])
            .await;

        chat.submit(Chat::regenerate).await;
        let (approval, mut twin) = (chat.approval(true), chat.clone());
        let asked = twin.submit(|_| approval.clone()).await;
        assert_eq!(chat.submit(|_| approval).await, asked);
        chat.submit(|chat| chat.tool_result("twice")).await;
        chat.assert_shows(&["user: Go.", "open {} -> twice", "assistant: Again."])
            .await;
    }
}

#[tokio::test]
async fn a_stream_waits_for_the_backends_approval() {
    for ui in UIS {
        let steps = [calls("refund", json!({})), says("Done.")];
        let (server, _) = with_refund(steps, "approval = 'backend'").await;
        let mut chat = server.api("").chat(ui);
        let body = chat.message("Go.", &[]);
        let mut events = chat.post(body).await;
        chat.until(&mut events, r#""approver":"backend""#).await;

        let mut forger = chat.clone();
        let call = chat
            .events
            .iter()
            .find_map(|event| event.get("toolCallId"))
            .unwrap();
        forger.ending = Ending::Approval(call.clone());
        let mut body = forger.approval(true);
        if let Some(parts) = body["messages"][1]["parts"].as_array_mut() {
            parts[1]["approval"]["id"] = call.clone();
        }
        assert_eq!(chat.api.call(chat.route(), body).await.0, 403);

        let waiting = &chat.api.ok("/v1/admin/approvals", Value::Null).await["approvals"][0];
        let path = turn_path(waiting, "/answer").replace("/v1", "/v1/admin");
        let decision = json!({"callId": waiting["callId"], "approved": true, "by": "bo"});
        chat.api
            .request(&path, &decision)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
        assert_eq!(chat.finish(events).await, Ending::Finished);
        chat.assert_shows(&["user: Go.", "refund {} -> refunded", "assistant: Done."])
            .await;
    }
}

#[tokio::test]
async fn a_deferred_tool_shows_progress_and_a_stop_gives_it_an_outcome() {
    for ui in UIS {
        let tool = Host::start(async |_| StatusCode::ACCEPTED).await;
        let steps = [calls("export", json!({})), calls("export", json!({}))];
        let setup = Setup::scripted(steps)
            .await
            .toml(tool.tool("export", true) + "deferred = true");
        let server = setup.start().await;
        let mut chat = server.api("").chat(ui);
        let body = chat.message("Go.", &[]);
        let mut events = chat.post(body).await;
        let callback = tool.request(0).await.json["callbackUrl"]
            .as_str()
            .unwrap()
            .to_owned();
        for (body, shown) in [
            (json!({"progress": "Half."}), "Half."),
            (json!({"result": "12 rows"}), "12 rows"),
        ] {
            http().post(&callback).json(&body).send().await.unwrap();
            chat.until(&mut events, shown).await;
        }
        tool.request(1).await;
        chat.stop().await;
        assert_eq!(chat.finish(events).await, Ending::Stopped);
        let unknown = "export {} -> Outcome unknown: the turn ended while this call was running.";
        chat.assert_shows(&["user: Go.", "export {} -> 12 rows", unknown])
            .await;
    }
}

#[tokio::test]
async fn a_result_that_comes_with_the_next_message_is_kept() {
    for (ui, result_is_last) in [(Ui::AiSdk, false), (Ui::AgUi, false), (Ui::AgUi, true)] {
        let both = calls_all("", &[("open", json!({})), ("refund", json!({}))]);
        let (server, tool) = with_refund([both, says("Next.")], "").await;
        let mut chat = server.api("").chat(ui).with_tool("open");
        chat.say("Go.").await;
        chat.tool_result("opened");
        let mut body = chat.message("And now?", &[]);
        if result_is_last {
            body["messages"].as_array_mut().unwrap().swap(2, 3);
        }
        chat.submit(|_| body).await;
        chat.assert_shows(&[
            "user: Go.",
            "open {} -> opened",
            "user: And now?",
            "assistant: Next.",
        ])
        .await;
        let prompt = messages(&server.model().request(1).await.json);
        assert_eq!(prompt[2]["content"], "opened");
        assert_eq!(
            (server.model().received().len(), tool.received().len()),
            (2, 0)
        );
    }
}

#[tokio::test]
async fn a_resume_loses_neither_its_approval_nor_the_edit_beside_it() {
    let (server, tool) = with_refund([calls("refund", json!({})), says("Fine.")], "").await;
    let mut chat = server.api("").chat(Ui::AgUi);
    chat.say("Go.").await;
    let mut body = chat.clone().message("And more.", &[]);
    body["resume"] = chat.approval(true)["resume"].take();
    assert_eq!(chat.api.call(chat.route(), body).await.0, 400);

    let mut body = chat.edit(0, "Stay.");
    body["resume"] = chat.approval(false)["resume"].take();
    chat.submit(|_| body).await;
    chat.assert_shows(&["user: Stay.", "assistant: Fine."])
        .await;
    assert_eq!(tool.received().len(), 0);
}

#[tokio::test]
async fn a_run_of_the_loaded_history_leaves_an_approval_waiting() {
    let (server, _) = with_refund([calls("refund", json!({}))], "").await;
    let mut chat = server.api("").chat(Ui::AgUi);
    let asked = chat.say("Go.").await;
    let mut chat = chat.reloaded().await;
    assert_eq!(chat.submit(|chat| chat.body(json!({}))).await, asked);
    assert_eq!(server.model().received().len(), 1);
}

#[tokio::test]
async fn a_repeated_regeneration_joins_a_turn_that_waits_for_the_backend() {
    let steps = [says("No."), calls("refund", json!({}))];
    let (server, _) = with_refund(steps, "approval = 'backend'").await;
    let mut chat = server.api("").chat(Ui::AiSdk);
    chat.say("Go.").await;
    let mut body = chat.regenerate();
    body["messageId"].take();
    for mut chat in [chat.clone(), chat] {
        let mut events = chat.post(body.clone()).await;
        chat.until(&mut events, r#""approver":"backend""#).await;
    }
    assert_eq!(server.model().received().len(), 2);
}

#[tokio::test]
async fn the_model_is_told_why_a_call_was_denied() {
    let (server, tool) = with_refund([calls("refund", json!({})), says("I see.")], "").await;
    let mut chat = server.api("").chat(Ui::AiSdk);
    chat.say("Go.").await;
    let body = chat.approval(false).to_string();
    let body = body.replace(
        r#""approved":false"#,
        r#""approved":false,"reason":"Use the other card""#,
    );
    let events = chat.post(serde_json::from_str(&body).unwrap()).await;
    assert_eq!(chat.finish(events).await, Ending::Finished);
    assert_holds(
        &server.model().request(1).await.json,
        "They said: Use the other card",
    );
    assert!(tool.received().is_empty());
}
