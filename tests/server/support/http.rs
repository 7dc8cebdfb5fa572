//! A small HTTP server on loopback that records what it is sent: a model, a tool host or a key set.

use std::sync::{Arc, LazyLock};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::IntoResponse;
use serde_json::Value;
use tokio::sync::watch;

use super::within_patience;

/// Keeps no idle connection, since each test has a runtime of its own.
pub fn http() -> &'static reqwest::Client {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let builder = reqwest::Client::builder().no_proxy();
        builder.pool_max_idle_per_host(0).build().unwrap()
    });
    &CLIENT
}

#[derive(Debug, Clone)]
pub struct Received {
    /// The method and the whole target, such as `GET /a?b=1`.
    pub line: String,
    pub path: String,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    /// `null` when the body is not JSON. It lacks the `<message_info>` of a model's request, which
    /// holds the time; `bytes` has it.
    pub json: Value,
}

#[derive(Clone)]
pub struct Host {
    pub url: String,
    received: watch::Receiver<Vec<Received>>,
}

impl Host {
    pub async fn start<F, R>(answer: impl Fn(Received) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = R> + Send,
        R: IntoResponse,
    {
        Self::behind(axum::Router::new(), answer).await
    }

    /// Requests that `routes` answers are not recorded.
    pub async fn behind<F, R>(
        routes: axum::Router,
        answer: impl Fn(Received) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = R> + Send,
        R: IntoResponse,
    {
        let (record, received) = watch::channel(Vec::new());
        let answer = Arc::new(answer);
        let handle = async move |method: Method, uri: Uri, headers: HeaderMap, bytes: Bytes| {
            let mut json = serde_json::from_slice(&bytes).unwrap_or_default();
            remove_message_info(&mut json);
            let request = Received {
                line: format!("{method} {uri}"),
                path: uri.path().to_owned(),
                headers,
                bytes,
                json,
            };
            record.send_modify(|all| all.push(request.clone()));
            answer(request).await.into_response()
        };
        let router = routes.fallback(handle);
        let router = router.layer(axum::extract::DefaultBodyLimit::disable());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = axum::serve::ListenerExt::tap_io(listener, |io| drop(io.set_nodelay(true)));
        tokio::spawn(async { axum::serve(listener, router).await });
        Self { url, received }
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.borrow().clone()
    }

    /// Waits for the request of this index, from 0.
    pub async fn request(&self, index: usize) -> Received {
        let mut received = self.received.clone();
        let arrived = received.wait_for(|all| all.len() > index);
        within_patience("a request", arrived).await.unwrap()[index].clone()
    }

    /// A table for `turnwire.toml` that makes `POST /NAME` here a tool.
    pub fn tool(&self, name: &str, read_only: bool) -> String {
        let url = &self.url;
        format!(
            "[tools.{name}]\ndescription = 'For a test.'\nurl = '{url}/{name}'\nread_only = {read_only}\n"
        )
    }
}

fn remove_message_info(json: &mut Value) {
    const TAG: &str = "<message_info>";
    match json {
        Value::String(text) => {
            if let Some(start) = text.find(TAG) {
                *text = text[..start].trim_end().to_owned();
            }
        }
        Value::Array(items) => {
            items.retain(|item| {
                !item["text"]
                    .as_str()
                    .is_some_and(|text| text.starts_with(TAG))
            });
            items.iter_mut().for_each(remove_message_info);
        }
        Value::Object(fields) => fields.values_mut().for_each(remove_message_info),
        _ => {}
    }
}
