//! The model gets all that an HTTP tool said, and knows what became of a write.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};

use crate::support::*;

/// Calls one tool for each body, which is its reply.
async fn replying(bodies: Vec<String>) -> (TestServer, Turn) {
    let all: Vec<_> = (0..bodies.len())
        .map(|n| ("say", json!({"n": n})))
        .collect();
    let host = Host::start(move |request| {
        let n = request.json["arguments"]["n"].as_u64().unwrap();
        std::future::ready(bodies[n as usize].clone())
    })
    .await;
    let setup = Setup::scripted([calls_all("", &all), says("Done."), says("Again.")]).await;
    let server = setup.toml(host.tool("say", true)).start().await;
    let turn = server.client().await.ask("go").await;
    (server, turn)
}

#[tokio::test]
async fn a_reply_is_unwrapped_only_when_nothing_is_lost_by_it() {
    let whole = [
        r#"{"result":"ok","warnings":["over budget"]}"#,
        r#"{"result":"ok","files":["a.txt"]}"#,
        r#"{"result":"ok","files":3}"#,
        r#"{"result":"ok","citations":[{"case":"A v B"}]}"#,
    ];
    let unwrapped = [
        (
            r#"{"result":[25000000000000000001,1.10]}"#,
            "[25000000000000000001,1.10]",
        ),
        (
            r#"{"result":"cut \ud83d","directive":{"type":"show","text":"\udc00"}}"#,
            "cut \u{fffd}",
        ),
        (
            r#"{"result":"ok","citations":[{"title":"Terms","url":"https://example.com/t"}]}"#,
            "ok",
        ),
    ];
    let cases = whole.map(|body| (body, body)).into_iter().chain(unwrapped);
    let (bodies, read): (Vec<_>, Vec<_>) =
        cases.map(|(body, read)| (body.to_owned(), read)).unzip();
    let (_server, turn) = replying(bodies).await;
    assert_eq!(turn.tool_texts(), read);
    assert_eq!(
        turn.result()["directive"],
        json!({"type": "show", "text": "\u{fffd}"})
    );
    assert_eq!(
        turn.result()["citations"][0]["url"],
        "https://example.com/t"
    );
}

#[tokio::test]
async fn a_directive_that_cannot_be_stored_as_it_is_becomes_a_tool_error() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let cases = [
        (nested(125), "at most 64 deep"),
        (nested(5000), "at most 64 deep"),
        (format!("\"{}\"", "x".repeat(3 << 20)), "at most 1 MiB"),
        ("25000000000000000001".to_owned(), "write it as a string"),
    ];
    let body = |value| format!(r#"{{"result":"saved","directive":{{"a":{value}}}}}"#);
    let (_server, turn) = replying(cases.iter().map(|(value, _)| body(value)).collect()).await;
    assert_eq!(turn.outcomes().len(), cases.len());
    for ((is_error, said), (_, named)) in turn.outcomes().into_iter().zip(&cases) {
        assert!(
            is_error && said.starts_with("saved\n\nThe tool ran"),
            "{said}"
        );
        assert_holds(said, named);
    }
    assert_eq!(turn.result().get("directive"), None);
}

#[tokio::test]
async fn large_inline_files_of_a_directive_move_to_the_workspace() {
    let content = "row\n".repeat(500_000);
    let directive = json!({"type": "send_file", "files": [file("big.txt", &content)]});
    let reply = json!({"result": "sent", "directive": directive});
    let (_server, turn) = replying(vec![reply.to_string()]).await;
    assert_eq!(turn.outcomes(), [(false, "sent")]);
    assert!(turn.delivered().await == [("big.txt", content.into_bytes())]);
}

#[tokio::test]
async fn a_large_json_result_is_set_aside_whole_as_a_json_file() {
    let rows = |count| Value::from_iter((0..count).map(|n| json!({"n": n, "é": "é"}))).to_string();
    let (small, large) = (rows(3000), rows(60_000));
    let bodies = [
        small.clone(),
        large.clone(),
        format!(r#"{{"result":{large}}}"#),
    ];
    for (body, saved) in bodies.into_iter().zip([&small, &large, &large]) {
        let host = Host::start(move |_| std::future::ready(body.clone())).await;
        let model = model(|request| match &messages(request)[..] {
            [_] => calls("dump", json!({})),
            [_, _, result] => {
                let name = result["content"].as_str().unwrap().rsplit('"').nth(1);
                calls("send_file", json!({"names": [name]}))
            }
            _ => says("Sent."),
        });
        let setup = Setup::with_model(model.await).toml(host.tool("dump", true));
        let server = setup.start().await;
        let turn = server.client().await.ask("dump").await;
        let (name, bytes) = turn.delivered().await.remove(0);
        assert!(
            name.ends_with(".json") && bytes == saved.as_bytes(),
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_write_without_its_own_answer_has_an_unknown_outcome_and_shows_no_address() {
    let host = Host::start(async |request| {
        let own = request.headers["host"].to_str().unwrap().to_owned();
        match &*request.path {
            "/late" => (StatusCode::GATEWAY_TIMEOUT, "upstream db.internal").into_response(),
            "/lost" => StatusCode::BAD_GATEWAY.into_response(),
            "/moved" => axum::response::Redirect::to("/done").into_response(),
            "/debug" => (StatusCode::INTERNAL_SERVER_ERROR, Html("<p>db.internal")).into_response(),
            "/refused" => (StatusCode::CONFLICT, format!("{own} has it")).into_response(),
            _ => std::future::pending().await,
        }
    })
    .await;
    let cases = [
        ("late", true),
        ("lost", true),
        ("moved", true),
        ("debug", false),
        ("refused", false),
        ("stuck", true),
    ];
    let config = cases
        .map(|(name, _)| host.tool(name, false) + "approval = false\n")
        .concat();
    let steps = [
        calls_all("", &cases.map(|(name, _)| (name, json!({})))),
        says("Unsure."),
    ];
    let server = Setup::scripted(steps)
        .await
        .toml(config + "timeout_secs = 0.1")
        .start()
        .await;
    let turn = server.client().await.ask("go").await;
    assert_eq!(turn.outcomes().len(), cases.len());
    for ((is_error, said), (_, is_unknown)) in turn.outcomes().into_iter().zip(cases) {
        assert!(
            is_error && said.contains("outcome is unknown") == is_unknown,
            "{said}"
        );
        assert!(
            !said.contains("db.internal") && !said.contains("127.0.0.1"),
            "{said}"
        );
    }
    assert_holds(server.setup.log(), "status=502");
    assert_lacks(server.setup.log(), "db.internal");
}

#[tokio::test]
async fn an_agent_that_cannot_read_files_gets_as_much_of_a_long_result_as_fits() {
    let host = Host::start(async |_| "x".repeat(40_000)).await;
    let config = host.tool("dump", true) + "[agents.default]\ntools = ['dump']";
    let setup = Setup::scripted([calls("dump", json!({})), says("Done.")]).await;
    let server = setup.toml(config).start().await;
    server.client().await.ask("go").await;
    let read = server.model().last_texts().pop().unwrap();
    assert!(read.starts_with(&"x".repeat(32 << 10)) && !read.contains("read_file"));
}
