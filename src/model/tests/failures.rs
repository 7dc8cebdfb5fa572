use super::server::End;
use super::*;
use crate::config::Provider::{Anthropic, Openai, OpenaiResponses};
use crate::model::ModelErrorKind::{Image, Rejected, TooLarge, TooLong, Unavailable};
use crate::model::provider_error::ProviderError;

fn at_once(answer: Answer) -> Answer {
    answer.header("retry-after-ms: 1")
}

/// How many requests it takes when `first` comes before a good answer.
async fn requests_after(provider: Provider, first: Answer) -> usize {
    let server = Server::start([first, ok(provider)]).await;
    let reply = ask(
        &server.model_with(provider, |config| config.retries = 2),
        &[user("Hi")],
    )
    .await;
    assert_eq!(reply.is_ok(), server.seen().len() == 2);
    server.seen().len()
}

#[tokio::test]
async fn only_passing_failures_are_retried() {
    for status in [408, 409, 429, 500, 503, 529] {
        assert_eq!(
            requests_after(Openai, at_once(refuse(status, "Busy"))).await,
            2,
            "{status}"
        );
    }
    assert_eq!(
        requests_after(
            Openai,
            at_once(refuse(400, "No")).header("x-should-retry: true")
        )
        .await,
        2
    );
    assert_eq!(
        requests_after(Openai, Answer::default().then(End::HangUp)).await,
        2
    );
    for answer in [
        refuse(400, "No"),
        refuse(401, "No"),
        refuse(500, "No").header("x-should-retry: false"),
        refuse(429, "Later").header("retry-after: 121"),
        refuse(429, "Later").header("retry-after: Fri, 01 Jan 2100 00:00:00 GMT"),
        Answer::status(
            429,
            json!({"error": {"message": "Pay", "code": "insufficient_quota"}}),
        ),
    ] {
        assert_eq!(requests_after(Openai, answer).await, 1);
    }
}

#[tokio::test]
async fn retries_run_out() {
    let server = Server::start(vec![at_once(refuse(503, "Busy")); 9]).await;
    let error = ask(
        &server.model_with(Openai, |config| config.retries = 2),
        &[user("Hi")],
    )
    .await;
    assert_eq!(
        error.unwrap_err().cause,
        "The model server failed (HTTP 503): \"Busy\"."
    );
    assert_eq!(server.seen().len(), 3);
}

#[tokio::test]
async fn a_stream_is_retried_only_before_its_first_token() {
    let error =
        "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}\n\n";
    let token = sse(&[json!({"type": "content_block_delta", "delta": {"text": "a"}})]);
    assert_eq!(requests_after(Anthropic, Answer::stream(error)).await, 2);
    assert_eq!(
        requests_after(Anthropic, Answer::stream(token + error)).await,
        1
    );
}

#[test]
fn waits_are_read_in_every_unit() {
    for (name, value, millis) in [
        ("retry-after-ms", "250", Some(250)),
        ("retry-after", "1.5", Some(1500)),
        ("retry-after", "-1", None),
        ("retry-after", "NaN", None),
    ] {
        let headers = [(name.parse().unwrap(), value.parse().unwrap())]
            .into_iter()
            .collect();
        let refusal =
            ProviderError::from_response(reqwest::StatusCode::TOO_MANY_REQUESTS, &headers, b"");
        assert_eq!(refusal.wait, millis.map(Duration::from_millis));
    }
}

