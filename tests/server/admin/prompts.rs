//! `GET /v1/admin/turns/{turnId}/prompt`, against what the model really got.

use super::*;

/// Each message's role and text, and the tools.
fn as_received(request: &Received) -> Value {
    let body: Value = serde_json::from_slice(&request.bytes).unwrap();
    let messages = body["messages"].as_array().unwrap().iter().map(|message| {
        let text = match &message["content"] {
            Value::Array(parts) => {
                let texts = parts
                    .iter()
                    .map(|part| part["text"].as_str().unwrap_or("[image]"));
                texts.collect::<Vec<_>>().join("\n\n")
            }
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        json!([message["role"], text])
    });
    json!({"messages": messages.collect::<Value>(), "tools": each(&body["tools"], "function")})
}

fn as_shown(prompt: &Value) -> Value {
    assert_eq!(prompt["exact"], true);
    let messages = prompt["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| {
            let images = message["images"].as_array().into_iter().flatten();
            let texts = (message["text"].as_str().into_iter())
                .chain(images.map(|_| "[image]"))
                .chain(message["note"].as_str());
            let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
            json!([message["role"], texts.join("\n\n")])
        });
    let system = json!(["system", prompt["system"]]);
    json!({"messages": std::iter::once(system).chain(messages).collect::<Value>(), "tools": prompt["tools"]})
}

#[tokio::test]
async fn a_prompt_stays_true_after_instructions_and_tools_have_changed() {
    let tool = Host::start(async |_| "42").await;
    let agent = "[agents.default]\ninstructions_file = 'agent.md'\n";
    let steps = [
        calls("count", json!({})),
        says("It is 42."),
        fails(404, "no such model"),
        says("Yes."),
    ];
    let setup = Setup::scripted(steps).await.file("agent.md", "Be brief.");
    let setup = setup.toml(format!(
        "{agent}{}title = 'Count'",
        tool.tool("count", true)
    ));
    let mut server = setup.clone().start().await;
    let image = json!({"url": data_url("image/png", png(8, 8))});
    let first = json!({"message": "How many?", "images": [image], "context": {"page": 1},
        "tools": [{"name": "open_page", "description": "Opens a page."}]});
    let first = server.api("").turn(first).await;
    let next = |message| json!({"message": message, "conversationId": first["conversationId"]});
    let setup = setup.file("agent.md", "Be thorough.");
    let failed = server.api("").turn(next("Sure?")).await;
    setup.toml(agent);
    server.restart().await;
    let mut edit = next("Really?");
    edit["replaces"] = failed["turnId"].clone();
    let last = server.api("").turn(edit).await;

    let steps = [
        (&first, "?step=0"),
        (&first, ""),
        (&failed, ""),
        (&last, ""),
    ];
    let received = server.model().received();
    assert_eq!(received.len(), steps.len());
    for ((turn, query), request) in steps.into_iter().zip(&received) {
        assert_eq!(
            as_shown(&server.prompt(turn, query).await),
            as_received(request)
        );
    }
    let prompt = server.prompt(&first, "").await;
    assert_eq!([&prompt["step"], &prompt["steps"]], [1, 2]);
    assert_eq!(
        [&prompt["system"], &prompt["model"]],
        ["Be brief.", "scripted"]
    );
    assert_eq!(
        prompt["messages"][0]["images"],
        json!([{"mimeType": "image/png"}])
    );
    assert_eq!(
        prompt["messages"][1]["toolCalls"],
        json!([{"id": "call_0", "name": "count", "arguments": "{}"}])
    );
}

#[tokio::test]
async fn a_prompt_shows_the_summary_and_the_shortened_results_that_were_sent() {
    let tool = Host::start(async |_| "A row of the report.\n".repeat(900)).await;
    let model = model(|request| match messages(request).pop().unwrap() {
        _ if request["tools"].is_null() => says("They asked for reports."),
        last if last["role"] == "user" => calls("report", json!({})),
        _ => says("Here it is."),
    });
    let agent = "[agents.default]\ntools = ['report']\nmax_history_tokens = 1500\nmax_steps = 2\n";
    let setup = Setup::with_model(model.await).toml(agent.to_owned() + &tool.tool("report", true));
    let server = setup.start().await;
    let mut turns = vec![say(&server.api(""), "Report").await];
    for _ in 0..2 {
        let again = json!({"message": "Again", "conversationId": turns[0]["conversationId"]});
        turns.push(server.api("").turn(again).await);
    }

    let mut shown = Vec::new();
    for turn in &turns {
        for (query, may_call_tools) in [("?step=0", true), ("?step=1", false)] {
            let prompt = server.prompt(turn, query).await;
            assert_eq!(prompt["mayCallTools"], may_call_tools);
            shown.push(as_shown(&prompt));
        }
    }
    let received = server.model().received();
    let steps = received
        .iter()
        .filter(|request| request.json["tools"].is_array());
    assert_eq!(shown, steps.map(as_received).collect::<Vec<_>>());
    assert_holds(&shown[5], "Cut here to fit");
    assert_holds(&shown[5], "They asked for reports.");

    let transcript = server.transcript(&turns[0]).await;
    assert_eq!(transcript["turns"][1]["summaries"][0]["model"], "scripted");
    let calls = received.len();
    assert_eq!(
        server.usage("by=model").await,
        json!([{"key": "scripted", "turns": 3, "promptTokens": 10 * calls, "completionTokens": 5 * calls}])
    );
}

#[tokio::test]
async fn a_turn_with_more_tools_than_its_model_takes_runs_without_a_break() {
    let backend = Host::start(async |_| "found").await;
    let names = (0..130)
        .map(|n| format!("tool_{n}"))
        .chain(["zebra".into()]);
    let tools: String = names.map(|name| backend.tool(&name, true)).collect();
    let steps = [
        calls("find_more_tools", json!({"query": "zebra"})),
        calls("zebra", json!({})),
        says("Done."),
    ];
    let server = Setup::scripted(steps).await.toml(tools).start().await;
    let turn = say(&server.api(""), "hello").await;
    assert_eq!(turn["text"], "Done.");
    let transcript = server.transcript(&turn).await;
    assert_eq!(transcript["turns"][0]["interruptions"], json!([]));
    for (step, is_offered) in [false, true, true].into_iter().enumerate() {
        let prompt = server.prompt(&turn, &format!("?step={step}")).await;
        let received = server.model().request(step).await;
        assert_eq!(as_shown(&prompt), as_received(&received));
        let offered = each(&prompt["tools"], "name");
        let offered = offered.as_array().unwrap();
        assert_eq!(offered.contains(&json!("zebra")), is_offered);
    }
}
