//! One WebSocket: frames in and out, with a bound on what waits to be written.

use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncWriteExt, sink};
use tokio_websockets::{CloseCode, Limits, Message, ServerBuilder, WebSocketStream};

use super::meter::{Meter, Overrun};
use crate::fairness::Permit;

/// Past this, a client's requests wait until it has read our replies.
const MAX_UNSENT: usize = 256 << 10;
/// What a control frame that the codec has queued may cost.
const CONTROL_BYTES: usize = 256;
/// How long a client that is still sending gets to notice our close frame.
const LINGER: Duration = Duration::from_secs(5);

pub struct Connection {
    /// Empty only while it changes from one kind to the other.
    transport: Option<Transport>,
    unsent: usize,
    was_blocked: bool,
    /// The codec keeps its buffer at the size of the largest message, so after one we drop it.
    oversized: bool,
    /// The codec has read, and so may hold messages that the socket no longer tells of.
    has_read: bool,
}

/// A codec's buffers would be half of a waiting socket's memory, so it exists only while it holds bytes.
enum Transport {
    Bare(Box<Meter>),
    Coded(Box<Codec>),
}

type Codec = WebSocketStream<Box<Meter>>;

pub enum Incoming {
    /// With its share of the server's budget, if it is large.
    Message(Message, Option<Permit>),
    Overrun(Overrun),
    Closed,
}

impl Connection {
    pub fn new(meter: Meter) -> Self {
        Self {
            transport: Some(Transport::Bare(Box::new(meter))),
            unsent: 0,
            was_blocked: false,
            oversized: false,
            has_read: false,
        }
    }

    pub fn meter(&mut self) -> Option<&mut Meter> {
        Some(match self.transport.as_mut()? {
            Transport::Bare(meter) => meter,
            Transport::Coded(codec) => codec.get_mut(),
        })
    }

    /// Whether a message has begun to arrive and is not whole yet.
    pub fn is_receiving(&self) -> bool {
        matches!(&self.transport, Some(Transport::Coded(codec)) if codec.get_ref().is_receiving())
    }

    pub fn send(&mut self, frame: String) {
        self.queue(Message::text(frame));
    }

    pub fn queue(&mut self, message: Message) {
        self.unsent += message.as_payload().len() + 1;
        if let Some(codec) = codec(&mut self.transport) {
            // This fails only once the socket has closed, which reading reports.
            let _ = codec.start_send_unpin(message);
        }
    }

    /// Whether enough is waiting that more should not be made ready yet.
    pub fn is_full(&self) -> bool {
        self.unsent >= MAX_UNSENT / 4
    }

    pub fn is_flushed(&self) -> bool {
        self.unsent == 0
    }

    /// Writes what is waiting, and if it `may_read`, reads the next text or binary message.
    pub fn poll(&mut self, cx: &mut Context, may_read: bool) -> Poll<Incoming> {
        loop {
            if let Some(Transport::Bare(meter)) = &self.transport
                && !(may_read && meter.poll_readable(cx).is_ready())
            {
                return Poll::Pending;
            }
            let Some(open) = codec(&mut self.transport) else {
                return Poll::Ready(Incoming::Closed);
            };
            if self.unsent > 0 {
                match open.poll_flush_unpin(cx) {
                    Poll::Ready(Err(_)) => return Poll::Ready(Incoming::Closed),
                    Poll::Ready(Ok(())) => {
                        self.unsent = 0;
                        // A full pipe drains only when the peer reads, so it is alive.
                        open.get_mut().heard |= std::mem::take(&mut self.was_blocked);
                    }
                    Poll::Pending => self.was_blocked = true,
                }
            }
            // A codec can be dropped only once it has written everything.
            let may_wait = if self.oversized { 0 } else { MAX_UNSENT };
            if self.unsent > may_wait || !may_read {
                return Poll::Pending;
            }
            if std::mem::take(&mut self.oversized) {
                self.drop_codec();
                continue;
            }
            self.has_read = self.has_read || open.get_ref().poll_readable(cx).is_ready();
            let next = self.has_read.then(|| open.poll_next_unpin(cx));
            let Some(Poll::Ready(next)) = next else {
                if self.is_flushed() && !self.is_receiving() {
                    self.drop_codec();
                }
                return Poll::Pending;
            };
            match next {
                Some(Ok(message)) if message.is_text() || message.is_binary() => {
                    let share = open.get_mut().take_share();
                    self.oversized = share.is_some();
                    if self.is_flushed() && std::mem::take(&mut self.oversized) {
                        self.drop_codec();
                    }
                    return Poll::Ready(Incoming::Message(message, share));
                }
                // The codec has queued a pong or a close frame of its own.
                Some(Ok(_) | Err(tokio_websockets::Error::Protocol(_))) => {
                    self.unsent += CONTROL_BYTES;
                }
                Some(Err(_)) | None => {
                    let overrun = open.get_ref().overrun;
                    return Poll::Ready(overrun.map_or(Incoming::Closed, Incoming::Overrun));
                }
            }
        }
    }

    pub async fn close(mut self, last_frame: Option<String>, code: u16, reason: &str) {
        let goodbye = async move {
            codec(&mut self.transport)?.flush().await.ok()?;
            // A codec that has seen an error writes nothing more.
            self.drop_codec();
            self.meter()?.take_share();
            if let Some(frame) = last_frame {
                self.send(frame);
            }
            let reason = &reason[..reason.floor_char_boundary(120)];
            self.queue(Message::close(CloseCode::try_from(code).ok(), reason));
            codec(&mut self.transport)?.flush().await.ok()?;
            let mut stream = self.transport?.into_meter().into_stream();
            stream.shutdown().await.ok()?;
            // To close with unread bytes would reset the connection and destroy the close frame.
            tokio::io::copy(&mut stream, &mut sink()).await.ok()
        };
        let _ = tokio::time::timeout(LINGER, goodbye).await;
    }

    fn drop_codec(&mut self) {
        let meter = self.transport.take().map(Transport::into_meter);
        (self.transport, self.has_read) = (meter.map(Transport::Bare), false);
    }
}

impl Transport {
    fn into_meter(self) -> Box<Meter> {
        match self {
            Self::Bare(meter) => meter,
            Self::Coded(codec) => codec.into_inner(),
        }
    }
}

/// Makes the codec if there is none.
fn codec(transport: &mut Option<Transport>) -> Option<&mut Codec> {
    if let Some(bare) = transport.take_if(|kind| matches!(kind, Transport::Bare(_))) {
        let meter = bare.into_meter();
        let limits = Limits::default().max_payload_len(usize::try_from(meter.max_message).ok());
        let codec = ServerBuilder::new().limits(limits).serve(meter);
        *transport = Some(Transport::Coded(Box::new(codec)));
    }
    match transport {
        Some(Transport::Coded(codec)) => Some(codec),
        _ => None,
    }
}
