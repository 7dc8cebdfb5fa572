//! One WebSocket, kept alive by a task of its own.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use reqwest::header::{AUTHORIZATION, HeaderValue, SEC_WEBSOCKET_PROTOCOL};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;
use tokio_websockets::{ClientBuilder, Error, MaybeTlsStream, Message, WebSocketStream, upgrade};

use super::error::{ChatError, Result};
use super::frames::{Action, Frame, Request};
use super::server::Server;

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// After this much silence we ping, and after as much again the server counts as gone.
const SILENCE: Duration = Duration::from_secs(10);
const WAITING_FRAMES: usize = 256;

type Stream = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub struct Socket {
    outgoing: mpsc::UnboundedSender<String>,
    incoming: mpsc::Receiver<Result<Frame>>,
    _task: AbortOnDropHandle<()>,
}

impl Socket {
    pub async fn connect(server: &Server) -> Result<Self> {
        let uri = server.socket_url.as_str().parse();
        let uri = uri.map_err(|error| ChatError::Usage(format!("--url: {error}")))?;
        let opening = timeout(CONNECT_TIME, open(ClientBuilder::from_uri(uri), server));
        let timed_out = |_| Err(Error::Io(std::io::ErrorKind::TimedOut.into()));
        let opened = opening.await.unwrap_or_else(timed_out);
        let mut stream = opened.map_err(|error| why_not_open(server, &error))?;
        let (outgoing, to_send) = mpsc::unbounded_channel();
        let (received, incoming) = mpsc::channel(WAITING_FRAMES);
        let task = tokio::spawn(async move {
            let cause = pump(&mut stream, to_send, &received).await;
            let cause = cause.unwrap_or_else(|error| error.to_string());
            let _ = received.send(Err(ChatError::Lost(cause))).await;
        });
        Ok(Self {
            outgoing,
            incoming,
            _task: AbortOnDropHandle::new(task),
        })
    }

    /// A failure shows in [`Self::next`].
    pub fn send(&self, request_id: &str, action: &Action) {
        let frame = serde_json::to_string(&Request { action, request_id });
        let _ = self.outgoing.send(frame.unwrap_or_default());
    }

    pub async fn next(&mut self) -> Result<Frame> {
        let frame = self.incoming.recv().await;
        frame.unwrap_or_else(|| Err(ChatError::Lost("closed".to_owned())))
    }
}

async fn open(builder: ClientBuilder<'_>, server: &Server) -> std::result::Result<Stream, Error> {
    let subprotocol = HeaderValue::from_static("turnwire.v1");
    let mut builder = builder.add_header(SEC_WEBSOCKET_PROTOCOL, subprotocol)?;
    if let Some(authorization) = &server.authorization {
        builder = builder.add_header(AUTHORIZATION, authorization.clone())?;
    }
    Ok(builder.connect().await?.0)
}

fn why_not_open(server: &Server, error: &Error) -> ChatError {
    let (url, cause) = (server.socket_url.to_string(), error.to_string());
    let tls_error = match error {
        Error::Upgrade(upgrade::Error::DidNotSwitchProtocols(status)) => {
            return ChatError::UpgradeRefused(*status);
        }
        Error::Rustls(error) => Some(error),
        Error::Io(error) => error.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    match tls_error {
        // `General` is how a machine with no certificates at all is reported.
        Some(rustls::Error::InvalidCertificate(_) | rustls::Error::General(_)) => {
            ChatError::Certificate { url, cause }
        }
        Some(_) => ChatError::NoTls { url, cause },
        None => ChatError::NoServer { url, cause },
    }
}

/// Runs until the socket ends, and says why it did.
async fn pump(
    stream: &mut Stream,
    mut to_send: mpsc::UnboundedReceiver<String>,
    received: &mpsc::Sender<Result<Frame>>,
) -> std::result::Result<String, Error> {
    let mut pinged = false;
    loop {
        let message = tokio::select! {
            Some(frame) = to_send.recv() => {
                stream.send(Message::text(frame)).await?;
                continue;
            }
            message = timeout(SILENCE, stream.next()) => message,
        };
        let was_pinged = std::mem::replace(&mut pinged, message.is_err());
        let message = match message {
            Ok(Some(message)) => message?,
            Ok(None) => return Ok("closed".to_owned()),
            Err(_) if was_pinged => return Ok("the server went silent".to_owned()),
            Err(_) => {
                stream.send(Message::ping("")).await?;
                continue;
            }
        };
        if let Some((_, reason)) = message.as_close() {
            return Ok(reason.to_owned());
        }
        if let Some(text) = message.as_text() {
            let frame = serde_json::from_str(text).map(|frame| Frame {
                raw: text.to_owned(),
                ..frame
            });
            let _ = received.send(frame.map_err(ChatError::from)).await;
        }
    }
}
