//! No refusal or outage of a provider leaves a conversation stuck.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::support::*;

fn filtered() -> Step {
    let error = json!({"code": "content_filter", "message": "It breaks the rules."});
    Step::Status(400, json!({"error": error}))
}

/// A model that gives `refusal` to every prompt that holds the word `POISON`.
async fn refusing(refusal: fn() -> Step) -> Host {
    model(
        move |request| match request.to_string().contains("POISON") {
            true => refusal(),
            false => says("Fine."),
        },
    )
    .await
}

fn last_prompt(server: &TestServer) -> String {
    server.model().received().pop().unwrap().json.to_string()
}

#[tokio::test]
async fn a_refused_message_leaves_the_prompt_and_nothing_else_does() {
    let refusals: [(fn() -> Step, usize); 4] = [
        (filtered, 1),
        (|| raw(finish("content_filter: SAFETY")), 1),
        (|| raw(token("Half") + &finish("content_filter")), 1),
        (|| fails(400, "Something odd"), 2),
    ];
    for (refusal, requests) in refusals {
        let mut server = Setup::with_model(refusing(refusal).await).start().await;
        let mut client = server.client().await;
        client.ask("my name is Zoë").await.result();
        client.ask("POISON").await;
        assert_eq!(client.ask("and now?").await.text(), "Fine.");
        assert_eq!(server.model().received().len(), 2 + requests);
        server.restart().await;
        let mut client = server.rejoin(&client).await;
        assert_eq!(client.ask("and again?").await.text(), "Fine.");
        assert_eq!(server.model().received().len(), 3 + requests);
        assert_holds(last_prompt(&server), "my name is Zoë");
        assert_holds(client.history_texts().await.concat(), "POISON");
    }
}

#[tokio::test]
async fn a_failure_that_looks_like_an_outage_leaves_no_conversation_stuck() {
    let failures: [fn() -> Step; 7] = [
        || Step::Status(403, json!({})),
        || fails(500, "Oops"),
        || fails(403, "Request blocked"),
        || fails(406, "No"),
        || fails(451, "No"),
        || raw(String::new()),
        || raw(finish("something_new")),
    ];
    for failure in failures {
        let setup = Setup::with_model(refusing(failure).await);
        let server = setup.flags("--model-retries 0").start().await;
        let mut client = server.client().await;
        client.ask("my name is Zoë").await.result();
        client.ask("POISON").await.ended_in("AGENT_ERROR");
        assert_eq!(client.ask("and now?").await.text(), "Fine.");
        assert_holds(last_prompt(&server), "my name is Zoë");
    }
}

#[tokio::test]
async fn a_refusal_is_explained_after_the_fallback_has_been_tried() {
    let spare = scripted([says("Spare."), fails(401, "No")]).await;
    let config = format!(
        "agents.default.fallback_model = 'spare'\nmodels.spare.url = '{}/v1'",
        spare.url
    );
    let server = Setup::with_model(refusing(filtered).await)
        .toml(config)
        .start()
        .await;
    let mut client = server.client().await;
    assert_eq!(client.ask("POISON").await.text(), "Spare.");
    assert_holds(
        client.ask("again").await.ended_in("AGENT_ERROR"),
        "It breaks the rules.",
    );
}

#[tokio::test]
async fn a_refused_result_leaves_the_prompt_but_its_call_is_still_told() {
    let host = Host::start(async |_| "POISON").await;
    let model = model(|request| match request.to_string() {
        prompt if prompt.contains("POISON") => filtered(),
        prompt if prompt.contains("and now?") => says("Fine."),
        _ => calls("pay", json!({})),
    });
    let config = host.tool("pay", false) + "approval = false";
    let server = Setup::with_model(model.await).toml(config).start().await;
    let mut client = server.client().await;
    client.ask("pay it").await.ended_in("AGENT_ERROR");
    assert_eq!(client.ask("and now?").await.text(), "Fine.");
    assert_holds(last_prompt(&server), "It called pay: it was done.");
}

