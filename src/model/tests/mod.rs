//! The model interface against scripted servers on loopback.

mod anthropic;
mod chat_requests;
mod chat_streams;
mod demo;
mod failures;
mod properties;
mod responses;
mod schemas;
mod server;
mod vendors;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Image, ImageData, Message, Model, ModelError, Prompt, Retries, TokenSink, ToolSpecs};
use crate::config::{ModelConfig, Provider, Secret};
use crate::domain::{Channel, Parts, Reply, ToolCall, ToolSpec};
use server::{Answer, Server};

const KEY: &str = "key-0123456789abcdef";

fn config(provider: Provider, url: &str) -> ModelConfig {
    ModelConfig {
        id: "test-model".into(),
        provider,
        url: Some(url.parse().unwrap()),
        api_key: Some(Secret(KEY.into())),
        headers: Default::default(),
        extra: Default::default(),
        max_output_tokens: None,
        context_tokens: None,
        prices: None,
        first_byte_timeout: Duration::from_secs(60),
        silence_timeout: Duration::from_secs(60),
        retries: 0,
    }
}

fn model(config: ModelConfig) -> Model {
    Model::new(config, Arc::default()).unwrap()
}

fn tools(names: &[&str]) -> ToolSpecs {
    let spec = |name: &&str| ToolSpec {
        name: name.to_string(),
        description: "Does it.".into(),
        parameters: json!({}),
    };
    ToolSpecs::new(names.iter().map(spec).collect())
}

/// The reply with its tokens put back in, as the server stores it.
async fn run(model: &Model, prompt: &Prompt<'_>) -> Result<Reply, ModelError> {
    let (collect, parts) = TokenSink::collecting();
    let sink = TokenSink::new(move |channel, token| {
        assert!(!token.is_empty());
        collect.send(channel, token);
    });
    let reply = model.reply(prompt, &mut Retries::patient(), &sink).await?;
    let parts = parts.lock().clone();
    assert!(reply.parts.is_empty());
    Ok(Reply { parts, ..reply })
}

async fn ask(model: &Model, messages: &[Message<'_>]) -> Result<Reply, ModelError> {
    let tools = &tools(&["look"]);
    run(
        model,
        &Prompt {
            system: "Be brief.",
            messages,
            tools,
            may_call_tools: true,
            output: None,
        },
    )
    .await
}

async fn read(provider: Provider, answer: Answer) -> Result<Reply, ModelError> {
    let server = Server::start([answer]).await;
    ask(&server.model(provider), &[user("Hi")]).await
}

fn user(text: &str) -> Message<'_> {
    Message::User {
        text,
        images: Vec::new(),
        note: "".into(),
    }
}

fn user_with_image(bytes: &[u8]) -> Message<'static> {
    Message::User {
        text: "See",
        images: vec![png(bytes)],
        note: "".into(),
    }
}

fn result<'a>(call: &'a ToolCall, content: &'a str) -> Message<'a> {
    Message::Result {
        call,
        content,
        is_error: false,
        images: Vec::new(),
    }
}

fn png(bytes: &[u8]) -> Image<'static> {
    let data = ImageData::Bytes {
        mime_type: "image/png",
        bytes: bytes.to_vec().into(),
    };
    Image { data, detail: None }
}

fn call(id: &str, name: &str, arguments: &str) -> ToolCall {
    ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: arguments.into(),
        title: None,
    }
}

fn said(text: &str, calls: &[ToolCall]) -> Reply {
    let mut reply = Reply {
        calls: calls.to_vec(),
        ..Reply::default()
    };
    reply.parts.push(Channel::Text, text);
    reply
}

fn sse(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("data: {event}\n\n"))
        .collect()
}

fn chunk(delta: Value) -> Value {
    json!({"id": "c", "choices": [{"index": 0, "delta": delta, "finish_reason": null}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

/// A whole Chat Completions answer.
fn chat(deltas: &[Value]) -> Answer {
    let chunks: Vec<_> = deltas
        .iter()
        .cloned()
        .map(chunk)
        .chain([finish("stop")])
        .collect();
    Answer::stream(sse(&chunks) + "data: [DONE]\n\n")
}

/// The shortest answer that says "ok".
fn ok(provider: Provider) -> Answer {
    match provider {
        Provider::Openai => chat(&[json!({"content": "ok"})]),
        Provider::Anthropic => Answer::stream(sse(&[
            json!({"type": "content_block_delta", "delta": {"text": "ok"}}),
            json!({"type": "message_stop"}),
        ])),
        Provider::OpenaiResponses => Answer::stream(sse(&[
            json!({"type": "response.output_text.delta", "delta": "ok"}),
            json!({"type": "response.completed"}),
        ])),
    }
}

fn refuse(status: u16, message: &str) -> Answer {
    Answer::status(status, json!({"error": {"message": message}}))
}