#[tokio::test]
async fn overflow_is_known_in_every_wording() {
    for (status, message) in [
        (
            400,
            "This model's maximum context length is 8192 tokens. However, you requested 9000.",
        ),
        (400, "Your input exceeds the context window of this model."),
        (400, "prompt is too long: 210000 tokens > 200000 maximum"),
        (
            400,
            "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000",
        ),
        (
            400,
            "request (5000 tokens) exceeds the available context size (4096 tokens)",
        ),
        (500, "Context size has been exceeded."),
        (
            400,
            "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        ),
        (400, "the input length exceeds the context length"),
        (
            400,
            "The input token count (1200000) exceeds the maximum number of tokens allowed.",
        ),
        (
            400,
            "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        ),
        (
            413,
            "Request too large for model `m` on tokens per minute (TPM)",
        ),
    ] {
        assert_eq!(
            read(Openai, refuse(status, message))
                .await
                .unwrap_err()
                .kind,
            TooLong,
            "{message}"
        );
    }
}

#[tokio::test]
async fn refusals_say_what_to_do() {
    for (answer, kind, words) in [
        (refuse(401, "No"), Unavailable, "TURNWIRE_API_KEY"),
        (
            Answer::status(400, json!([{"error": {"message": "API key not valid."}}])),
            Unavailable,
            "TURNWIRE_API_KEY",
        ),
        (
            refuse(400, "Your credit balance is too low"),
            Unavailable,
            "out of credit",
        ),
        (
            Answer::status(404, "404 page not found"),
            Unavailable,
            "--model-url",
        ),
        (
            Answer::status(308, "").header("location: /elsewhere"),
            Unavailable,
            "redirect",
        ),
        (
            Answer::stream("<html>Welcome</html>"),
            Unavailable,
            "--model-url",
        ),
        (
            refuse(429, "Too many tokens, please wait"),
            Unavailable,
            "rate limit",
        ),
        (
            refuse(503, "llama-vision is loading"),
            Unavailable,
            "is loading",
        ),
        (
            Answer::status(413, "<html>Too large</html>"),
            TooLarge,
            "(HTTP 413). ",
        ),
        (
            Answer::status(400, json!([{"error": {"message": "Bad part"}}])),
            Rejected,
            "\"Bad part\"",
        ),
        (
            Answer::status(
                422,
                json!({"message": {"detail": [{"msg": "Bad part", "input": "context length"}]}}),
            ),
            Rejected,
            "\"Bad part\"",
        ),
        (
            refuse(
                500,
                "image input is not supported - hint: provide the mmproj",
            ),
            Image,
            "refused an image",
        ),
        (
            refuse(404, "No endpoints found that support image input"),
            Image,
            "refused an image",
        ),
    ] {
        let server = Server::start([answer]).await;
        let model = server.model_with(Openai, |config| config.id = "llama-vision".into());
        let error = ask(&model, &[user_with_image(b"a")]).await.unwrap_err();
        assert!(
            error.kind == kind && error.cause.contains(words),
            "{error:?}"
        );
        let names_a_setting = ["--", "TURNWIRE", "`", "HTTP", "credit"]
            .iter()
            .any(|word| error.message.contains(word));
        assert!(!names_a_setting, "{error:?}");
    }
}

#[tokio::test]
async fn errors_inside_a_200_fail_the_step() {
    let token = sse(&[chunk(json!({"content": "a"}))]);
    for error in [
        sse(&[
            json!({"error": {"message": "Boom", "code": 502}, "choices": [{"finish_reason": "stop"}]}),
        ]),
        sse(&[json!({"error": "Boom"})]),
        sse(&[json!({"object": "error", "message": "Boom"})]),
        sse(&[json!({"choices": [{"error": {"message": "Boom"}}]})]),
        sse(&[json!([{"error": {"message": "Boom"}}])]),
        "event: error\ndata: Boom\n\n".into(),
        "error: {\"message\":\"Boom\"}\n\n".into(),
        format!("{:#}\n", json!({"error": {"message": "Boom"}})),
    ] {
        let answer = Answer::stream(format!("{token}{error}data: [DONE]\n\n"));
        let message = read(Openai, answer).await.unwrap_err().cause;
        assert_eq!(message, "The model server failed: \"Boom\".", "{error}");
    }
    for broken in [
        sse(&[finish("error")]),
        "data: {\"choices\":[{]}\n\n".into(),
        "data: {\"choices\n\n".into(),
    ] {
        read(Openai, Answer::stream(broken + "data: [DONE]\n\n"))
            .await
            .unwrap_err();
    }
}

#[tokio::test]
async fn an_unfinished_stream_is_an_error() {
    for provider in [Openai, OpenaiResponses, Anthropic] {
        for end in [End::Finish, End::HangUp] {
            let first_event = ok(provider).chunks[0]
                .split_inclusive("\n\n")
                .next()
                .unwrap()
                .to_owned();
            let error = read(provider, Answer::stream(first_event).then(end))
                .await
                .unwrap_err();
            assert!(error.cause.contains("broke off"), "{error}");
        }
    }
}

#[tokio::test]
async fn deadlines_name_their_settings() {
    let short = Duration::from_millis(30);
    let token = chunk(json!({"content": "a"}));
    for silent in [Answer::default(), Answer::stream("")] {
        let server = Server::start([silent.then(End::Hold)]).await;
        let model = server.model_with(Openai, |config| config.first_byte_timeout = short);
        assert!(
            ask(&model, &[user("Hi")])
                .await
                .unwrap_err()
                .cause
                .contains("--model-first-byte-secs")
        );
    }
    let bodies = [
        sse(std::slice::from_ref(&token)),
        sse(&[token, finish("stop")]),
    ];
    let server = Server::start(bodies.map(|body| Answer::stream(body).then(End::Hold))).await;
    let model = server.model_with(Openai, |config| config.silence_timeout = short);
    assert!(
        ask(&model, &[user("Hi")])
            .await
            .unwrap_err()
            .cause
            .contains("--model-silence-secs")
    );
    assert_eq!(ask(&model, &[user("Hi")]).await, Ok(said("a", &[])));
}

#[tokio::test]
async fn a_reply_has_limits() {
    let mib = "a".repeat(1 << 20);
    let calls: Vec<_> = (0..129)
        .map(|n| json!({"index": n, "function": {"name": "f"}}))
        .collect();
    assert_eq!(
        read(Openai, chat(&[json!({"tool_calls": calls[..128]})]))
            .await
            .unwrap()
            .calls
            .len(),
        128
    );
    for (answer, limit) in [
        (chat(&[json!({"tool_calls": calls})]), "128"),
        (
            Answer::stream(sse(&[chunk(json!({"content": mib}))]).repeat(17)),
            "16 MiB",
        ),
        (
            Answer::stream(format!("data: {}", mib.repeat(17))).then(End::Hold),
            "16 MiB",
        ),
    ] {
        assert!(
            read(Openai, answer)
                .await
                .unwrap_err()
                .cause
                .contains(limit)
        );
    }
}

#[tokio::test]
async fn no_secret_reaches_a_message() {
    let echo = format!(
        "Saw key={KEY}, key-01...cdef, ****cdef, team-token, hunter2 and query-secret in x."
    );
    let server = Server::start([refuse(400, &echo), refuse(401, "Wrong key: kxxxf")]).await;
    let model = server.model_with(Openai, |config| {
        let url = server.url.replace("//", "//me:hunter2@") + "?key=query-secret";
        config.url = url.parse().ok();
        config
            .headers
            .insert("X-Team".into(), Secret("Bearer team-token".into()));
    });
    let message = ask(&model, &[user("Hi")]).await.unwrap_err().cause;
    let clean = "\"Saw key=[hidden], [hidden] [hidden] [hidden], [hidden] and [hidden] in x.\"";
    assert!(message.contains(clean), "{message}");
    assert!(
        !ask(&model, &[user("Hi")])
            .await
            .unwrap_err()
            .cause
            .contains("kxxxf")
    );

    let hung_up = ask(&model, &[user("Hi")]).await.unwrap_err().cause;
    assert!(
        hung_up.contains("--model-url") && !hung_up.contains("secret"),
        "{hung_up}"
    );
}
