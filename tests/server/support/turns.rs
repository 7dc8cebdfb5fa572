//! A client of `/v1/turns`, and a reader of server-sent events.

use reqwest::{Method, RequestBuilder, Response};

use super::{TestServer, Turn, Value, http, within_patience};

pub const ADMIN_TOKEN: &str = "the token of the tests' admin";

/// A caller over plain HTTP. An empty token is none.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub token: String,
}

impl TestServer {
    pub fn api(&self, token: &str) -> Api {
        Api {
            url: self.url.clone(),
            token: token.to_owned(),
        }
    }
}

/// `/v1/turns/ID` and then `rest`, for a turn or one of its events.
pub fn turn_path(turn: &Value, rest: &str) -> String {
    let id = turn["turnId"].as_str();
    format!(
        "/v1/turns/{}{rest}",
        id.unwrap_or_else(|| panic!("no turn: {turn}"))
    )
}

impl Api {
    /// A POST, or a GET if `body` is `null`.
    pub fn request(&self, path: &str, body: &Value) -> RequestBuilder {
        let url = format!("{}{path}", self.url);
        let request = match body {
            Value::Null => http().request(Method::GET, url),
            body => http().post(url).json(body),
        };
        match self.token.as_str() {
            "" => request,
            token => request.bearer_auth(token),
        }
    }

    pub async fn call(&self, path: &str, body: Value) -> (u16, Value) {
        status_and_json(self.request(path, &body)).await
    }

    pub async fn ok(&self, path: &str, body: Value) -> Value {
        let (status, reply) = self.call(path, body).await;
        assert_eq!(status, 200, "{reply}");
        reply
    }

    pub async fn turn(&self, body: Value) -> Value {
        self.ok("/v1/turns", body).await
    }

    pub async fn get(&self, turn: &Value) -> Value {
        self.ok(&turn_path(turn, ""), Value::Null).await
    }

    pub fn events_request(&self, path: &str, body: &Value, after: Option<u64>) -> RequestBuilder {
        let request = self
            .request(path, body)
            .header("accept", "text/event-stream");
        match after {
            Some(id) => request.header("last-event-id", id),
            None => request,
        }
    }

    pub async fn events(&self, path: &str, body: Value, after: Option<u64>) -> Events {
        let response = self.events_request(path, &body, after).send();
        let response = within_patience("a response", response).await.unwrap();
        assert_eq!(response.status(), 200, "{:?}", response.text().await);
        Events::new(response)
    }

    /// The same caller as a new visitor.
    pub async fn as_visitor(&self) -> Self {
        let visitor = self.ok("/v1/visitors", serde_json::json!({})).await;
        Self {
            url: self.url.clone(),
            token: visitor["token"].as_str().unwrap().to_owned(),
        }
    }
}

pub async fn status_and_json(request: RequestBuilder) -> (u16, Value) {
    let reading = async {
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    };
    within_patience("a response", reading).await
}

pub struct Events {
    response: Response,
    unread: Vec<u8>,
    pub comments: usize,
}

impl Events {
    pub fn new(response: Response) -> Self {
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self {
            response,
            unread: Vec::new(),
            comments: 0,
        }
    }

    /// The next event's JSON, or `null` for a comment. `None` when the response has ended or broken.
    pub async fn block(&mut self) -> Option<Value> {
        let end = loop {
            match memchr::memmem::find(&self.unread, b"\n\n") {
                Some(end) => break end,
                None => self.unread.extend(self.response.chunk().await.ok()??),
            }
        };
        let block = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
        let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
        let Some(data) = field("data: ") else {
            self.comments += 1;
            return Some(Value::Null);
        };
        let event = match data {
            "[DONE]" => serde_json::json!({"type": data}),
            json => serde_json::from_str(json).unwrap(),
        };
        assert_eq!(
            field("id: ").map(|id| id.parse().unwrap()),
            event["seq"].as_u64()
        );
        Some(event)
    }

    pub async fn try_next(&mut self) -> Option<Value> {
        loop {
            match self.block().await? {
                Value::Null => {}
                event => return Some(event),
            }
        }
    }

    pub async fn until(&mut self, kind: &str) -> Value {
        loop {
            let event = within_patience(kind, self.try_next()).await;
            let event = event.unwrap_or_else(|| panic!("the stream ended before {kind}"));
            if event["type"] == kind {
                return event;
            }
        }
    }

    /// To the end of the response.
    pub async fn rest(mut self) -> Turn {
        let mut events = Vec::new();
        while let Some(event) = within_patience("an event", self.try_next()).await {
            events.push(event);
        }
        Turn(events)
    }
}
