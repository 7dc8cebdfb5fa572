//! The loop around the model: what is streamed, what is kept, and how it fails.

use crate::support::*;

#[tokio::test]
async fn streamed_final_and_stored_text_are_the_same() {
    let tokens = [" ha", " ha", " ha", "\n", "\n", "🙂", "🙂", " "];
    let thought = delta(json!({"reasoning_content": "Hm."}));
    let server = TestServer::start([
        raw(thought + &tokens.map(token).concat() + &finish("stop")),
        says("Yes."),
    ])
    .await;
    let mut client = server.client().await;
    let (turn, text) = (client.ask("laugh").await, tokens.concat());
    assert_eq!(
        turn.types(),
        [
            "immediate_response",
            "stream_reasoning",
            "stream_token",
            "eventual_response"
        ]
    );
    assert_eq!(turn.0[1]["data"]["token"], "Hm.");
    assert_eq!(turn.text(), text);
    assert_eq!(turn.result()["response"], json!({"responseParts": [text]}));
    let stored = client.history().await.remove(1);
    assert_eq!(
        (&stored["id"], &stored["content"]["text"]),
        (&turn.result()["messageId"], &json!(text))
    );
    client.ask("sure?").await;
    assert_eq!(server.model().last_texts(), ["laugh", &text, "sure?"]);
}

#[tokio::test]
async fn usage_adds_up_over_steps_and_has_a_cost_only_with_prices() {
    for (config, cost) in [
        ("", None),
        (
            "models.scripted.prices = {input = 50000, output = 100000}",
            Some(2.0),
        ),
    ] {
        let setup = Setup::scripted([calls("list_files", json!({})), says("None.")]).await;
        let server = setup.toml(config).start().await;
        let turn = server.client().await.ask("files?").await;
        let mut expected = json!({"promptTokens": 20, "completionTokens": 10});
        if let Some(cost) = cost {
            expected["costUsd"] = json!(cost);
        }
        assert_eq!(turn.result()["usage"], expected);
    }
}

#[tokio::test]
async fn the_last_step_may_call_no_tool_and_the_limit_is_named() {
    let list = || calls("list_files", json!({}));
    let setup = Setup::scripted([list(), list(), list(), says("Fine.")]).await;
    let server = setup.toml("agents.default.max_steps = 3").start().await;
    let mut client = server.client().await;
    assert_holds(
        client.ask("loop").await.ended_in("AGENT_ERROR"),
        "limit of 3 (`max_steps`)",
    );
    let choices: Vec<_> = server
        .model()
        .received()
        .iter()
        .map(|r| r.json["tool_choice"] == "none")
        .collect();
    assert_eq!(choices, [false, false, true]);
    assert_eq!(client.ask("stop").await.text(), "Fine.");
    assert_holds(&server.model().last_texts()[6], "did not run");
}

#[tokio::test]
async fn a_passing_failure_is_retried_and_a_lasting_one_is_not() {
    let busy = || fails(503, "busy");
    let steps = [
        fails(429, "slow down"),
        busy(),
        says("At last."),
        busy(),
        busy(),
        busy(),
        fails(401, "no"),
    ];
    let setup = Setup::scripted(steps).await;
    let server = setup.flags("--model-retries 2").start().await;
    let mut client = server.client().await;
    assert_eq!(client.ask("one").await.text(), "At last.");
    assert_holds(client.ask("two").await.ended_in("AGENT_ERROR"), "busy");
    assert_holds(
        client.ask("three").await.ended_in("AGENT_ERROR"),
        "TURNWIRE_API_KEY",
    );
    assert_eq!(server.model().received().len(), 7);
}

#[tokio::test]
async fn a_stream_that_breaks_is_an_error_is_not_repeated_and_the_next_turn_works() {
    let error = format!(
        "data: {}\n\ndata: [DONE]\n\n",
        json!({"error": {"message": "overloaded"}})
    );
    for (ending, named) in [(error.as_str(), "overloaded"), ("", "broke off")] {
        let server = TestServer::start([raw(token("Half") + ending), says("Whole.")]).await;
        let mut client = server.client().await;
        let turn = client.ask("one").await;
        assert_eq!(turn.text(), "Half");
        let message = turn.ended_in("AGENT_ERROR");
        assert_holds(message, named);
        assert_eq!(client.ask("two").await.text(), "Whole.");
        assert_eq!(server.model().last_texts(), ["one", "Half", "two"]);
        assert_eq!(
            client.history_texts().await[1],
            format!("Half\n\n{message}")
        );
    }
}

#[tokio::test]
async fn a_turn_in_which_the_model_says_and_does_nothing_is_an_error() {
    let server = TestServer::start([
        says(""),
        calls("send_file", json!({"names": ["a.txt"]})),
        says(""),
    ])
    .await;
    let mut client = server.client().await;
    assert_holds(client.ask("one").await.ended_in("AGENT_ERROR"), "no answer");
    let turn = client
        .turn(json!({"message": "two", "files": [file("a.txt", "a")]}))
        .await;
    assert_eq!(turn.result()["response"], json!({"responseParts": []}));
    assert_eq!(client.history().await[3]["id"], turn.result()["messageId"]);
}

