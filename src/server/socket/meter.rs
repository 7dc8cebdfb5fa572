//! The meter sits under the WebSocket codec and reads frame lengths as they pass. The codec buffers a whole
//! message before we see it, so this is the only place where memory can be refused in time.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes};
use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf, Ready};
use tokio::net::TcpStream;
use tokio_util::io::poll_read_buf;

use super::scanner::Scanner;
use crate::fairness::{Busy, Pause, Permit, Pool, pace};

/// A message up to this size needs no share of the server's budget.
pub const LARGE: u64 = 64 << 10;
/// While the budget is short, a share is taken back from a sender slower than this.
const MIN_BYTES_PER_SECOND: f64 = 128.0 * 1024.0;
const BYTES_BETWEEN_PAUSES: usize = 512 << 10;
/// A read counts as at least this much, since tiny fragments cost far more than their bytes.
const BYTES_PER_READ: usize = 256 << 10;
/// Up to this size, as for a token, a copy costs less than the kernel's longer way through `writev`.
const SMALL_WRITE: usize = 512;
const HEAD_START: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Overrun {
    TooLarge,
    NoRoom,
    TooSlow,
}

pub struct Meter {
    stream: TcpStream,
    /// Bytes that came along with the handshake.
    early: Bytes,
    scanner: Scanner,
    pub max_message: u64,
    /// In KiB.
    budget: Pool,
    share: Option<Share>,
    /// The request for a share, while the budget has no room.
    waiting: Pause<Result<Permit, Busy>>,
    /// Bytes that were read since the last pause or message.
    unpaced: usize,
    pause: Pause,
    /// When the message that is still arriving began.
    began: Option<Instant>,
    /// The peer has shown a sign of life since this was last cleared.
    pub heard: bool,
    pub overrun: Option<Overrun>,
}

struct Share {
    permit: Permit,
    since: Instant,
}

impl Meter {
    pub fn new(stream: TcpStream, early: Bytes, max_message: u64, budget: Pool) -> Self {
        Self {
            stream,
            early,
            scanner: Scanner::default(),
            max_message,
            budget,
            share: None,
            waiting: Pause::default(),
            unpaced: 0,
            pause: Pause::default(),
            began: None,
            heard: false,
            overrun: None,
        }
    }

    pub fn into_stream(self) -> TcpStream {
        self.stream
    }

    /// Ready when a read would give bytes, the stream's end or an error.
    pub fn poll_readable(&self, cx: &mut Context) -> Poll<()> {
        match self.early.is_empty() {
            true => self.stream.poll_read_ready(cx).map(drop),
            false => Poll::Ready(()),
        }
    }

    /// Whether the peer is known to have closed the connection.
    pub fn has_left(&self) -> bool {
        let ready = self.stream.ready(Interest::READABLE).now_or_never();
        ready.is_some_and(|ready| ready.is_ok_and(Ready::is_read_closed))
    }

    /// The share of a large message that has just ended. Nothing after it has been read.
    pub fn take_share(&mut self) -> Option<Permit> {
        self.waiting = Pause::default();
        self.share.take().map(|share| share.permit)
    }

    pub fn is_receiving(&self) -> bool {
        self.began.is_some()
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.is_under_way()
    }

    /// Whether the message that is arriving has taken too long.
    pub fn overdue(&self, limit: Duration) -> Option<Overrun> {
        if self.began?.elapsed() > limit {
            return Some(if self.is_waiting() {
                Overrun::NoRoom
            } else {
                Overrun::TooSlow
            });
        }
        let (held, received) = (
            self.share.as_ref()?.since.elapsed(),
            self.scanner.received(),
        );
        is_crawling(&self.budget, self.max_message, held, received).then_some(Overrun::TooSlow)
    }

    fn poll_share(&mut self, cx: &mut Context) -> Poll<Result<(), Overrun>> {
        let wanted = self.scanner.message >> 10;
        if let Some(Share { permit, .. }) = &mut self.share {
            return Poll::Ready(
                permit
                    .try_grow_to(wanted)
                    .then_some(())
                    .ok_or(Overrun::NoRoom),
            );
        }
        let granted = ready!(self.waiting.poll(cx, || {
            let budget = self.budget.clone();
            async move { budget.acquire_many(wanted).await }
        }));
        let permit = granted.or(Err(Overrun::NoRoom))?;
        let since = Instant::now();
        self.share = Some(Share { permit, since });
        Poll::Ready(Ok(()))
    }

    /// The codec reads for as long as bytes come, so other callers get their turn here.
    fn poll_pause(&mut self, cx: &mut Context) -> Poll<()> {
        if self.unpaced >= BYTES_BETWEEN_PAUSES {
            ready!(self.pause.poll(cx, pace));
            self.unpaced = 0;
        }
        Poll::Ready(())
    }

    fn refuse(&mut self, overrun: Overrun) -> io::Error {
        self.overrun = Some(overrun);
        io::ErrorKind::InvalidData.into()
    }
}

/// Whether a sender who has `held` a share for so long, and sent this much, must give it back.
pub fn is_crawling(budget: &Pool, max_message: u64, held: Duration, received: u64) -> bool {
    let due = held.saturating_sub(HEAD_START).as_secs_f64() * MIN_BYTES_PER_SECOND;
    (received as f64) < due && budget.available() < max_message >> 10
}

impl AsyncRead for Meter {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let this = &mut *self;
        let mut room = buffer.remaining();
        ready!(this.poll_pause(cx));
        if this.scanner.open && this.scanner.message > LARGE {
            ready!(this.poll_share(cx)).map_err(|overrun| this.refuse(overrun))?;
            room = room.min(this.scanner.bytes_to_boundary());
        }
        let count = if this.early.is_empty() {
            ready!(poll_read_buf(
                Pin::new(&mut this.stream),
                cx,
                &mut buffer.limit(room)
            ))?
        } else {
            let early = this.early.split_to(room.min(this.early.len()));
            ReadBuf::put_slice(buffer, &early);
            early.len()
        };
        let ended = this
            .scanner
            .scan(&buffer.filled()[buffer.filled().len() - count..]);
        if this.scanner.largest > this.max_message {
            return Poll::Ready(Err(this.refuse(Overrun::TooLarge)));
        }
        // A whole message is paced when it is served.
        this.unpaced = match ended {
            true => 0,
            false => this.unpaced + count.max(BYTES_PER_READ),
        };
        this.heard = true;
        if !this.scanner.is_partway() {
            this.began = None;
        } else if ended || this.began.is_none() {
            this.began = Some(Instant::now());
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Meter {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        let stream = Pin::new(&mut self.stream);
        if slices.iter().map(|slice| slice.len()).sum::<usize>() > SMALL_WRITE {
            return stream.poll_write_vectored(cx, slices);
        }
        let (mut joined, mut length) = ([0; SMALL_WRITE], 0);
        for slice in slices {
            joined[length..][..slice.len()].copy_from_slice(slice);
            length += slice.len();
        }
        stream.poll_write(cx, &joined[..length])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
