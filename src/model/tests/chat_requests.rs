use super::*;
use crate::config::Provider::{Anthropic, Openai, OpenaiResponses};
use crate::domain::{Detail, data_url};
use crate::model::endpoint::Endpoint;
use crate::model::quirks::{Quirk, Quirks};
use crate::model::vendor::Vendor;

#[tokio::test]
async fn a_conversation_goes_out_in_order() {
    let server = Server::start([ok(Openai)]).await;
    let reply = said(
        "",
        &[
            call("a", "look", r#"{"x":1}"#),
            call("b", "no.such tool", r#"{"x":"#),
        ],
    );
    let link = Image {
        data: ImageData::Link("https://example.com/a.png"),
        detail: Some(Detail::Low),
    };
    let messages = [
        Message::User {
            text: "Hi",
            images: vec![],
            note: "A note.".into(),
        },
        Message::Assistant(&said(" ", &[])),
        Message::User {
            text: "See",
            images: vec![link, png(b"abcd")],
            note: "Another.".into(),
        },
        Message::Assistant(&reply),
        Message::Result {
            call: &reply.calls[0],
            content: "A",
            is_error: false,
            images: vec![png(b"e")],
        },
        result(&reply.calls[1], "B"),
    ];
    ask(&server.model(Openai), &messages).await.unwrap();

    let seen = &server.seen()[0];
    assert_eq!(seen.target, "/v1/chat/completions");
    assert_eq!(seen.headers["authorization"], format!("Bearer {KEY}"));
    let expected = r#"{
        "model": "test-model", "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": {
            "name": "look", "description": "Does it.", "parameters": {"type": "object", "properties": {}}}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Hi\n\nA note."},
            {"role": "user", "content": [
                {"type": "text", "text": "See"},
                {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}},
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,YWJjZA=="}},
                {"type": "text", "text": "Another."}]},
            {"role": "assistant", "content": null, "tool_calls": [
                {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{\"x\":1}"}},
                {"id": "b", "type": "function", "function": {"name": "no_such_tool", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "a", "content": "A"},
            {"role": "tool", "tool_call_id": "b", "content": "B"},
            {"role": "user", "content": [
                {"type": "text", "text": "These images belong to the tool results above."},
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,ZQ=="}}]}]}"#;
    assert_eq!(seen.json, expected.parse::<Value>().unwrap());
}

#[tokio::test]
async fn large_images_arrive_whole() {
    for size in [0, 144 << 10, (144 << 10) + 1, 500_002] {
        let bytes: Vec<u8> = (0..size).map(|n| (n % 251) as u8).collect();
        let server = Server::start([ok(Openai)]).await;
        ask(&server.model(Openai), &[user_with_image(&bytes)])
            .await
            .unwrap();
        let url = &server.body(0)["messages"][1]["content"][1]["image_url"]["url"];
        assert!(*url == data_url("image/png", &bytes), "{size}");
    }
}

#[tokio::test]
async fn each_request_starts_with_the_bytes_of_the_last() {
    for provider in [Openai, OpenaiResponses, Anthropic] {
        let server = Server::start(vec![ok(provider); 2]).await;
        let model = server.model_with(provider, |config| config.id = "mistral-large".into());
        let reply = said("Looking.", &[call("functions.look:0", "look", "{}")]);
        let step = || [Message::Assistant(&reply), result(&reply.calls[0], "A")];
        let messages: Vec<_> = [user_with_image(b"a")]
            .into_iter()
            .chain(step())
            .chain(step())
            .collect();
        ask(&model, &messages[..3]).await.unwrap();
        ask(&model, &messages).await.unwrap();
        let seen = server.seen();
        assert!(
            seen[1]
                .text
                .starts_with(seen[0].text.strip_suffix("]}").unwrap())
        );
    }
}

#[tokio::test]
async fn the_last_step_lists_tools_but_forbids_them() {
    for (provider, none) in [
        (Openai, json!("none")),
        (OpenaiResponses, json!("none")),
        (Anthropic, json!({"type": "none"})),
    ] {
        let server = Server::start(vec![ok(provider); 2]).await;
        for tools in [&tools(&["look"]), &tools(&[])] {
            let prompt = Prompt {
                system: "",
                messages: &[user("Hi")],
                tools,
                may_call_tools: false,
                output: None,
            };
            run(&server.model(provider), &prompt).await.unwrap();
        }
        assert_eq!(server.body(0)["tool_choice"], none);
        assert!(server.body(0)["tools"].is_array());
        assert!(!server.seen()[1].text.contains("tool"));
    }
}

#[tokio::test]
async fn extra_fields_replace_and_remove_ours() {
    let server = Server::start([ok(Openai)]).await;
    let model = server.model_with(Openai, |config| {
        let extra = json!({"stream_options": null, "max_completion_tokens": 7, "model": "other", "seed": 1});
        config.extra = extra.as_object().unwrap().clone();
        config.max_output_tokens = Some(100);
    });
    ask(&model, &[user("Hi")]).await.unwrap();
    let mut body = server.body(0);
    body.as_object_mut()
        .unwrap()
        .retain(|name, _| name != "tools" && name != "messages");
    assert_eq!(
        body,
        json!({"stream": true, "max_completion_tokens": 7, "model": "other", "seed": 1})
    );
    assert!(!server.seen()[0].text.contains("test-model"));
}

#[tokio::test]
async fn a_refusal_teaches_the_model_for_good() {
    let mut reply = said("", &[call("call_from_another_provider", "look", "{}")]);
    reply.parts.push(Channel::Reasoning, "Hmm.");
    let messages = [
        user("Hi"),
        Message::Assistant(&reply),
        result(&reply.calls[0], "A"),
        user("More"),
    ];
    let signature = "/messages/2/tool_calls/0/extra_content/google/thought_signature";
    for (status, message, field, value) in [
        (
            400,
            "Unrecognized request argument supplied: stream_options",
            "/stream_options",
            Value::Null,
        ),
        (
            400,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            "/max_completion_tokens",
            json!(9),
        ),
        (
            400,
            "To use function tools, set reasoning_effort to 'none'.",
            "/reasoning_effort",
            json!("none"),
        ),
        (
            400,
            "The reasoning_content must be passed back to the API.",
            "/messages/2/reasoning_content",
            json!("Hmm."),
        ),
        (
            400,
            "Function call is missing a thought_signature.",
            signature,
            json!("skip_thought_signature_validator"),
        ),
        (
            400,
            "Unexpected role 'user' after role 'tool'",
            "/messages/4/role",
            json!("assistant"),
        ),
        (
            500,
            "Conversation roles must alternate",
            "/messages/4/role",
            json!("assistant"),
        ),
    ] {
        let server = Server::start([refuse(status, message), ok(Openai), ok(Openai)]).await;
        let model = server.model_with(Openai, |config| config.max_output_tokens = Some(9));
        ask(&model, &messages).await.unwrap();
        ask(&model, &messages).await.unwrap();
        let sent = |request| {
            server
                .body(request)
                .pointer(field)
                .cloned()
                .unwrap_or_default()
        };
        assert_ne!(sent(0), value, "{message}");
        assert_eq!([sent(1), sent(2)], [value.clone(), value], "{message}");
    }
}

#[tokio::test]
async fn a_wrong_guess_is_taken_back() {
    let detail = json!([{"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"]}]);
    let mistral = Answer::status(
        422,
        json!({"object": "error", "message": {"detail": detail}}),
    );
    let groq = refuse(400, "property 'reasoning_content' is unsupported");
    let deepseek = refuse(400, "Missing `reasoning_content` field");
    let server = Server::start([mistral, deepseek, ok(Openai), groq, ok(Openai)]).await;
    let model = server.model_with(Openai, |config| {
        (config.id, config.max_output_tokens) = ("o3".into(), Some(9))
    });
    let messages = [
        user("Hi"),
        Message::Assistant(&said("Yes?", &[])),
        user("More"),
    ];
    ask(&model, &messages).await.unwrap();
    ask(&model, &messages).await.unwrap();
    assert_eq!(server.body(0)["max_completion_tokens"], 9);
    assert_eq!(server.body(1)["max_tokens"], 9);
    assert!(server.seen()[3].text.contains("reasoning_content"));
    assert!(!server.seen()[4].text.contains("reasoning_content"));
}

#[tokio::test]
async fn a_lesson_that_does_not_help_is_forgotten() {
    let quoting = refuse(400, "We refuse the text 'stream_options'");
    let server = Server::start([quoting.clone(), quoting, ok(Openai)]).await;
    let model = server.model(Openai);
    ask(&model, &[user("stream_options")]).await.unwrap_err();
    ask(&model, &[user("Hi")]).await.unwrap();
    assert_eq!(server.body(2)["stream_options"]["include_usage"], true);
}

#[tokio::test]
async fn ids_are_remapped_to_nine_characters_and_stay_paired() {
    let refusal = refuse(
        400,
        "Tool call id was call_0 but must be a-z, A-Z, 0-9, with a length of 9.",
    );
    let server = Server::start([refusal, ok(Openai)]).await;
    let reply = said("", &[call("call_0", "look", "{}")]);
    let step = || [Message::Assistant(&reply), result(&reply.calls[0], "A")];
    let messages: Vec<_> = [user("Hi")]
        .into_iter()
        .chain(step())
        .chain(step())
        .collect();
    ask(&server.model(Openai), &messages).await.unwrap();
    let sent = &server.body(1)["messages"];
    let ids = [2, 4].map(|at| sent[at]["tool_calls"][0]["id"].as_str().unwrap());
    assert_eq!(
        ids,
        [3, 5].map(|at| sent[at]["tool_call_id"].as_str().unwrap())
    );
    assert!(
        ids.iter()
            .all(|id| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()))
    );
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn known_hosts_need_no_lesson() {
    for (url, quirk) in [
        ("https://api.openai.com/v1", Quirk::MaxCompletionTokens),
        ("https://api.deepseek.com", Quirk::EchoReasoning),
        ("https://api.mistral.ai/v1", Quirk::ShortIds),
        ("https://api.mistral.ai/v1", Quirk::AlternatingRoles),
    ] {
        let guess =
            |url: &str| Quirks::guess(&config(Openai, url), Vendor::at(&url.parse().unwrap()));
        assert!(guess(url).has(quirk), "{url}");
        assert!(!guess("https://notmistral.ai/v1").has(quirk));
    }
}

#[test]
fn base_urls_take_every_usual_form() {
    for (provider, base, url, key_header) in [
        (
            Openai,
            "http://h/v1/",
            "http://h/v1/chat/completions",
            "authorization",
        ),
        (
            Openai,
            "http://h/v1/chat/completions",
            "http://h/v1/chat/completions",
            "authorization",
        ),
        (
            OpenaiResponses,
            "https://r.openai.azure.com",
            "https://r.openai.azure.com/openai/v1/responses",
            "api-key",
        ),
        (
            Openai,
            "https://r.openai.azure.com/openai/deployments/d?api-version=1",
            "https://r.openai.azure.com/openai/deployments/d/chat/completions?api-version=1",
            "api-key",
        ),
        (Anthropic, "http://h", "http://h/v1/messages", "x-api-key"),
        (
            Anthropic,
            "http://h/v1",
            "http://h/v1/messages",
            "x-api-key",
        ),
        (
            Anthropic,
            "http://me:pw@h/anthropic",
            "http://h/anthropic/v1/messages",
            "authorization",
        ),
    ] {
        let endpoint = Endpoint::new(&config(provider, base)).unwrap();
        assert_eq!(endpoint.url.as_str(), url);
        assert!(endpoint.headers.contains_key(key_header), "{base}");
    }
}

#[test]
fn bad_settings_are_named_without_their_values() {
    let invalid = |change: fn(&mut ModelConfig)| {
        let mut config = config(Openai, "http://h");
        change(&mut config);
        Model::new(config, Arc::default())
            .err()
            .unwrap()
            .to_string()
    };
    assert_eq!(
        invalid(|config| _ = config
            .headers
            .insert("X-Team".into(), Secret("a\nb".into()))),
        "the model header \"X-Team\" holds a character that no HTTP header may hold"
    );
    assert!(
        invalid(|config| config.api_key = Some(Secret("a\nb".into()))).contains("TURNWIRE_API_KEY")
    );
    assert!(invalid(|config| config.url = "localhost:11434".parse().ok()).contains("--model-url"));
    assert!(
        invalid(|config| _ = config.extra.insert("stream".into(), false.into()))
            .contains("\"stream\"")
    );
}

#[test]
fn only_the_providers_own_server_needs_a_key() {
    let keyless = ModelConfig {
        api_key: None,
        ..config(Openai, "http://h")
    };
    assert!(!model(keyless.clone()).lacks_key());
    assert!(
        model(ModelConfig {
            url: None,
            ..keyless
        })
        .lacks_key()
    );
    assert!(
        !model(ModelConfig {
            url: None,
            ..config(Openai, "http://h")
        })
        .lacks_key()
    );
}
