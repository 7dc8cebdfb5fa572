//! The habits of particular vendors.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::anthropic::{delta, start};
use super::*;
use crate::config::Prices;
use crate::config::Provider::{Anthropic, Openai, OpenaiResponses};
use crate::domain::Stop;
use crate::model::ModelErrorKind::{Filtered, TooManyImages, Unavailable};
use crate::model::provider_error::ProviderError;
use crate::model::stream::{Decoder, ReplyBuilder};

#[test]
fn traces_name_the_vendor() {
    for (url, name, images) in [
        ("https://api.openai.com/v1", "openai", 20),
        ("https://r.openai.azure.com", "azure.ai.openai", 20),
        (
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "gcp.gemini",
            20,
        ),
        (
            "https://us-central1-aiplatform.googleapis.com/v1",
            "gcp.vertex_ai",
            20,
        ),
        (
            "https://bedrock-runtime.us-east-1.amazonaws.com/openai/v1",
            "aws.bedrock",
            20,
        ),
        ("https://api.groq.com/openai/v1", "groq", 5),
        ("https://api.mistral.ai/v1", "mistral_ai", 8),
        ("https://api.x.ai/v1", "x_ai", 20),
        ("http://localhost:11434/v1", "ollama", 20),
        ("https://notgroq.com/v1", "openai_compatible", 20),
    ] {
        let model = model(config(Openai, url));
        assert_eq!((model.provider_name(), model.max_images()), (name, images));
    }
}

#[tokio::test]
async fn a_finish_reason_is_a_success_only_if_it_is_known_to_be() {
    for (reason, without_text, with_text) in [
        ("STOP", Ok(Stop::Finished), Ok(Stop::Finished)),
        (
            "content_filter: RECITATION",
            Err(Filtered),
            Ok(Stop::Refused),
        ),
        (
            "function_call_filter: MALFORMED_FUNCTION_CALL",
            Err(Unavailable),
            Err(Unavailable),
        ),
        ("something_new", Err(Unavailable), Err(Unavailable)),
    ] {
        for (text, expected) in [("", without_text), ("Half", with_text)] {
            let events = [
                chunk(json!({"content": text})),
                finish(reason),
                finish("stop"),
            ];
            let outcome = read(Openai, Answer::stream(sse(&events))).await;
            assert_eq!(
                outcome.map(|reply| reply.stop).map_err(|error| error.kind),
                expected,
                "{reason}"
            );
        }
    }
    let cut = json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": "max_messages"}}});
    let stop = json!({"type": "message_delta", "delta": {"stop_reason": "something_new"}});
    for (provider, event) in [(OpenaiResponses, cut), (Anthropic, stop)] {
        let error = read(provider, Answer::stream(sse(&[event])))
            .await
            .unwrap_err();
        assert!(error.cause.contains("finish reason"), "{error}");
    }
}

#[tokio::test]
async fn a_malformed_call_is_asked_for_again_but_only_twice() {
    let malformed = Answer::stream(sse(&[finish(
        "function_call_filter: MALFORMED_FUNCTION_CALL",
    )]));
    let server = Server::start(vec![malformed; 9]).await;
    ask(
        &server.model_with(Openai, |config| config.retries = 9),
        &[user("Hi")],
    )
    .await
    .unwrap_err();
    assert_eq!(server.seen().len(), 3);
}

#[tokio::test]
async fn an_answer_that_only_looks_complete_is_cut() {
    let (mut native, mut at_limit) = (finish("stop"), finish("stop"));
    native["choices"][0]["native_finish_reason"] = json!("MAX_TOKENS");
    at_limit["usage"] = json!({"completion_tokens": 40});
    for end in [native, at_limit] {
        let server = Server::start([Answer::stream(sse(&[
            chunk(json!({"content": "Half"})),
            end,
        ]))])
        .await;
        let model = server.model_with(Openai, |config| config.max_output_tokens = Some(40));
        assert_eq!(ask(&model, &[user("Hi")]).await.unwrap().stop, Stop::Length);
    }
    let begun = json!({"tool_calls": [{"id": "a", "function": {"name": "look", "arguments": ""}}]});
    let cut = Answer::stream(sse(&[chunk(begun)]) + "data: [DONE]\n\n");
    assert!(
        read(Openai, cut)
            .await
            .unwrap_err()
            .cause
            .contains("broke off")
    );
}

#[tokio::test]
async fn a_call_that_ollama_swallows_is_no_silent_success() {
    let mut end = finish("stop");
    (end["system_fingerprint"], end["usage"]) =
        (json!("fp_ollama"), json!({"completion_tokens": 47}));
    let error = read(Openai, Answer::stream(sse(&[end]))).await.unwrap_err();
    assert!(error.cause.contains("could not read"), "{error}");
}

