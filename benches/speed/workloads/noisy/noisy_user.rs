//! What the inputs are written with.

use std::net::{IpAddr, Ipv4Addr};

use bytes::Bytes;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::Result;
use crate::client::Client;
use crate::model::{Plan, Script};
use crate::server::{Server, http_client};
use crate::workloads::access::new_user_token;

pub const MIB: usize = 1 << 20;
/// The kernel may finish a write before it runs anything else. One of megabytes would then stall the
/// timed clients, Postgres and Redis, which share this core, for tens of milliseconds.
pub const LARGEST_WRITE: usize = 128 << 10;

/// Requests without a token count under their address, which the other users must not share.
const OWN_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));

pub struct NoisyUser<'a> {
    pub server: &'a Server,
    pub token: String,
    /// A small file on the scripted model's host, which takes a second to come.
    pub slow_link: &'a str,
    pub http: reqwest::Client,
}

impl<'a> NoisyUser<'a> {
    pub fn new(server: &'a Server, slow_link: &'a str) -> Result<Self> {
        Ok(Self {
            server,
            token: new_user_token()?,
            slow_link,
            http: http_client().local_address(OWN_ADDRESS).build()?,
        })
    }

    /// A socket with a new conversation.
    pub async fn client(&self) -> Result<Client> {
        let client = Client::open_as(self.server, &self.token).await?;
        client.set_send_buffer(LARGEST_WRITE)?;
        Ok(client)
    }

    /// Runs `count` jobs at once, each on a socket with a new conversation.
    pub async fn on_clients<T>(
        &self,
        count: usize,
        job: impl AsyncFn(Client) -> Result<T>,
    ) -> Result<Vec<T>> {
        try_join_all((0..count).map(async |_| job(self.client().await?).await)).await
    }

    pub async fn fetch_often(&self, url: &str, at_once: usize, times: usize) -> Result {
        let repeat = async |_| {
            for _ in 0..times {
                let mut response = self.http.get(url).send().await?.error_for_status()?;
                while response.chunk().await?.is_some() {}
            }
            Result::Ok(())
        };
        try_join_all((0..at_once).map(repeat)).await.map(drop)
    }

    /// A whole turn over HTTP, in a new conversation.
    pub async fn turn(&self, script: &Script) -> Result<Value> {
        let request = self
            .post("/v1/turns")
            .json(&json!({"message": script.message()}));
        Ok(request.send().await?.error_for_status()?.json().await?)
    }

    pub fn get(&self, path: &str) -> reqwest::RequestBuilder {
        self.http
            .get(self.server.url(path))
            .bearer_auth(&self.token)
    }

    pub fn post(&self, path: &str) -> reqwest::RequestBuilder {
        let request = self.http.post(self.server.url(path));
        request.bearer_auth(&self.token)
    }

    pub async fn upload(
        &self,
        session: &str,
        name: &str,
        body: impl Into<reqwest::Body>,
    ) -> Result<reqwest::Response> {
        let request = self.post(&format!("/v1/sessions/{session}/files?name={name}"));
        Ok(request.body(body).send().await?)
    }
}

/// A body that goes out in small writes. It declares no length by itself.
pub fn in_pieces(bytes: &Bytes) -> reqwest::Body {
    let pieces = bytes
        .chunks(LARGEST_WRITE)
        .map(|piece| bytes.slice_ref(piece));
    let pieces: Vec<_> = pieces.map(std::io::Result::Ok).collect();
    reqwest::Body::wrap_stream(futures_util::stream::iter(pieces))
}

/// A turn in which the model makes these calls in one step.
pub async fn call_tools(client: &mut Client, calls: Vec<(&'static str, Value)>) -> Result {
    let script = Script::new(Plan {
        calls,
        calls_at_once: true,
        tokens: 5,
        ..Plan::default()
    });
    client.turn(&script).await.map(drop)
}
