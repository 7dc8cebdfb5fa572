use super::server::End;
use super::*;
use crate::config::Prices;
use crate::config::Provider::Openai;
use crate::domain::{Stop, Usage};

/// One call delta for each of `(index, id, name, arguments)`.
async fn calls_from(deltas: Value) -> Vec<ToolCall> {
    let delta = |d: &Value| json!({"tool_calls": [{"index": d[0], "id": d[1], "function": {"name": d[2], "arguments": d[3]}}]});
    let deltas: Vec<_> = deltas.as_array().unwrap().iter().map(delta).collect();
    read(Openai, chat(&deltas)).await.unwrap().calls
}

#[tokio::test]
async fn calls_survive_each_servers_habits() {
    let (x, y) = (r#"{"x":1}"#, r#"{"y":2}"#);
    let (x1, x2) = x.split_at(4);
    for (habit, deltas) in [
        (
            "interleaved",
            json!([[0, "a", "f", x1], [1, "b", "g", y], [0, null, null, x2]]),
        ),
        (
            "no index",
            json!([
                [null, "a", "f", x1],
                [null, null, null, x2],
                [null, "b", "g", y]
            ]),
        ),
        (
            "no index, by id",
            json!([
                [null, "a", "f", x1],
                [null, "b", "g", y],
                [null, "a", null, x2]
            ]),
        ),
        (
            "all at index 0",
            json!([[0, "a", "f", x], [0, "b", "g", y]]),
        ),
        (
            "name in each delta",
            json!([[0, "a", "f", x1], [0, "", "f", x2], [1, "b", "g", y]]),
        ),
        (
            "objects",
            json!([[0, "a", "f", {"x": 1}], [1, "b", "g", {"y": 2}]]),
        ),
        (
            "late id and name",
            json!([[0, null, null, x], [0, "a", "f", null], [1, "b", "g", y]]),
        ),
        (
            "whole call again",
            json!([
                [0, "a", "f", x1],
                [0, null, null, x2],
                [0, "a", "f", x],
                [1, "b", "g", y]
            ]),
        ),
        (
            "placeholder",
            json!([
                [0, "a", "f", "{}"],
                [0, null, null, x],
                [1, "b", "g", y],
                [1, null, null, "{}"]
            ]),
        ),
        (
            "new id for each piece",
            json!([[0, "a", "f", x1], [0, "z", "", x2], [1, "b", "g", y]]),
        ),
        (
            "overtaken",
            json!([[0, "", "", ""], [1, "b", "g", y], [0, "a", "f", x]]),
        ),
        (
            "empty delta",
            json!([[0, "a", "f", x], [1, "b", "g", y], [2, "", "", ""]]),
        ),
    ] {
        assert_eq!(
            calls_from(deltas).await,
            [call("a", "f", x), call("b", "g", y)],
            "{habit}"
        );
    }
}

#[tokio::test]
async fn missing_and_doubled_ids_are_made_up() {
    let x = r#"{"x":1}"#;
    for deltas in [
        json!([[null, "", "f", x], [null, "", "f", x]]),
        json!([[0, "a", "f", x], [1, "a", "f", x]]),
    ] {
        let calls = calls_from(deltas).await;
        assert_eq!(
            calls,
            [call(&calls[0].id, "f", x), call(&calls[1].id, "f", x)]
        );
        assert!(!calls[0].id.is_empty() && calls[0].id != calls[1].id);
    }
}

#[tokio::test]
async fn empty_arguments_are_an_object_and_broken_ones_stay_broken() {
    let calls = calls_from(json!([[0, "a", "f", ""], [1, "b", "g", "{\"x\":"]])).await;
    assert_eq!(calls, [call("a", "f", "{}"), call("b", "g", "{\"x\":")]);

    let opened = chunk(json!({"tool_calls": [{"id": "a", "function": {"name": "f"}}]}));
    let cut = read(Openai, Answer::stream(sse(&[opened, finish("length")])))
        .await
        .unwrap();
    assert_eq!(
        (cut.stop, cut.calls),
        (Stop::Length, vec![call("a", "f", "{")])
    );
}

#[tokio::test]
async fn text_and_reasoning_come_in_every_form() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "d"}]});
    let answer = chat(&[
        json!({"role": "assistant", "content": null}),
        json!({"reasoning": "a", "content": ""}),
        json!({"reasoning_content": "b"}),
        json!({"reasoning": "c", "reasoning_content": "c"}),
        json!({"content": [thinking, {"type": "text", "text": "ha"}]}),
        json!({"content": "ha", "tool_calls": []}),
        json!({"content": "ha", "tool_calls": []}),
        Value::Null,
    ]);
    let parts = read(Openai, answer).await.unwrap().parts;
    assert_eq!((&*parts.reasoning(), &*parts.text()), ("abcd", "hahaha"));
}