#[tokio::test]
async fn claudes_explanation_of_a_refusal_is_shown() {
    let details =
        json!({"type": "refusal", "category": "cyber", "explanation": "It could do harm."});
    let stop = json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}});
    let error = read(Anthropic, Answer::stream(sse(std::slice::from_ref(&stop))))
        .await
        .unwrap_err();
    assert!(
        error.kind == Filtered && error.message.contains("\"It could do harm.\""),
        "{error:?}"
    );
    let reply = read(
        Anthropic,
        Answer::stream(sse(&[delta(0, json!({"text": "First,"})), stop])),
    )
    .await
    .unwrap();
    assert_eq!(
        (reply.stop, &*reply.parts.text()),
        (Stop::Refused, "First,\n\nIt could do harm.")
    );
}

#[tokio::test]
async fn the_first_refusal_is_the_one_reported() {
    let server = Server::start([
        refuse(
            400,
            "Function tools with reasoning_effort are not supported. Use /v1/responses.",
        ),
        refuse(
            400,
            "Unsupported value: 'reasoning_effort' does not support 'none'.",
        ),
    ])
    .await;
    let error = ask(&server.model(Openai), &[user("Hi")]).await.unwrap_err();
    assert!(
        error.cause.contains("Use /v1/responses") && !error.cause.contains("none"),
        "{error}"
    );
}

#[test]
fn geminis_wait_is_read_from_the_body() {
    let body =
        json!([{"error": {"code": 429, "details": [{"@type": "Help"}, {"retryDelay": "34.5s"}]}}]);
    let status = reqwest::StatusCode::TOO_MANY_REQUESTS;
    let error =
        ProviderError::from_response(status, &Default::default(), body.to_string().as_bytes());
    assert_eq!(error.wait, Some(Duration::from_millis(34_500)));
}

#[tokio::test]
async fn a_limit_on_images_is_read_from_the_error() {
    let messages: Vec<_> = (0..10).map(|_| user_with_image(b"a")).collect();
    for (words, limit) in [
        (
            "Too many images provided.  This model supports up to 3 images",
            3,
        ),
        (
            "Total number of images exceeds the maximum allowed of 8.",
            8,
        ),
        ("Too many images", 5),
    ] {
        let server = Server::start([refuse(400, words)]).await;
        assert_eq!(
            ask(&server.model(Openai), &messages)
                .await
                .unwrap_err()
                .kind,
            TooManyImages(limit)
        );
    }
}

#[tokio::test]
async fn cache_writes_cost_what_their_lifetime_costs() {
    let details = json!({"cached_tokens": 100, "cache_write_tokens": 400, "cache_write_tokens_details": {"ttl_12h_tokens": 200}});
    let chat_usage = json!({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 100, "cache_write_tokens": 400}});
    let claude_usage = json!({"input_tokens": 500, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 400, "cache_creation": {"ephemeral_1h_input_tokens": 200}});
    for (provider, event, dollars) in [
        (
            Openai,
            json!({"choices": [{"finish_reason": "stop"}], "usage": chat_usage}),
            1000.0,
        ),
        (
            OpenaiResponses,
            json!({"type": "response.completed", "response": {"usage": {"input_tokens": 1000, "input_tokens_details": details}}}),
            1250.0,
        ),
        (
            Anthropic,
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": claude_usage}),
            1150.0,
        ),
    ] {
        let server = Server::start([Answer::stream(sse(&[event]))]).await;
        let prices = Prices {
            input: 1e6,
            output: 0.0,
            cached_input: Some(0.0),
        };
        let reply = ask(
            &server.model_with(provider, |config| config.prices = Some(prices)),
            &[user("Hi")],
        )
        .await;
        assert_eq!(reply.unwrap().usage.unwrap().cost_usd, Some(dollars));
    }
}

#[tokio::test]
async fn claude_behind_chat_completions_is_asked_to_cache() {
    let server = Server::start([
        ok(Openai),
        refuse(400, "cache_control: not permitted"),
        ok(Openai),
    ])
    .await;
    let model = server.model_with(Openai, |config| {
        config.id = "anthropic/claude-sonnet-5.6".into()
    });
    let reply = said("", &[call("a", "look", "{}")]);
    let messages = [
        user("Hi"),
        Message::Assistant(&reply),
        result(&reply.calls[0], "A"),
    ];
    for _ in 0..2 {
        ask(&model, &messages).await.unwrap();
    }
    let marked =
        |text| json!([{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]);
    let sent = &server.body(0)["messages"];
    assert_eq!(
        [0, 1, 3].map(|at| sent[at]["content"].clone()),
        [marked("Be brief."), json!("Hi"), marked("A")]
    );
    assert!(!server.seen()[2].text.contains("cache_control"));
}

#[tokio::test]
async fn a_paused_search_goes_back_with_its_blocks() {
    let search =
        json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}});
    let found = json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [{"encrypted_content": "x"}]});
    let paused = sse(&[
        start(0, search.clone()),
        delta(0, json!({"partial_json": "{\"query\":\"a\"}"})),
        start(1, found.clone()),
        json!({"type": "message_delta", "delta": {"stop_reason": "pause_turn"}}),
    ]);
    let server = Server::start([Answer::stream(paused), ok(Anthropic), ok(Anthropic)]).await;
    let model = server.model(Anthropic);
    let reply = ask(&model, &[user("Hi")]).await.unwrap();
    assert_eq!((reply.stop, reply.calls.len()), (Stop::Continue, 0));
    ask(&model, &[user("Hi"), Message::Assistant(&reply)])
        .await
        .unwrap();
    let mut search = search;
    search["input"] = json!({"query": "a"});
    assert_eq!(
        server.body(1)["messages"][1],
        json!({"role": "assistant", "content": [search, found]})
    );

    ask(&model, &[user("Another start"), Message::Assistant(&reply)])
        .await
        .unwrap();
    assert_eq!(server.body(2)["messages"].as_array().unwrap().len(), 1);
}

