//! A request whose response follows a turn. It counts as a socket, and ends when a socket would.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::sync::WaitForCancellationFutureOwned;
use uuid::Uuid;

use super::connection_slot::{ConnectionSlot, VacatedSlot};
use super::guard::Admitted;
use super::service::Service;
use crate::auth::Identity;
use crate::domain::Caller;
use crate::journal::Cursor;
use crate::protocol::{ClientError, Code, Dialect, View};
use crate::quotas::Permit;
use crate::telemetry::METRICS;
use crate::workspace::Workspace;

const EXPIRED: &str = "The token has expired. The turn goes on: ask for it again with a new token.";
const RESTARTING: &str = "The server is restarting. The turn goes on: ask for it again.";

/// An extractor for a route that may follow a turn.
pub(super) struct Follow {
    service: Arc<Service>,
    slot: Option<Arc<ConnectionSlot>>,
}

pub(super) struct LongRequest {
    identity: Identity,
    origin: Option<String>,
    keep_alive: Duration,
    /// Fires for the next keep-alive, or when the token expires.
    timer: Pin<Box<Sleep>>,
    /// `None` once the server has begun to shut down.
    draining: Option<Pin<Box<WaitForCancellationFutureOwned>>>,
    /// The cursor may have something to say that it does not count as news.
    must_poll_cursor: bool,
    _permit: Permit,
    _slot: Option<VacatedSlot>,
}

pub(super) enum Wake {
    Updates,
    KeepAlive,
    /// The response must end, although the turn has not.
    Interrupted(Box<ClientError>),
}

impl FromRequestParts<Arc<Service>> for Follow {
    type Rejection = ClientError;

    async fn from_request_parts(
        request: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ClientError> {
        Ok(Self {
            service: service.clone(),
            slot: request.extensions.get().cloned(),
        })
    }
}

impl Follow {
    /// Call this before a turn is started or answered, so that a refusal has changed nothing.
    pub async fn admit(self, admitted: &Admitted) -> Result<LongRequest, ClientError> {
        let (service, identity) = (self.service, admitted.identity.clone());
        let permit = service.quotas.open_socket(&identity.caller).await?;
        let keep_alive = service.limits.ping_interval;
        METRICS.sockets.inc();
        Ok(LongRequest {
            timer: Box::pin(sleep(identity.cap_at_expiry(keep_alive))),
            identity,
            origin: admitted.origin.clone(),
            keep_alive,
            draining: Some(Box::pin(service.draining.clone().cancelled_owned())),
            must_poll_cursor: true,
            _permit: permit,
            _slot: self.slot.map(ConnectionSlot::vacate),
        })
    }
}

impl LongRequest {
    pub fn caller(&self) -> &Caller {
        &self.identity.caller
    }

    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    pub fn view<'a>(&'a self, workspace: &'a Workspace, public_id: Uuid) -> View<'a> {
        View {
            dialect: Dialect::V1,
            workspace,
            public_id,
            origin: self.origin(),
        }
    }

    pub fn poll(&mut self, cx: &mut Context, cursor: &Cursor) -> Poll<Wake> {
        let interrupted = |code, message| Wake::Interrupted(ClientError::new(code, message).into());
        if self.timer.as_mut().poll(cx).is_ready() {
            if self.identity.has_expired() {
                return Poll::Ready(interrupted(Code::Unauthenticated, EXPIRED));
            }
            let wait = self.identity.cap_at_expiry(self.keep_alive);
            self.timer.as_mut().reset(Instant::now() + wait);
            return Poll::Ready(Wake::KeepAlive);
        }
        self.draining
            .take_if(|draining| draining.as_mut().poll(cx).is_ready());
        // This is looked at before the updates, so that a turn's last events are never left unsent.
        let leaving = self.draining.is_none() && !cursor.conversation().runs_here();
        if std::mem::take(&mut self.must_poll_cursor) || cursor.poll_ready(cx).is_ready() {
            return Poll::Ready(Wake::Updates);
        }
        match leaving {
            true => Poll::Ready(interrupted(Code::ShuttingDown, RESTARTING)),
            false => Poll::Pending,
        }
    }

    /// For a reader that stopped before the cursor had caught up.
    pub fn poll_cursor_again(&mut self) {
        self.must_poll_cursor = true;
    }
}

impl Drop for LongRequest {
    fn drop(&mut self) {
        METRICS.sockets.dec();
    }
}
