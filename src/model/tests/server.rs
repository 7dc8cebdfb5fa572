//! An HTTP server that gives scripted answers and records what it was asked.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::config::{ModelConfig, Provider};
use crate::model::Model;

#[derive(Clone, Default)]
pub struct Answer {
    /// Zero sends no response at all.
    pub status: u16,
    pub headers: String,
    /// HTTP chunks, all sent in one write.
    pub chunks: Vec<String>,
    /// Chunks that follow one by one, each when `Server::release` is notified.
    pub later: Vec<String>,
    pub end: End,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum End {
    #[default]
    Finish,
    /// Ends the body only when `Server::release` is notified.
    Hold,
    HangUp,
}

impl Answer {
    pub fn stream(body: impl ToString) -> Self {
        Self::status(200, body)
    }

    pub fn status(status: u16, body: impl ToString) -> Self {
        Self {
            status,
            chunks: vec![body.to_string()],
            ..Self::default()
        }
    }

    pub fn header(mut self, line: &str) -> Self {
        self.headers += &format!("{line}\r\n");
        self
    }

    pub fn then(self, end: End) -> Self {
        Self { end, ..self }
    }
}

#[derive(Clone)]
pub struct Seen {
    pub target: String,
    pub headers: HashMap<String, String>,
    pub text: String,
    pub json: Value,
    pub client_port: u16,
}

pub struct Server {
    pub url: String,
    pub release: Notify,
    pub client_left: Notify,
    script: Mutex<VecDeque<Answer>>,
    seen: Mutex<Vec<Seen>>,
}

impl Server {
    pub async fn start(script: impl IntoIterator<Item = Answer>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Arc::new(Self {
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            release: Notify::new(),
            client_left: Notify::new(),
            script: Mutex::new(script.into_iter().collect()),
            seen: Mutex::default(),
        });
        let shared = server.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(shared.clone().serve(BufReader::new(socket)));
            }
        });
        server
    }

    pub fn model(&self, provider: Provider) -> Model {
        self.model_with(provider, |_| {})
    }

    pub fn model_with(&self, provider: Provider, change: impl FnOnce(&mut ModelConfig)) -> Model {
        let mut config = super::config(provider, &self.url);
        change(&mut config);
        super::model(config)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    pub fn body(&self, request: usize) -> Value {
        self.seen()[request].json.clone()
    }

    async fn serve(self: Arc<Self>, mut socket: BufReader<TcpStream>) -> Option<()> {
        loop {
            let seen = read_request(&mut socket).await?;
            let answer = match seen.json.is_null() {
                true => Answer::status(404, ""),
                false => {
                    self.seen.lock().push(seen);
                    self.script.lock().pop_front()?
                }
            };
            if answer.status != 0 {
                let Answer {
                    status, headers, ..
                } = &answer;
                let mut bytes =
                    format!("HTTP/1.1 {status} X\r\ntransfer-encoding: chunked\r\n{headers}\r\n");
                for chunk in answer.chunks.iter().filter(|chunk| !chunk.is_empty()) {
                    bytes += &framed(chunk);
                }
                socket.write_all(bytes.as_bytes()).await.ok()?;
            }
            for chunk in &answer.later {
                self.release.notified().await;
                socket.write_all(framed(chunk).as_bytes()).await.ok()?;
            }
            match answer.end {
                End::Finish => {}
                End::HangUp => return None,
                End::Hold => tokio::select! {
                    () = self.release.notified() => {}
                    _ = socket.read_u8() => {
                        self.client_left.notify_one();
                        return None;
                    }
                },
            }
            socket.write_all(b"0\r\n\r\n").await.ok()?;
        }
    }
}

fn framed(chunk: &str) -> String {
    format!("{:x}\r\n{chunk}\r\n", chunk.len())
}

async fn read_request(socket: &mut BufReader<TcpStream>) -> Option<Seen> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        socket
            .read_line(&mut head)
            .await
            .ok()
            .filter(|read| *read > 0)?;
    }
    let fields = head.lines().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = fields
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    let length = headers.get("content-length").cloned();
    let mut body = vec![0; length.as_ref().map_or(0, |length| length.parse().unwrap())];
    socket.read_exact(&mut body).await.ok()?;
    Some(Seen {
        target: head.split(' ').nth(1)?.to_owned(),
        headers,
        json: match length {
            Some(_) => serde_json::from_slice(&body).unwrap(),
            None => Value::Null,
        },
        text: String::from_utf8(body).unwrap(),
        client_port: socket.get_ref().peer_addr().ok()?.port(),
    })
}
