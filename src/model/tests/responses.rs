use super::*;
use crate::config::Provider::OpenaiResponses;
use crate::domain::{Stop, Usage};
use crate::model::ModelErrorKind;

pub fn event(kind: &str, mut fields: Value) -> Value {
    fields["type"] = format!("response.{kind}").into();
    fields
}

fn output() -> [Value; 3] {
    let summary = json!([{"type": "summary_text", "text": "Hmm."}]);
    let content = json!([{"type": "output_text", "text": "Looking."}]);
    [
        json!({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "whole"}),
        json!({"type": "message", "id": "msg_1", "phase": "commentary", "content": content}),
        json!({"type": "function_call", "id": "fc_1", "call_id": "a", "name": "look", "arguments": "{\"x\":1}"}),
    ]
}

#[tokio::test]
async fn reasoning_items_and_phases_are_replayed() {
    let [reasoning, message, function] = output();
    let item =
        |stage, index, item: &Value| event(stage, json!({"output_index": index, "item": item}));
    let usage = json!({"input_tokens": 9, "output_tokens": 4, "total_tokens": 13});
    let events = [
        item(
            "output_item.added",
            0,
            &json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "half"}),
        ),
        event("reasoning_summary_text.delta", json!({"delta": "Hmm."})),
        item("output_item.done", 0, &reasoning),
        item(
            "output_item.added",
            1,
            &json!({"type": "message", "id": "msg_1", "content": []}),
        ),
        event("output_text.delta", json!({"delta": "Looking."})),
        item("output_item.done", 1, &message),
        item("output_item.done", 2, &function),
        event(
            "completed",
            json!({"response": {"output": output(), "usage": usage, "error": null}}),
        ),
    ];
    // The last event alone says the same, as from a server that streams nothing before it.
    for events in [&events[..], &events[7..]] {
        let server = Server::start([Answer::stream(sse(events)), ok(OpenaiResponses)]).await;
        let model = server.model(OpenaiResponses);
        let reply = ask(&model, &[user("Hi")]).await.unwrap();
        assert_eq!(
            reply.usage,
            Some(Usage {
                prompt_tokens: 9,
                completion_tokens: 4,
                cost_usd: None
            })
        );

        let messages = [
            user_with_image(b"e"),
            Message::Assistant(&reply),
            result(&reply.calls[0], "A"),
        ];
        ask(&model, &messages).await.unwrap();
        assert_eq!(server.seen()[1].target, "/v1/responses");
        let expected = r#"{
            "model": "test-model", "stream": true, "store": false, "include": ["reasoning.encrypted_content"],
            "instructions": "Be brief.",
            "tools": [{"type": "function", "name": "look", "description": "Does it.", "strict": false,
                "parameters": {"type": "object", "properties": {}}}],
            "input": [
                {"type": "message", "role": "user", "content": [
                    {"type": "input_text", "text": "See"},
                    {"type": "input_image", "image_url": "data:image/png;base64,ZQ==", "detail": "auto"}]},
                {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hmm."}],
                    "encrypted_content": "whole"},
                {"type": "message", "role": "assistant", "content": "Looking.", "phase": "commentary"},
                {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{\"x\":1}"},
                {"type": "function_call_output", "call_id": "a", "output": "A"}]}"#;
        assert_eq!(server.body(1), expected.parse::<Value>().unwrap());
    }
}

#[tokio::test]
async fn a_model_without_reasoning_is_not_asked_for_it() {
    let refusal = refuse(400, "Encrypted content is not supported with this model.");
    let server = Server::start([refusal, ok(OpenaiResponses)]).await;
    ask(&server.model(OpenaiResponses), &[user("Hi")])
        .await
        .unwrap();
    assert_eq!(server.body(1).get("include"), None);
}

#[tokio::test]
async fn every_ending_has_its_meaning() {
    let incomplete = |reason| {
        event(
            "incomplete",
            json!({"response": {"incomplete_details": {"reason": reason}}}),
        )
    };
    let failed = |code| {
        event(
            "failed",
            json!({"response": {"error": {"code": code, "message": "No"}}}),
        )
    };
    for (last, expected) in [
        (incomplete("max_output_tokens"), Ok(Stop::Length)),
        (incomplete("content_filter"), Err(ModelErrorKind::Filtered)),
        (
            event("refusal.delta", json!({"delta": "No."})),
            Ok(Stop::Refused),
        ),
        (failed("server_error"), Err(ModelErrorKind::Unavailable)),
        (
            failed("context_length_exceeded"),
            Err(ModelErrorKind::TooLong),
        ),
        (
            json!({"type": "error", "code": "invalid_prompt", "message": "No"}),
            Err(ModelErrorKind::Rejected),
        ),
    ] {
        let answer = Answer::stream(sse(&[last, event("completed", json!({}))]));
        let ending = read(OpenaiResponses, answer).await;
        assert_eq!(
            ending.map(|reply| reply.stop).map_err(|error| error.kind),
            expected
        );
    }
}
