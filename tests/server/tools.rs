//! Tools as the model and the client see them: the built-in ones, and the contract of HTTP tools.

use axum::http::StatusCode;

use crate::support::*;

#[tokio::test]
async fn an_http_tool_gets_the_turn_and_gives_a_result_a_directive_and_files() {
    let host = Host::start(async |_| {
        let files = [file("made.txt", "made"), json!(7)];
        axum::Json(json!({"result": {"total": 3}, "directive": {"type": "open"}, "files": files}))
    })
    .await;
    let steps = [
        calls("sum", json!({"of": "a"})),
        calls("read_file", json!({"name": "made.txt"})),
        says("3"),
    ];
    let config = host.tool("sum", true) + "headers.authorization = 'Bearer ${TOKEN}'";
    let server = Setup::scripted(steps)
        .await
        .env("TOKEN", "t0ken")
        .toml(config)
        .start()
        .await;
    let mut client = server.client().await;
    let image = json!({"url": data_url("image/png", png(8, 8))});
    let turn = client
        .turn(json!({"message": "sum", "files": [file("a.txt", "1 2")], "images": [image]}))
        .await;

    let Received {
        headers,
        json: body,
        ..
    } = host.request(0).await;
    assert_eq!(headers["authorization"], "Bearer t0ken");
    assert!(!headers["idempotency-key"].is_empty());
    let (file_link, image_link) = (&body["files"][0]["url"], &body["images"][0]["url"]);
    assert_eq!(
        body,
        json!({
            "tool": "sum", "arguments": {"of": "a"}, "callId": "call_0",
            "conversationId": client.session["conversationId"], "user": {"id": "local"},
            "files": [{"name": "a.txt", "mimeType": "text/plain", "size": 3, "url": file_link}],
            "images": [{"name": "image.png", "mimeType": "image/png", "size": png(8, 8).len(), "url": image_link}],
        })
    );
    assert_eq!(bytes_at(file_link).await, b"1 2");
    assert_eq!(bytes_at(image_link).await, png(8, 8));

    assert_eq!(turn.result()["directive"], json!({"type": "open"}));
    let outcomes = turn.outcomes();
    assert!(outcomes[0].1.starts_with(r#"{"total":3}"#));
    assert_holds(outcomes[0].1, "was skipped: the entry is not an object");
    assert_eq!(outcomes[1], (false, "made"));
}

#[tokio::test]
async fn whatever_an_http_tool_does_the_turn_goes_on() {
    let host = Host::start(async |request| match &*request.path {
        "/plain" => (StatusCode::OK, r#"{"id": 1}"#),
        "/empty" => (StatusCode::NO_CONTENT, ""),
        "/odd" => (StatusCode::OK, r#"{"result": "ok", "directive": 7}"#),
        "/broken" => (StatusCode::INTERNAL_SERVER_ERROR, "no database"),
        _ => std::future::pending().await,
    })
    .await;
    let names = ["plain", "empty", "odd", "broken", "stuck"];
    let config = names.map(|name| host.tool(name, true)).concat() + "timeout_secs = 0.1";
    let steps = [
        calls_all("", &names.map(|name| (name, json!({})))),
        says("Mixed."),
    ];
    let server = Setup::scripted(steps).await.toml(config).start().await;
    let turn = server.client().await.ask("go").await;
    assert_eq!(
        turn.outcomes(),
        [
            (false, r#"{"id": 1}"#),
            (false, "The tool answered 204 No Content."),
            (
                false,
                "ok\n\nThe tool's directive was ignored: a directive must be a JSON object."
            ),
            (
                true,
                "The tool answered 500 Internal Server Error: no database"
            ),
            (true, "The tool timed out after 100ms."),
        ]
    );
    assert_eq!(turn.result().get("directive"), None);
}

#[tokio::test]
async fn a_tool_that_hangs_up_gives_an_error_without_its_url() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let config = format!(
        "tools.pay = {{description = 'Pay.', url = 'http://{address}/?key=s3cret', approval = false}}"
    );
    let server = Setup::scripted([calls("pay", json!({})), says("Unsure.")])
        .await
        .toml(config)
        .start()
        .await;
    let turn = server.client().await.ask("pay").await;
    let (is_error, result) = turn.outcomes()[0];
    assert!(is_error);
    assert_holds(result, "may or may not have taken effect");
    assert_lacks(server.setup.log() + result, "s3cret");
}

#[tokio::test]
async fn bad_arguments_are_explained_before_anybody_is_asked() {
    let host = Host::start(async |_| "done").await;
    let schema = "parameters = {type = 'object', properties.id.type = 'string', required = ['id']}";
    let broken =
        json!({"index": 0, "id": "c", "function": {"name": "refund", "arguments": "{\"id\": "}});
    let cases = [
        ("refund", json!({}), "missing properties 'id'"),
        (
            "refund",
            json!({"id": 7}),
            "`id`: want string, but got number",
        ),
        (
            "refund",
            json!({"id": null}),
            "`id`: want string, but got null",
        ),
        ("refund", json!([1]), "JSON object"),
        (
            "refnud",
            json!({}),
            "There is no tool \"refnud\". The tools are: list_files",
        ),
        ("read_file", json!({"name": 7}), "name: invalid type"),
        (
            "read_file",
            json!({"name": "../turnwire.toml"}),
            "no file named \"turnwire.toml\"",
        ),
        ("send_file", json!({"names": []}), "`names` is empty"),
        (
            "write_file",
            json!({"name": "a.pdf", "content": "a"}),
            "plain text",
        ),
    ];
    let steps = [
        calls_all(
            "",
            &cases.clone().map(|(tool, arguments, _)| (tool, arguments)),
        ),
        raw(delta(json!({"tool_calls": [broken]})) + &finish("tool_calls")),
        says("Sorry."),
    ];
    let server = Setup::scripted(steps)
        .await
        .toml(host.tool("refund", false) + schema)
        .start()
        .await;
    let mut client = server.client().await;
    client.send("send_message", json!({"message": "go"})).await;
    let turn = client.until("write_confirmation_required").await;
    assert_eq!(turn.text(), "Sorry.", "{}", turn.last());
    assert_eq!(turn.outcomes().len(), cases.len() + 1);
    let expected = cases.iter().map(|case| case.2).chain(["not JSON"]);
    for ((is_error, result), named) in turn.outcomes().into_iter().zip(expected) {
        assert!(is_error, "{result}");
        assert_holds(result, named);
    }
    assert!(host.received().is_empty());
}

#[tokio::test]
async fn an_oversized_result_becomes_a_file_that_can_be_read_to_its_end() {
    let whole: String = (0..9000).map(|n| format!("línea {n}\n")).collect();
    let served = whole.clone();
    let host = Host::start(move |_| std::future::ready(served.clone())).await;
    let model = model(|request| match &messages(request)[..] {
        [_] => calls("dump", json!({})),
        [_, _, result] => {
            let name = result["content"]
                .as_str()
                .unwrap()
                .split('"')
                .nth(1)
                .unwrap();
            let read = |offset| ("read_file", json!({"name": name, "offset": offset}));
            calls_all(
                "",
                &[
                    read(0),
                    read(100_000),
                    ("send_file", json!({"names": [name]})),
                ],
            )
        }
        _ => says("Read."),
    });
    let server = Setup::with_model(model.await)
        .toml(host.tool("dump", true))
        .start()
        .await;
    let turn = server.client().await.ask("dump").await;
    assert_eq!(turn.outcomes()[0].1.chars().count(), 500);
    let texts = server.model().last_texts();
    assert!(texts[2].starts_with("línea 0\n") && texts[2].len() < 5000);
    assert_holds(&texts[4], "offset");
    assert_holds(&texts[5], "línea 8999");
    assert_eq!(
        bytes_at(&turn.result()["directive"]["files"][0]["url"]).await,
        whole.as_bytes()
    );
}

#[tokio::test]
async fn a_tool_replaces_its_own_file_and_a_file_sent_twice_comes_once() {
    let write = |content| ("write_file", json!({"name": "a.txt", "content": content}));
    let send = ("send_file", json!({"names": ["a.txt"]}));
    let all = [
        write("old"),
        send.clone(),
        write("newer"),
        send,
        ("list_files", json!({})),
    ];
    let server = TestServer::start([calls_all("", &all), says("Done.")]).await;
    let turn = server.client().await.ask("write").await;
    assert_eq!(
        turn.outcomes()[4],
        (false, "- \"a.txt\" (text/plain, 5 bytes)")
    );
    assert_eq!(
        turn.result()["directive"]["files"],
        json!([{"name": "a.txt", "mimeType": "text/plain", "url": data_url("text/plain", "newer")}])
    );
}

#[tokio::test]
async fn an_error_page_that_echoes_our_header_does_not_show_it() {
    let backend = Host::start(async |request| {
        let echo = format!("org-7 refused {:?}", request.headers["authorization"]);
        (axum::http::StatusCode::FORBIDDEN, echo)
    })
    .await;
    let tool = backend.tool("look", true) + "headers = { Authorization = 'Bearer hush-hush' }";
    let setup = Setup::scripted([calls("look", json!({})), says("No.")]).await;
    let server = setup.toml(tool).start().await;
    let turn = server.client().await.ask("go").await;
    let result = turn.tool_results()[0]["result"].as_str().unwrap();
    assert!(
        result.contains("org-7 refused") && !result.contains("hush"),
        "{result}"
    );
}