fn thinks(signature: &str) -> Answer {
    Answer::stream(sse(&[
        start(
            0,
            json!({"type": "thinking", "thinking": "Hm.", "signature": signature}),
        ),
        delta(1, json!({"text": "Yes."})),
        json!({"type": "message_stop"}),
    ]))
}

#[tokio::test]
async fn thinking_is_void_after_a_change_to_any_earlier_message_and_no_request_is_sent_twice() {
    let refusal = refuse(400, "Invalid `signature` in `thinking` block");
    let script = [
        thinks("first"),
        thinks("second"),
        thinks("third"),
        refusal,
        thinks("fourth"),
        thinks("fifth"),
    ];
    let server = Server::start(script).await;
    let model = server.model(Anthropic);
    let mut replies = Vec::new();
    for turn in 0..5 {
        let mut messages = vec![user("Hi")];
        for (index, reply) in replies.iter().enumerate() {
            let shows_image = index == 0 && turn == 1;
            messages.extend([
                Message::Assistant(reply),
                if shows_image {
                    user_with_image(b"a")
                } else {
                    user("See")
                },
            ]);
        }
        let reply = ask(&model, &messages).await.unwrap();
        replies.push(reply);
    }
    let signatures = |seen: &server::Seen| {
        let all = ["first", "second", "third", "fourth"].into_iter();
        all.filter(|name| seen.text.contains(name))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let sent: Vec<_> = server.seen().iter().map(signatures).collect();
    assert_eq!(sent, ["", "first", "first", "first third", "", "fourth"]);
}

#[tokio::test]
async fn an_emoji_may_be_split_over_two_events() {
    let halves = |event: Value| {
        let event = event.to_string();
        let halves = [r"a\ud83d", r"\ude00\ud83d", r"\ude01 \udc00 \\ud83d"];
        halves
            .map(|half| format!("data: {}\n\n", event.replace("HALF", half)))
            .concat()
    };
    let whole = "a😀😁 \u{fffd} \\ud83d";
    for (provider, event, last) in [
        (Openai, chunk(json!({"content": "HALF"})), finish("stop")),
        (
            Anthropic,
            delta(0, json!({"text": "HALF"})),
            json!({"type": "message_stop"}),
        ),
        (
            OpenaiResponses,
            json!({"type": "response.output_text.delta", "delta": "HALF"}),
            json!({"type": "response.completed"}),
        ),
    ] {
        let reply = read(provider, Answer::stream(halves(event) + &sse(&[last]))).await;
        assert_eq!(reply.unwrap().parts.text(), whole);
    }
    let twice = halves(chunk(
        json!({"reasoning": "HALF", "reasoning_content": "HALF"}),
    ));
    let arguments = halves(chunk(
        json!({"tool_calls": [{"index": 0, "function": {"arguments": "HALF"}}]}),
    ));
    let reply = read(
        Openai,
        Answer::stream(twice + &arguments + &sse(&[finish("stop")])),
    )
    .await
    .unwrap();
    assert_eq!(
        [&*reply.parts.reasoning(), &reply.calls[0].arguments],
        [whole; 2]
    );
}

/// The reasoning and the text of a `content` that comes in pieces of `size` characters.
fn split_content(content: &str, size: usize) -> (String, String) {
    let chars: Vec<_> = content.chars().collect();
    let chunks = chars
        .chunks(size)
        .map(|piece| chunk(json!({"content": String::from_iter(piece)})));
    let (sink, parts) = TokenSink::collecting();
    let (mut decoder, mut builder) = (Decoder::new(Openai), ReplyBuilder::new(sink));
    let events: Vec<_> = chunks.chain([finish("stop")]).collect();
    decoder.feed(sse(&events).as_bytes(), &mut builder).unwrap();
    decoder.finish(&mut builder).unwrap();
    builder.flush();
    let parts = parts.lock();
    (parts.reasoning().into(), parts.text().into())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_leading_think_tag_is_reasoning_however_it_is_cut(
        reasoning in "([aé <]|</thin|<think>){0,6}",
        text in "[b<]([aé <]|</think>|<think>){0,6}",
        size in 1..12usize,
    ) {
        let tagged = format!("\n<think>{reasoning}</think>\n\n{text}");
        prop_assert_eq!(split_content(&tagged, size), (reasoning.clone(), text.clone()));
        prop_assert_eq!(split_content(&format!("<think>{reasoning}"), size), (reasoning, String::new()));
        prop_assert_eq!(split_content(&text, size), (String::new(), text));
    }
}