#[tokio::test]
async fn history_that_the_provider_comes_to_refuse_is_left_out_from_the_second_failure() {
    let is_strict = Arc::new(AtomicBool::new(false));
    let strict = is_strict.clone();
    let model = model(move |request| {
        match strict.load(Relaxed) && request.to_string().contains("POISON") {
            true => filtered(),
            false => says("Fine."),
        }
    });
    let server = Setup::with_model(model.await).start().await;
    let mut client = server.client().await;
    for message in ["my name is Zoë", "POISON"] {
        client.ask(message).await.result();
    }
    is_strict.store(true, Relaxed);
    client.ask("one").await.ended_in("AGENT_ERROR");
    for message in ["two", "three"] {
        assert_eq!(client.ask(message).await.text(), "Fine.");
    }
    assert_holds(last_prompt(&server), "my name is Zoë");
}

#[tokio::test]
async fn what_an_earlier_step_said_does_not_make_a_cut_step_a_success() {
    let looks = || calls_all("Let me look.", &[("list_files", json!({}))]);
    let ends = ["content_filter", "length"].map(|reason| [looks(), raw(finish(reason))]);
    let unknown = raw(token("Half") + &finish("something_new"));
    let server = TestServer::start(ends.into_iter().flatten().chain([unknown])).await;
    let mut client = server.client().await;
    for _ in 0..3 {
        client.ask("go").await.ended_in("AGENT_ERROR");
    }
    assert_eq!(server.model().received().len(), 5);
}

