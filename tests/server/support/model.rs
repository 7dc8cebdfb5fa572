//! A model that speaks Chat Completions and says what a test tells it to.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Mutex;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Host;

/// One answer of the model.
pub enum Step {
    Stream(BoxStream<'static, String>),
    Status(u16, Value),
}

/// Streams the text word by word. Every step reports 10 prompt and 5 completion tokens.
pub fn says(text: &str) -> Step {
    let tokens = text.split_inclusive(' ').map(token);
    raw(tokens.collect::<String>() + &finish("stop"))
}

pub fn calls(tool: &str, arguments: Value) -> Step {
    calls_all("", &[(tool, arguments)])
}

/// Some text, and then several calls in one reply.
pub fn calls_all(text: &str, calls: &[(&str, Value)]) -> Step {
    reply_with_calls(text, calls)
}

/// Calls whose arguments are exactly these texts.
pub fn calls_with_text(calls: &[(&str, &str)]) -> Step {
    reply_with_calls("", calls)
}

fn reply_with_calls(text: &str, calls: &[(&str, impl ToString)]) -> Step {
    let calls = calls.iter().enumerate().map(|(index, (name, arguments))| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        delta(json!({"tool_calls": [{"index": index, "id": format!("call_{index}"), "function": function}]}))
    });
    raw(token(text) + &calls.collect::<String>() + &finish("tool_calls"))
}

pub fn fails(status: u16, message: &str) -> Step {
    Step::Status(status, json!({"error": {"message": message}}))
}

/// A 200 whose body is exactly this.
pub fn raw(body: String) -> Step {
    Step::Stream(stream::iter([body]).boxed())
}

/// A step that streams only what the test feeds it. Dropping the feed cuts the stream off.
pub fn held() -> (Step, Feed) {
    let (feed, mut events) = mpsc::unbounded_channel();
    let body = stream::poll_fn(move |cx| events.poll_recv(cx));
    (Step::Stream(body.boxed()), Feed(feed))
}

pub struct Feed(pub mpsc::UnboundedSender<String>);

impl Feed {
    pub fn say(&self, text: &str) {
        let _ = self.0.send(token(text));
    }

    pub fn finish(self) {
        let _ = self.0.send(finish("stop"));
    }
}

pub fn delta(delta: Value) -> String {
    format!(
        "data: {}\n\n",
        json!({"choices": [{"index": 0, "delta": delta}]})
    )
}

pub fn token(text: &str) -> String {
    delta(json!({"content": text}))
}

pub fn finish(reason: &str) -> String {
    let last = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]});
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 5}});
    format!("data: {last}\n\ndata: {usage}\n\ndata: [DONE]\n\n")
}

impl IntoResponse for Step {
    fn into_response(self) -> Response {
        match self {
            Self::Stream(events) => {
                let body = Body::from_stream(events.map(Ok::<_, Infallible>));
                ([("content-type", "text/event-stream")], body).into_response()
            }
            Self::Status(status, body) => {
                let status = StatusCode::from_u16(status).unwrap();
                (status, [("retry-after-ms", "1")], axum::Json(body)).into_response()
            }
        }
    }
}

/// A model that gives these answers in order.
pub async fn scripted(steps: impl IntoIterator<Item = Step>) -> Host {
    let steps = Mutex::new(VecDeque::from_iter(steps));
    model(move |_| {
        steps
            .lock()
            .unwrap()
            .pop_front()
            .unwrap_or_else(|| fails(404, "the script has ended"))
    })
    .await
}

/// A model that answers by the body of the request.
pub async fn model(answer: impl Fn(&Value) -> Step + Send + Sync + 'static) -> Host {
    let no_list = || axum::routing::get(async || StatusCode::NOT_IMPLEMENTED);
    let routes = axum::Router::new()
        .route("/v1/models", no_list())
        .route("/v1/models/{id}", no_list());
    Host::behind(routes, move |request| {
        std::future::ready(answer(&request.json))
    })
    .await
}

/// The messages of a request, without the system prompt.
pub fn messages(request: &Value) -> Vec<Value> {
    let messages = request["messages"].as_array().unwrap().iter();
    messages
        .filter(|m| m["role"] != "system")
        .cloned()
        .collect()
}
