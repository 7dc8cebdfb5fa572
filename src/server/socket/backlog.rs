//! The message that a socket is waiting to have saved, and the requests that arrived behind it.
//!
//! Requests are served in order. But taking in a message may need a slow fetch or a conversion, so
//! after a short time all that does not depend on it goes ahead.

use std::collections::VecDeque;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

use crate::conversations::{ConversationError, OpenConversation};
use crate::domain::ConversationId;
use crate::fairness::Permit;
use crate::protocol::{Action, Request};
use crate::turn::Started;

/// A message that takes longer than this to start is overtaken.
const SLOW: Duration = Duration::from_millis(250);
/// Past this, the socket is not read until the message has started.
const MAX_QUEUED: usize = 16;

/// A request with its share of the server's budget for frames, if it is large.
pub(super) struct Received {
    pub request: Request,
    pub share: Option<Permit>,
}

pub(super) struct PendingSend {
    pub starting: BoxFuture<'static, Result<Started, ConversationError>>,
    pub conversation: OpenConversation,
    pub session_id: String,
    pub request_id: String,
    /// The client wants no tokens and no tool activity.
    pub quiet: bool,
    pub since: Instant,
    pub _share: Option<Permit>,
}

#[derive(Default)]
pub(super) struct Backlog {
    send: Option<Box<PendingSend>>,
    queue: VecDeque<Received>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.send.is_none() && self.queue.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.queue.len() >= MAX_QUEUED
    }

    pub fn push(&mut self, received: Received) {
        self.queue.push_back(received);
    }

    pub fn begin_send(&mut self, send: PendingSend) {
        self.send = Some(Box::new(send));
    }

    pub fn pending_send(&self) -> Option<&PendingSend> {
        self.send.as_deref()
    }

    pub fn starting_in(&self) -> Option<ConversationId> {
        self.pending_send().map(|send| send.conversation.id())
    }

    /// When the queued requests may go ahead, if that is still to come.
    pub fn overtaking_at(&self) -> Option<Instant> {
        let at = self.send.as_ref().filter(|_| !self.queue.is_empty())?.since + SLOW;
        (at > Instant::now()).then_some(at)
    }

    /// Pending for ever when no message is being started.
    pub fn poll_send(
        &mut self,
        cx: &mut Context,
    ) -> Poll<(Box<PendingSend>, Result<Started, ConversationError>)> {
        if let Some(send) = &mut self.send
            && let Poll::Ready(outcome) = send.starting.as_mut().poll(cx)
            && let Some(send) = self.send.take()
        {
            return Poll::Ready((send, outcome));
        }
        Poll::Pending
    }

    /// The first request that may be served now.
    pub fn pop(&mut self) -> Option<Received> {
        let index = (0..self.queue.len()).find(|index| self.may_serve(*index))?;
        let received = self.queue.remove(index);
        if self.queue.is_empty() {
            self.queue = VecDeque::new();
        }
        received
    }

    fn may_serve(&self, index: usize) -> bool {
        let Some(send) = &self.send else {
            return true;
        };
        let is_slow = send.since.elapsed() >= SLOW;
        let Ok(action) = &self.queue[index].request.action else {
            return is_slow;
        };
        let ahead = self
            .queue
            .range(..index)
            .flat_map(|queued| &queued.request.action);
        let mut sends_ahead = ahead.filter(|action| matches!(action, Action::SendMessage(_)));
        let session = action.session_id();
        let is_of_send = session == Some(&send.session_id);
        match action {
            Action::SendMessage(_) => false,
            // A cancel that names no session is for the message before it.
            Action::Cancel(_) if session.is_none() => is_slow && sends_ahead.next().is_none(),
            _ if sends_ahead.any(|queued| queued.session_id() == session) => false,
            Action::Cancel(_) => is_slow,
            // An answer must be read before the next question goes out, so it never waits.
            Action::Confirm(_) | Action::SubmitInteraction(_) | Action::SubmitToolResult(_) => {
                !is_of_send
            }
            _ => is_slow && !is_of_send,
        }
    }
}