#[tokio::test]
async fn an_answer_that_hit_the_output_limit_says_so() {
    let server =
        TestServer::start([raw(token("Cut") + &finish("length")), raw(finish("length"))]).await;
    let mut client = server.client().await;
    assert_eq!(
        client.ask("one").await.result()["response"],
        json!({"responseParts": ["Cut"], "stopReason": "length"})
    );
    assert_holds(
        client.ask("two").await.ended_in("AGENT_ERROR"),
        "max_output_tokens",
    );
}

#[tokio::test]
async fn each_deadline_names_its_flag() {
    for (flag, said) in [
        ("--model-first-byte-secs", None),
        ("--model-silence-secs", Some("Well")),
    ] {
        let (step, feed) = held();
        said.inspect(|text| feed.say(text));
        let server = Setup::scripted([step])
            .await
            .flags(&format!("{flag} 0.2"))
            .start()
            .await;
        assert_holds(
            server
                .client()
                .await
                .ask("hi")
                .await
                .ended_in("AGENT_ERROR"),
            flag,
        );
    }
}

#[tokio::test]
async fn secrets_reach_neither_clients_nor_the_log() {
    let echo = "key sk-first-0123456789 and header second-0123456789 are wrong";
    let in_stream = format!(
        "{}data: {}\n\n",
        token("A"),
        json!({"error": {"message": echo}})
    );
    let setup = Setup::scripted([fails(401, echo), fails(400, echo), raw(in_stream)]).await;
    let setup = setup
        .env("TURNWIRE_API_KEY", "sk-first-0123456789")
        .env("TEAM", "second-0123456789");
    let server = setup
        .env("RUST_LOG", "turnwire=trace")
        .toml("models.scripted.headers.x-team = '${TEAM}'")
        .start()
        .await;
    let mut client = server.client().await;
    for _ in 0..3 {
        assert_lacks(client.ask("hi").await.ended_in("AGENT_ERROR"), "0123456789");
    }
    let sent = server.model().request(0).await.headers;
    assert_eq!(sent["authorization"], "Bearer sk-first-0123456789");
    assert_eq!(sent["x-team"], "second-0123456789");
    assert_lacks(client.history_texts().await.concat(), "0123456789");
    assert_holds(server.setup.log(), "a model call failed");
    assert_lacks(server.setup.log(), "0123456789");
}

#[tokio::test]
async fn each_agent_has_its_own_instructions_models_tools_and_fields() {
    let config = r#"
        [agents.sales]
        name = "Sam"
        instructions = "Sell."
        models = ["large"]
        tools = ["*_file"]
        extra = { temperature = 0.25 }
        max_output_tokens = 77
        [agents.support]
        model = "large"
        [models.large]
        id = "vendor/large"
        extra = { temperature = 1, top_k = 5 }
    "#;
    let server = Setup::with_model(model(|_| says("Hi.")).await)
        .toml(config)
        .start()
        .await;
    let mut client = Client::connect(&server.ws_url(), &[]).await.unwrap();
    let unknown = json!({"agentId": "billing"});
    assert_eq!(
        client.refused("create_conversation_session", unknown).await,
        "AGENT_NOT_AUTHORIZED"
    );

    assert_eq!(
        client.create_session(json!({"agentId": "sales"})).await["agentName"],
        "Sam"
    );
    client.ask("one").await.result();
    client
        .turn(json!({"message": "two", "model": "large"}))
        .await
        .result();
    client.create_session(json!({"agentId": "support"})).await;
    client
        .turn(json!({"message": "three", "model": "scripted"}))
        .await
        .ended_in("VALIDATION_ERROR");
    client.ask("three").await.result();

    let sent: Vec<_> = server
        .model()
        .received()
        .into_iter()
        .map(|r| r.json)
        .collect();
    let fields: Vec<_> = sent
        .iter()
        .map(|r| json!([r["model"], r["temperature"], r["top_k"]]))
        .collect();
    assert_eq!(
        json!(fields),
        json!([
            ["scripted", 0.25, null],
            ["vendor/large", 0.25, 5],
            ["vendor/large", 1, 5]
        ])
    );
    assert_eq!(
        sent[0]["messages"][0],
        json!({"role": "system", "content": "Sell."})
    );
    assert_holds(&sent[0], "_tokens\":77");
    let tools: Vec<_> = sent[0]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|t| &t["function"]["name"])
        .collect();
    assert_eq!(tools, ["read_file", "write_file", "send_file"]);
}

#[tokio::test]
async fn the_fallback_takes_over_unless_tokens_have_gone_out_and_gets_no_foreign_key() {
    let spare = scripted([calls("list_files", json!({})), says("Spare.")]).await;
    let config = format!(
        "agents.default.fallback_model = 'spare'\nmodels.spare.url = '{}/v1'",
        spare.url
    );
    let setup = Setup::scripted([fails(500, "down"), raw(token("Half"))]).await;
    let server = setup
        .flags("--model-retries 0")
        .env("TURNWIRE_API_KEY", "sk-main")
        .toml(config)
        .start()
        .await;
    let mut client = server.client().await;
    assert_eq!(client.ask("one").await.text(), "Spare.");
    client.ask("two").await.ended_in("AGENT_ERROR");
    assert_eq!(
        (server.model().received().len(), spare.received().len()),
        (2, 2)
    );
    assert_eq!(spare.request(0).await.headers.get("authorization"), None);
}