#[tokio::test]
async fn events_come_in_every_framing() {
    let (hi, stop) = (chunk(json!({"content": "hi"})), finish("stop"));
    for body in [
        format!(": PROCESSING\n\ndata: {{\"choices\":[]}}\n\ndata: {hi}\n\ndata: [DONE]\n\n"),
        format!("data:{hi}\r\n\r\ndata:{stop}\r\n\r\n"),
        format!("\u{feff}data: {hi}\r\rdata: [DONE]"),
        format!("data: {hi}\ndata: ping\ndata:\ndata: {stop}\n"),
        format!(
            "id: 1\nevent: message\ndata: {}\n\ndata: {stop}",
            format!("{hi:#}").replace('\n', "\r\ndata: ")
        ),
        format!("data: {hi}\n\ndata: {stop}\n\ndata: {{\"usage\":{{\"prom"),
    ] {
        assert_eq!(
            read(Openai, Answer::stream(&body)).await,
            Ok(said("hi", &[])),
            "{body}"
        );
    }
}

#[tokio::test]
async fn the_first_real_stop_reason_counts() {
    for (first, stop) in [
        (finish("length"), Stop::Length),
        (finish("content_filter"), Stop::Refused),
        (chunk(json!({"refusal": "No."})), Stop::Refused),
        (finish("tool_calls"), Stop::Finished),
    ] {
        let answer = Answer::stream(sse(&[
            chunk(json!({"content": "a"})),
            first,
            finish("stop"),
        ]));
        assert_eq!(read(Openai, answer).await.unwrap().stop, stop);
    }
}

#[tokio::test]
async fn the_last_usage_counts_and_cost_is_never_guessed() {
    let usage = |completion: u64, cost: Value| {
        let cached = json!({"cached_tokens": 400});
        json!({"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": completion, "prompt_tokens_details": cached, "cost": cost}})
    };
    let prices = Prices {
        input: 2.0,
        output: 10.0,
        cached_input: Some(0.5),
    };
    for (prices, reported, cost_usd) in [
        (None, None, None),
        (None, Some(0.25), Some(0.25)),
        (Some(prices), None, Some(0.0016)),
    ] {
        let events = [
            usage(5, Value::Null),
            finish("stop"),
            usage(20, json!(reported)),
        ];
        let server = Server::start([Answer::stream(sse(&events))]).await;
        let model = server.model_with(Openai, |config| config.prices = prices);
        let usage = ask(&model, &[user("Hi")]).await.unwrap().usage;
        assert_eq!(
            usage,
            Some(Usage {
                prompt_tokens: 1000,
                completion_tokens: 20,
                cost_usd
            })
        );
    }
}

