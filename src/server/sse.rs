//! A response that streams what a cursor reads, as server-sent events in any dialect.

use std::convert::Infallible;
use std::future::poll_fn;
use std::ops::ControlFlow;

use axum::body::{Body, Bytes};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;

use super::long_request::{LongRequest, Wake};
use crate::conversations::{Continuation, OpenConversation};
use crate::domain::Position;
use crate::fairness::pace;
use crate::journal::Cursor;
use crate::protocol::chat::{ChatEncoder, ChatStream};
use crate::protocol::{ClientError, SseBuffer, SseEncoder};
use crate::workspace::Workspace;

/// A replay goes out in pieces of about this size, so a slow client holds no more.
const MAX_CHUNK: usize = 64 << 10;

struct EventStream<E> {
    request: LongRequest,
    workspace: Workspace,
    cursor: Cursor,
    encoder: E,
    out: SseBuffer,
    has_ended: bool,
}

impl LongRequest {
    /// To drop the response stops only the reading, never the turn.
    pub fn stream(
        self,
        conversation: &OpenConversation,
        cursor: Cursor,
        mut encoder: impl SseEncoder,
    ) -> Response {
        let mut out = SseBuffer::default();
        encoder.begin(&mut out);
        let events = Box::new(EventStream {
            request: self,
            workspace: conversation.workspace(),
            cursor,
            encoder,
            out,
            has_ended: false,
        });
        let chunks = stream::unfold(events, |mut events| async {
            let chunk = events.next_chunk().await?;
            Some((Ok::<_, Infallible>(chunk), events))
        });
        let headers = [
            (header::CONTENT_TYPE.as_str(), "text/event-stream"),
            // `no-transform` keeps compressing proxies from holding events back.
            (header::CACHE_CONTROL.as_str(), "no-cache, no-transform"),
            ("x-accel-buffering", "no"),
        ];
        (headers, Body::from_stream(chunks)).into_response()
    }

    /// Streams a turn to a chat UI, from its start or `after` a question that the UI has answered.
    pub fn stream_chat(
        self,
        conversation: &OpenConversation,
        turn: Position,
        after: Option<Continuation>,
        encoder: impl ChatEncoder,
    ) -> Response {
        let from = after.as_ref().map_or(turn, |after| after.question + 1);
        let cursor = conversation.follow_turn(turn, from).with_whole_results();
        let encoder = ChatStream::new(encoder, after.map(|after| after.call_id));
        self.stream(conversation, cursor, encoder)
    }
}

impl<E: SseEncoder> EventStream<E> {
    async fn next_chunk(&mut self) -> Option<Bytes> {
        while !self.has_ended && self.out.is_empty() {
            let flow = match poll_fn(|cx| self.request.poll(cx, &self.cursor)).await {
                Wake::Updates => self.encode_updates().await,
                Wake::KeepAlive => {
                    self.out.keep_alive();
                    continue;
                }
                Wake::Interrupted(error) => Err(*error),
            };
            self.has_ended = !matches!(flow, Ok(ControlFlow::Continue(())));
            if let Err(error) = flow {
                let error = error.for_reader(Some(self.request.caller()));
                self.encoder.interrupt(&error, &mut self.out);
            }
        }
        if self.out.len() >= MAX_CHUNK {
            pace().await;
        }
        let out = std::mem::take(&mut self.out);
        (!out.is_empty()).then(|| out.into_bytes())
    }

    async fn encode_updates(&mut self) -> Result<ControlFlow<()>, ClientError> {
        let public_id = self.cursor.conversation().public_id();
        let view = self.request.view(&self.workspace, public_id);
        loop {
            let Some(update) = self.cursor.next().await? else {
                return Ok(match self.cursor.is_finished() {
                    true => ControlFlow::Break(()),
                    false => self.encoder.caught_up(&mut self.out),
                });
            };
            let flow = self.encoder.encode(view, update, &mut self.out).await;
            if flow.is_break() || self.out.len() >= MAX_CHUNK {
                self.request.poll_cursor_again();
                return Ok(flow);
            }
        }
    }
}
