//! Conversations that outgrow the model.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

const BUDGET: &str = "[agents.default]\nmax_history_tokens = 2000\ntools = ['list_files']\n";

fn wants_summary(request: &Value) -> bool {
    request["messages"][0]["content"]
        .as_str()
        .unwrap()
        .starts_with("Summarize")
}

fn summarizing(request: &Value) -> Step {
    says(if wants_summary(request) {
        "THE GIST"
    } else {
        "Yes."
    })
}

fn long(number: usize) -> String {
    format!("message {number} {}", "x".repeat(900))
}

/// The requests for answers, not for summaries.
fn prompts(server: &TestServer) -> Vec<Received> {
    server
        .model()
        .received()
        .into_iter()
        .filter(|r| !wants_summary(&r.json))
        .collect()
}

/// What every provider insists on.
fn assert_valid(request: &Value) {
    let messages = messages(request);
    assert_eq!(messages[0]["role"], "user", "{request}");
    assert_ne!(messages.last().unwrap()["role"], "assistant", "{request}");
    let (mut open, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for message in &messages {
        if message["role"] == "tool" {
            assert!(!open.is_empty(), "a result without a call: {request}");
            assert_eq!(&message["tool_call_id"], open.remove(0), "{request}");
        } else {
            assert!(open.is_empty(), "a call without a result: {request}");
            open.extend(
                message["tool_calls"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|call| &call["id"]),
            );
            assert!(
                open.iter().all(|id| seen.insert(*id)),
                "a repeated id: {request}"
            );
        }
        let is_blank = message["content"]
            .as_str()
            .unwrap_or_default()
            .trim()
            .is_empty();
        assert!(
            !is_blank || message["tool_calls"].is_array(),
            "a blank message: {request}"
        );
    }
    assert!(open.is_empty(), "a call without a result: {request}");
}

#[tokio::test]
async fn the_oldest_messages_become_a_summary_and_the_prefix_seldom_moves() {
    let mut server = Setup::with_model(model(summarizing).await)
        .toml(BUDGET)
        .start()
        .await;
    let mut client = server.client().await;
    for number in 0..16 {
        if number == 9 {
            server.restart().await;
            client = server.rejoin(&client).await;
        }
        assert_eq!(client.ask(&long(number)).await.text(), "Yes.");
        let texts = server.model().last_texts();
        assert_eq!(texts.last(), Some(&long(number)));
        assert!(texts.concat().len() <= 3 * 2000);
    }
    assert_holds(&server.model().last_texts()[0], "THE GIST");
    assert_eq!(client.history().await.len(), 32);

    let summaries: Vec<_> = server
        .model()
        .received()
        .into_iter()
        .filter(|r| wants_summary(&r.json))
        .collect();
    assert_holds(&summaries[0].json, "message 0 ");
    assert_holds(&summaries[1].json, "Earlier summary: THE GIST");
    let moves = prompts(&server)
        .windows(2)
        .filter(|pair| {
            let end = "</message_info>\"}";
            let earlier = std::str::from_utf8(&pair[0].bytes).unwrap();
            !pair[1]
                .bytes
                .starts_with(&pair[0].bytes[..earlier.rfind(end).unwrap() + end.len()])
        })
        .count();
    assert_eq!(moves, summaries.len());
    assert!(moves <= 4, "{moves}");
}

#[tokio::test]
async fn too_long_shrinks_the_history_and_a_message_that_can_never_fit_spoils_no_later_turn() {
    let model = model(
        |request| match request["messages"].to_string().len() > 4000 {
            true => fails(400, "This model's maximum context length is 1000 tokens."),
            false => summarizing(request),
        },
    );
    let server = Setup::with_model(model.await).start().await;
    let mut client = server.client().await;
    for number in 0..8 {
        assert_eq!(client.ask(&long(number)).await.text(), "Yes.");
        assert_eq!(server.model().last_texts().last(), Some(&long(number)));
    }
    assert_holds(&server.model().last_texts()[0], "THE GIST");
    assert_holds(
        client
            .ask(&"y".repeat(150_000))
            .await
            .ended_in("AGENT_ERROR"),
        "too long",
    );
    assert_eq!(client.ask("short").await.text(), "Yes.");
    assert_holds(&server.model().last_texts()[0], "THE GIST");
}

#[tokio::test]
async fn a_blank_summary_is_asked_for_again() {
    let was_blank = AtomicBool::new(false);
    let model = model(move |request| {
        match wants_summary(request) && !was_blank.swap(true, Ordering::Relaxed) {
            true => raw(delta(json!({"reasoning_content": "Hm."})) + &finish("length")),
            false => summarizing(request),
        }
    });
    let server = Setup::with_model(model.await).toml(BUDGET).start().await;
    let mut client = server.client().await;
    client.ask(&"x".repeat(4000)).await.result();
    client.ask(&"y".repeat(4000)).await.result();
    assert_holds(&server.model().last_texts()[0], "THE GIST");
}

#[tokio::test]
async fn an_outage_costs_no_history() {
    let down = Arc::new(AtomicBool::new(false));
    let is_down = down.clone();
    let model = model(move |request| match is_down.load(Ordering::Relaxed) {
        true => fails(503, "down"),
        false => summarizing(request),
    });
    let server = Setup::with_model(model.await).toml(BUDGET).start().await;
    let mut client = server.client().await;
    client.ask("my name is Zoë").await.result();
    down.store(true, Ordering::Relaxed);
    client.ask(&"x".repeat(7000)).await.ended_in("AGENT_ERROR");
    down.store(false, Ordering::Relaxed);
    let before = server.model().received().len();
    client.ask("who am I?").await.result();
    assert_holds(&server.model().request(before).await.json, "my name is Zoë");
}

#[tokio::test]
async fn one_long_turn_is_summarized_between_its_steps_and_keeps_its_question() {
    let steps = std::sync::atomic::AtomicUsize::new(0);
    let model = model(move |request| {
        match wants_summary(request) || steps.fetch_add(1, Ordering::Relaxed) == 12 {
            true => summarizing(request),
            false => calls_all(
                &long(0),
                &[("list_files", json!({})), ("list_files", json!({}))],
            ),
        }
    });
    let server = Setup::with_model(model.await).toml(BUDGET).start().await;
    let turn = server.client().await.ask("the question").await;
    assert_eq!(turn.outcomes().len(), 24);
    assert_lacks(turn.result(), "THE GIST");
    assert_holds(&server.model().last_texts()[0], "THE GIST");
    for prompt in prompts(&server) {
        assert_valid(&prompt.json);
        assert_holds(&prompt.json, "the question");
    }
}

/// Random replies, failures, denials, cancels, interruptions and kills make the journal.
#[tokio::test]
async fn history_is_valid_for_the_model_however_turns_end() {
    for seed in 0..4 {
        let dice = parking_lot::Mutex::new(fastrand::Rng::with_seed(seed));
        let model = model(move |_| random_step(&mut dice.lock())).await;
        let host = Host::start(async |_| "r".repeat(700)).await;
        let config = BUDGET.replace("'list_files'", "'look', 'pay'") + "max_steps = 5\n";
        let config = config + &host.tool("look", true) + &host.tool("pay", false);
        let mut server = Setup::with_model(model)
            .toml(config)
            .flags("--model-retries 0")
            .start()
            .await;
        let (mut client, mut dice) = (server.client().await, fastrand::Rng::with_seed(!seed));
        for number in 0..25 {
            let request_id = client
                .send("send_message", json!({"message": long(number)}))
                .await;
            loop {
                let frame = client.next().await;
                if frame["requestId"] == request_id && is_terminal(&frame) {
                    assert!(
                        frame["error"].is_null() || frame["error"]["code"] == "AGENT_ERROR",
                        "{frame}"
                    );
                    break;
                }
                if frame["type"] != "write_confirmation_required" {
                    continue;
                }
                match dice.u8(..10) {
                    0..6 => {
                        client
                            .send("confirm_tool_action", json!({"approved": dice.bool()}))
                            .await
                    }
                    6..8 => client.send("cancel", json!({})).await,
                    8 => break,
                    _ => {
                        server.restart().await;
                        client = server.rejoin(&client).await;
                        break;
                    }
                };
            }
        }
        let requests = server.model().received();
        assert!(requests.iter().any(|request| wants_summary(&request.json)));
        requests
            .iter()
            .for_each(|request| assert_valid(&request.json));
    }
}

fn random_step(dice: &mut fastrand::Rng) -> Step {
    let text = ["", " \n", "Some words."][dice.usize(..3)];
    match dice.u8(..12) {
        0 => fails(500, "down"),
        1 => fails(400, "This model's maximum context length is 1000 tokens."),
        2 => raw(token(text)),
        3 => raw(delta(json!({"reasoning_content": "Hm."})) + &finish("length")),
        4..6 => says(text),
        _ => {
            let count = dice.usize(1..4);
            let tools =
                (0..count).map(|_| (["look", "pay", "unknown"][dice.usize(..3)], json!({})));
            calls_all(text, &tools.collect::<Vec<_>>())
        }
    }
}

#[tokio::test]
async fn a_passing_fault_does_not_cost_the_summary() {
    let model = model(|request| match request.to_string().contains("THE GIST") {
        true if !wants_summary(request) => fails(500, "a passing fault"),
        _ => summarizing(request),
    });
    let server = Setup::with_model(model.await).toml(BUDGET).start().await;
    let mut client = server.client().await;
    client.ask(&"x".repeat(4000)).await.result();
    client.ask(&"y".repeat(6000)).await.ended_in("AGENT_ERROR");
    assert_holds(&prompts(&server).last().unwrap().json, "THE GIST");
}

#[tokio::test]
async fn output_schemas_count_towards_the_history() {
    let model = model(|request| {
        says(if wants_summary(request) {
            "THE GIST"
        } else {
            "{}"
        })
    });
    let server = Setup::with_model(model.await).toml(BUDGET).start().await;
    let schema = json!({"type": "object", "description": "word ".repeat(500)});
    let mut message = json!({"message": "Again.", "outputSchema": schema});
    for _ in 0..6 {
        message["conversationId"] =
            server.api("").turn(message.clone()).await["conversationId"].take();
    }
    assert_holds(&prompts(&server).last().unwrap().json, "THE GIST");
}

#[tokio::test]
async fn replaced_turns_pile_up_only_until_the_next_message_has_them_summarized() {
    let server = Setup::with_model(model(summarizing).await).start().await;
    let mut client = server.v1_client().await;
    let tools = json!([{"name": "a", "description": "x".repeat(120_000)}]);
    let mut last = client.ask("zero").await;
    let refusal = loop {
        let replaces = &last.last()["turnId"];
        let message = "y".repeat(190_000);
        let edit = json!({"message": message, "tools": tools, "replaces": replaces});
        match client.turn(edit).await {
            turn if turn.last()["type"] == "error" => break turn,
            turn => last = turn,
        }
    };
    assert_holds(refusal.ended_in("VALIDATION_ERROR"), "16 MiB");
    assert!((50..60).contains(&server.model().received().len()));

    client.ask("next").await;
    assert_holds(&server.model().last_texts()[0], "THE GIST");
    let typo = client.ask("typo").await;
    let edit = json!({"message": "mended", "replaces": typo.last()["turnId"]});
    assert_eq!(client.turn(edit).await.text(), "Yes.");
    assert_eq!(server.model().last_texts()[1..], ["next", "Yes.", "mended"]);
}

#[tokio::test]
async fn a_turn_that_floods_itself_with_results_ends_and_its_conversation_goes_on() {
    let host = Host::start(async |_| "r".repeat(30_000)).await;
    let model = model(
        |request| match messages(request).pop().unwrap()["content"].as_str() {
            _ if wants_summary(request) => says("THE GIST"),
            Some(text) if text.starts_with("stop") => says("Stopped."),
            _ => calls_all("", &vec![("look", json!({})); 100]),
        },
    );
    let setup = Setup::with_model(model.await).toml(host.tool("look", true));
    let server = setup.start().await;
    let mut client = server.client().await;
    assert_holds(client.ask("go").await.ended_in("AGENT_ERROR"), "8 MiB");
    assert!((270..300).contains(&host.received().len()));
    assert_eq!(client.ask("stop").await.text(), "Stopped.");
    assert_valid(&prompts(&server).pop().unwrap().json);
}
