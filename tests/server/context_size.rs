//! Every request is made to fit the model's context.

use axum::response::IntoResponse;

use crate::support::*;

const QUESTION: &str = "Which is the longest?";

/// Twenty results of 28 KB in one step, and then an answer.
fn reads_twenty(request: &Value) -> Step {
    match messages(request).last().unwrap()["content"] == QUESTION {
        true => calls_all("", &vec![("look", json!({})); 20]),
        false => says("The last."),
    }
}

async fn large_results() -> String {
    let host = Host::start(async |_| "a line of some words\n".repeat(1350)).await;
    host.tool("look", true)
}

fn size(request: &Value) -> usize {
    request.to_string().len()
}

#[tokio::test]
async fn the_newest_step_shrinks_when_the_provider_finds_it_too_long() {
    let model = model(|request| match size(request) > 100_000 {
        true => fails(400, "This model's maximum context length is 25000 tokens."),
        false => reads_twenty(request),
    });
    let server = Setup::with_model(model.await)
        .toml(large_results().await)
        .start()
        .await;
    let mut client = server.client().await;
    assert_eq!(client.ask(QUESTION).await.text(), "The last.");
    let texts = server.model().last_texts();
    assert_eq!((texts[0].as_str(), texts.len()), (QUESTION, 22));
    for result in &texts[2..] {
        assert_holds(
            result,
            "some words\n[Cut here to fit your context. The whole has 28350 bytes.",
        );
    }
    assert_eq!(client.ask("And now?").await.text(), "The last.");
}

#[tokio::test]
async fn with_context_tokens_no_request_is_ever_too_long() {
    let config = large_results().await + "[models.scripted]\ncontext_tokens = 12000";
    let server = Setup::with_model(model(reads_twenty).await)
        .toml(config)
        .start()
        .await;
    let mut client = server.client().await;
    for message in [QUESTION, "And now?", QUESTION] {
        assert_eq!(client.ask(message).await.text(), "The last.");
    }
    client
        .ask(&"many words ".repeat(10_000))
        .await
        .ended_in("AGENT_ERROR");
    assert_holds(server.setup.log(), "context_tokens");
    assert_eq!(client.ask("And now?").await.text(), "The last.");
    for request in server.model().received() {
        assert!(size(&request.json) <= 12_000 * 3, "{}", size(&request.json));
    }
}

/// Reads 4,096 tokens at most, and says so only in its usage and, if `has_ps`, at `/api/ps`.
async fn ollama(has_ps: bool) -> Host {
    Host::start(move |request| async move {
        if request.path == "/api/ps" {
            let models = [json!({"name": "scripted:latest", "context_length": 4096})];
            return axum::Json(json!({"models": &models[..usize::from(has_ps)]})).into_response();
        }
        if request.path == "/api/show" {
            return axum::Json(json!({"capabilities": ["completion", "tools"]})).into_response();
        }
        let tokens = size(&request.json) / 4;
        let delta = match messages(&request.json).last().unwrap()["content"] == QUESTION {
            true => json!({"tool_calls": [{"id": "a", "function": {"name": "look"}}]}),
            false => json!({"content": if tokens > 4096 { "Guessed." } else { "Read." }}),
        };
        let event = json!({
            "system_fingerprint": "fp_ollama",
            "choices": [{"delta": delta, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": tokens.min(4096)},
        });
        raw(format!("data: {event}\n\n")).into_response()
    })
    .await
}

#[tokio::test]
async fn ollamas_context_is_asked_for_and_filled_no_further() {
    let server = Setup::with_model(ollama(true).await)
        .toml(large_results().await)
        .start()
        .await;
    assert_eq!(server.client().await.ask(QUESTION).await.text(), "Read.");
    assert_holds(server.setup.log(), "OLLAMA_CONTEXT_LENGTH");
}

#[tokio::test]
async fn a_cut_prompt_fails_its_turn_and_no_later_one() {
    let server = Setup::with_model(ollama(false).await)
        .toml(large_results().await)
        .start()
        .await;
    let mut client = server.client().await;
    client.ask(QUESTION).await.ended_in("AGENT_ERROR");
    assert_holds(server.setup.log(), "cut the prompt");
    assert_holds(server.setup.log(), "OLLAMA_CONTEXT_LENGTH");
    assert_eq!(client.ask(QUESTION).await.text(), "Read.");
}

#[tokio::test]
async fn a_model_whose_images_ollama_would_drop_is_told_of_them() {
    let server = Setup::with_model(ollama(true).await).start().await;
    let mut client = server.client().await;
    client.ask("hello").await.result();
    let images = [json!({"url": data_url("image/png", png(2, 2))})];
    assert_eq!(client.turn(json!({"images": images})).await.text(), "Read.");
    let requests = server.model().received();
    let prompts: Vec<_> = requests
        .iter()
        .filter(|request| request.path.starts_with("/v1"))
        .collect();
    assert_eq!(prompts.len(), 2);
    assert_holds(&prompts[1].json, "is not shown: it cannot be sent to you");
}

#[tokio::test]
async fn an_image_in_the_first_request_to_ollama_fails_no_turn() {
    let server = Setup::with_model(ollama(true).await).start().await;
    let images = [json!({"url": data_url("image/png", png(2, 2))})];
    let turn = server.client().await.turn(json!({"images": images})).await;
    assert_eq!(turn.text(), "Read.");
}

#[tokio::test]
async fn the_built_in_tools_leave_room_for_a_chat_in_ollamas_default_context() {
    let server = Setup::with_model(ollama(true).await).start().await;
    let mut client = server.client().await;
    for message in ["My name is Zoë.", "Hello again.", "Who am I?"] {
        assert_eq!(client.ask(message).await.text(), "Read.");
    }
    let requests = server.model().received();
    let last = requests
        .iter()
        .rfind(|request| request.path.starts_with("/v1"))
        .unwrap();
    assert_holds(&last.json, "My name is Zoë.");
}

#[tokio::test]
async fn a_call_too_long_to_send_back_does_not_fail_its_turn() {
    let write = json!({"name": "a.csv", "content": "12,34\n".repeat(4000)});
    let setup = Setup::scripted([calls("write_file", write), says("Written.")]).await;
    let server = setup
        .toml("[models.scripted]\ncontext_tokens = 16000")
        .start()
        .await;
    assert_eq!(server.client().await.ask("write").await.text(), "Written.");
    assert_holds(&server.model().request(1).await.json, "left out here");
}