#[tokio::test]
async fn signatures_and_details_return_to_their_own_model_alone() {
    let signed = json!({"google": {"thought_signature": "sig"}});
    let bare = json!({"id": "a", "function": {"name": "look"}});
    let whole = json!({"id": "a", "function": {"name": "look"}, "extra_content": signed});
    let detail = |text, signature| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let encrypted = json!({"type": "reasoning.encrypted", "index": 1, "data": "xyz"});
    for calls in [
        [json!({"tool_calls": [whole]}), json!({})],
        [
            json!({"tool_calls": [bare]}),
            json!({"extra_content": signed}),
        ],
        [
            json!({"extra_content": signed}),
            json!({"tool_calls": [bare]}),
        ],
        [
            json!({"tool_calls": [bare]}),
            json!({"tool_calls": [{"extra_content": signed}]}),
        ],
    ] {
        let details = [
            json!({"reasoning_details": [detail("Let ", "")]}),
            json!({"reasoning_details": [detail("me.", ""), detail("", "s"), encrypted]}),
        ];
        let server =
            Server::start([chat(&[details, calls].concat()), ok(Openai), ok(Openai)]).await;
        let reply = ask(&server.model(Openai), &[user("Hi")]).await.unwrap();
        let messages = [
            user("Hi"),
            Message::Assistant(&reply),
            result(&reply.calls[0], "A"),
        ];
        ask(&server.model(Openai), &messages).await.unwrap();
        let sent = &server.body(1)["messages"][2];
        assert_eq!(sent["tool_calls"][0]["extra_content"], signed);
        assert_eq!(
            sent["reasoning_details"],
            json!([detail("Let me.", "s"), encrypted])
        );

        ask(
            &server.model_with(Openai, |config| config.id = "other".into()),
            &messages,
        )
        .await
        .unwrap();
        assert!(!server.seen()[2].text.contains("signature"));
    }
}

#[tokio::test]
async fn tokens_of_one_read_are_joined_and_none_is_held_back() {
    let chunks = (0..100)
        .map(|_| sse(&[chunk(json!({"content": "a"}))]))
        .collect();
    let server = Server::start([Answer {
        chunks,
        ..Answer::stream("").then(End::Hold)
    }])
    .await;
    let (sender, mut batches) = tokio::sync::mpsc::unbounded_channel();
    let model = server.model(Openai);
    let step = tokio::spawn(async move {
        let prompt = Prompt {
            system: "",
            messages: &[user("Hi")],
            tools: &tools(&[]),
            may_call_tools: true,
            output: None,
        };
        let sink = TokenSink::new(move |_, batch| sender.send(batch.len()).unwrap());
        model.reply(&prompt, &mut Retries::patient(), &sink).await
    });
    let mut sizes = Vec::new();
    while sizes.iter().sum::<usize>() < 100 {
        sizes.push(batches.recv().await.unwrap());
    }
    assert!(sizes.len() < 10, "{sizes:?}");

    step.abort();
    server.client_left.notified().await;
}

#[tokio::test]
async fn a_lone_token_needs_no_poll_and_a_lone_error_ends_the_reply() {
    let token = |text| sse(&[chunk(json!({"content": text}))]);
    let error = sse(&[json!({"error": {"message": "Out of steam."}})]);
    let server = Server::start([Answer {
        later: vec![token("b"), error],
        ..Answer::stream(token("a")).then(End::Hold)
    }])
    .await;
    let (sender, mut tokens) = tokio::sync::mpsc::unbounded_channel();
    let sink = TokenSink::new(move |_, token| sender.send(token.to_owned()).unwrap());
    let (model, mut retries) = (server.model(Openai), Retries::patient());
    let prompt = crate::model::TextPrompt {
        instructions: "",
        text: "Hi",
    };
    let mut reply = std::pin::pin!(model.reply(&prompt, &mut retries, &sink));
    tokio::select! {
        first = tokens.recv() => assert_eq!(first.unwrap(), "a"),
        ended = &mut reply => panic!("{ended:?}"),
    }
    let send_alone = async || {
        tokio::time::sleep(Duration::from_millis(2)).await;
        server.release.notify_one();
    };
    send_alone().await;
    assert_eq!(tokens.recv().await.unwrap(), "b");
    let (ended, ()) = tokio::join!(reply, send_alone());
    assert!(ended.unwrap_err().cause.contains("Out of steam."));
}

#[tokio::test]
async fn a_body_that_ends_late_delays_nothing_and_keeps_its_connection() {
    let server = Server::start(
        [ok(Openai).then(End::Hold)]
            .into_iter()
            .chain(vec![ok(Openai); 5]),
    )
    .await;
    let model = server.model(Openai);
    ask(&model, &[user("Hi")]).await.unwrap();
    server.release.notify_one();
    for _ in 0..5 {
        ask(&model, &[user("Hi")]).await.unwrap();
    }
    let seen = server.seen();
    assert!(
        seen[1..]
            .iter()
            .any(|later| later.client_port == seen[0].client_port)
    );
}