#[tokio::test]
async fn comments_pings_and_empty_deltas_are_no_progress() {
    for (flag, said) in [
        ("--model-first-byte-secs", ""),
        ("--model-silence-secs", "Well"),
    ] {
        let (step, feed) = held();
        feed.say(said);
        tokio::spawn(async move {
            while feed
                .0
                .send(format!(": waiting\n\ndata: ping\n\n{}", token("")))
                .is_ok()
            {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        });
        let server = Setup::scripted([step])
            .await
            .flags(&format!("{flag} 0.5"))
            .start()
            .await;
        server
            .client()
            .await
            .ask("hi")
            .await
            .ended_in("AGENT_ERROR");
        assert_holds(server.setup.log(), flag);
    }
}

#[tokio::test]
async fn an_outage_is_ridden_out_and_can_be_cancelled() {
    let long_wait = json!({"error": {"details": [{"retryDelay": "100s"}]}});
    let tries = AtomicUsize::new(0);
    let host = Host::start(move |_| {
        use axum::response::IntoResponse;
        std::future::ready(match tries.fetch_add(1, Relaxed) {
            0..12 => fails(503, "away").into_response(),
            12 => says("Back.").into_response(),
            _ => (
                axum::http::StatusCode::TOO_MANY_REQUESTS,
                axum::Json(long_wait.clone()),
            )
                .into_response(),
        })
    });
    let server = Setup::with_model(host.await).start().await;
    let mut client = server.client().await;
    assert_eq!(client.ask("one").await.text(), "Back.");
    client.send("send_message", json!({"message": "two"})).await;
    server.model().request(13).await;
    client.send("cancel", json!({})).await;
    while client.next().await["type"] != "cancelled" {}
    assert_eq!(server.model().received().len(), 14);
}

#[tokio::test]
async fn a_stream_that_drops_after_reasoning_starts_over() {
    let reasoning = |text: &str| delta(json!({"reasoning_content": text}));
    let second = raw(reasoning("Anew.") + &token("Done.") + &finish("stop"));
    let server = TestServer::start([raw(reasoning("Lost.")), second]).await;
    let turn = server.v1_client().await.ask("hi").await;
    let reset = turn
        .0
        .iter()
        .position(|frame| frame["type"] == "stream_reset")
        .unwrap();
    let after: Vec<_> = turn.0[reset..]
        .iter()
        .filter_map(|frame| frame["token"].as_str())
        .collect();
    assert_eq!(after, ["Anew.", "Done."]);
    assert_eq!(
        turn.result()["response"],
        json!({"responseParts": ["Done."]})
    );
}

#[tokio::test]
async fn the_oldest_images_go_first_and_a_passing_error_marks_none() {
    let squares = [1, 2, 3, 4].map(|side| data_url("image/png", png(side, side)));
    let has_hiccup = AtomicBool::new(true);
    let model = model(move |request| match images_shown(request).len() {
        _ if has_hiccup.swap(false, Relaxed) => fails(400, "Something odd"),
        0..=3 => says("Seen."),
        _ => fails(
            400,
            "Too many images provided.  This model supports up to 3 images",
        ),
    });
    let server = Setup::with_model(model.await).start().await;
    let mut client = server.client().await;
    let shown = || images_shown(&server.model().received().pop().unwrap().json);
    for (pair, expected) in squares
        .chunks(2)
        .zip([&squares[..2], &[0, 2, 3].map(|at| squares[at].clone())])
    {
        let images: Vec<_> = pair.iter().map(|url| json!({"url": url})).collect();
        assert_eq!(client.turn(json!({"images": images})).await.text(), "Seen.");
        assert_eq!(shown(), expected);
    }
    let before = server.model().received().len();
    client.ask("again").await.result();
    assert_eq!(
        (shown().len(), server.model().received().len()),
        (3, before + 1)
    );
}

#[tokio::test]
async fn a_proxy_never_gets_requests_for_loopback() {
    let proxy = model(|_| says("Proxied.")).await;
    let config = "agents.default.models = ['far']\nmodels.far.url = 'http://model.test/v1'";
    let setup = Setup::scripted([says("Direct.")]).await.toml(config);
    let server = setup.env("HTTP_PROXY", &proxy.url).start().await;
    let mut client = server.client().await;
    assert_eq!(client.ask("hi").await.text(), "Direct.");
    assert_eq!(
        client
            .turn(json!({"message": "hi", "model": "far"}))
            .await
            .text(),
        "Proxied."
    );
}

#[tokio::test]
async fn a_wrong_key_or_model_is_logged_at_the_start() {
    let list = json!({"data": [{"id": "other"}]});
    for (status, words) in [
        (401, "did not accept the API key"),
        (200, "does not list the model \"scripted\""),
    ] {
        let list = list.clone();
        let host =
            Host::start(move |_| std::future::ready(Step::Status(status, list.clone()))).await;
        let server = Setup::with_model(host)
            .env("TURNWIRE_API_KEY", "a-key")
            .start()
            .await;
        within_patience("a warning", async {
            while !server.setup.log().contains(words) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        })
        .await;
        let paths: Vec<_> = server
            .model()
            .received()
            .into_iter()
            .map(|request| request.path)
            .collect();
        assert_eq!(paths, ["/v1/models"]);
    }
}

#[tokio::test]
async fn silence_after_a_lookup_and_a_lost_call_are_no_success() {
    let lookup = calls_all("Let me look.", &[("list_files", json!({}))]);
    let lost_call = raw(token("I will refund it now.") + &finish("tool_calls"));
    let server = TestServer::start([lookup, raw(finish("stop")), lost_call]).await;
    let mut client = server.client().await;
    assert_holds(
        client.ask("look").await.ended_in("AGENT_ERROR"),
        "no answer",
    );
    assert_holds(
        client.ask("refund").await.ended_in("AGENT_ERROR"),
        "broke off",
    );
}

#[tokio::test]
async fn a_clients_refused_tool_changes_no_later_request() {
    for blame in [
        "Failed to parse grammar",
        "Invalid schema for function 'pick'",
        "this model does not support tools",
    ] {
        let model = model(move |request| {
            match request["tools"]
                .to_string()
                .contains(r#""pattern":"(?<=a)""#)
            {
                true => fails(400, blame),
                false => says("Fine."),
            }
        });
        let server = Setup::with_model(model.await).start().await;
        let mut client = server.v1_client().await;
        let mut tools_sent = async |pattern: &str| {
            let parameters = json!({"type": "object", "properties": {"x": {"type": "string", "pattern": pattern}}});
            let tools = json!([{"name": "pick", "parameters": parameters}]);
            client
                .turn(json!({"message": "hi", "tools": tools}))
                .await
                .result();
            server.model().received().pop().unwrap().json["tools"].take()
        };
        let before = tools_sent("a+").await;
        assert_ne!(tools_sent("(?<=a)").await, before, "{blame}");
        assert_eq!(tools_sent("a+").await, before, "{blame}");
    }
}
