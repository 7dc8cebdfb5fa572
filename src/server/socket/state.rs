//! What one socket knows of its client.

use std::sync::Arc;

use tokio::time::Instant;

use super::backlog::Backlog;
use super::connection::Connection;
use super::meter::Meter;
use super::subscriptions::Subscriptions;
use crate::auth::Identity;
use crate::conversations::{ConversationError, OpenSession};
use crate::domain::{Caller, Session};
use crate::fairness::pace;
use crate::protocol::{ClientError, Dialect, Event, Frame};
use crate::server::guard::Admitted;
use crate::server::service::Service;

pub(super) struct Socket {
    pub service: Arc<Service>,
    pub connection: Connection,
    pub identity: Identity,
    /// The origin through which the client reached us.
    pub origin: Option<String>,
    pub dialect: Dialect,
    /// The session that was used last.
    pub session: Option<Arc<Session>>,
    pub subscriptions: Subscriptions,
    pub backlog: Backlog,
    pub next_ping: Instant,
    pub silent_pings: u8,
    /// The last batch of updates filled the connection.
    is_behind: bool,
}

pub(super) enum Ending {
    /// Nothing can be written any more.
    Gone,
    Close {
        last_frame: Option<String>,
        code: u16,
        reason: String,
    },
}

impl Ending {
    pub fn close(code: u16, reason: impl ToString) -> Self {
        Self::Close {
            last_frame: None,
            code,
            reason: reason.to_string(),
        }
    }
}

impl Socket {
    pub fn new(
        service: Arc<Service>,
        meter: Meter,
        admitted: Admitted,
        dialect: Dialect,
    ) -> Box<Self> {
        // Sockets that connect together, as after a restart, would otherwise be pinged together.
        let first_ping = (service.limits.ping_interval).mul_f64(1.0 - fastrand::f64() / 2.0);
        Box::new(Self {
            next_ping: Instant::now() + first_ping,
            service,
            connection: Connection::new(meter),
            identity: admitted.identity,
            origin: admitted.origin,
            dialect,
            session: None,
            subscriptions: Subscriptions::default(),
            backlog: Backlog::default(),
            silent_pings: 0,
            is_behind: false,
        })
    }

    pub fn caller(&self) -> &Caller {
        &self.identity.caller
    }

    pub fn reply(&mut self, request_id: Option<&str>, event: Event) {
        self.connection.send(Frame::new(request_id, event).encode());
    }

    pub fn reply_error(&mut self, request_id: Option<&str>, error: ClientError) {
        let error = error.for_reader(Some(self.caller()));
        self.reply(request_id, Event::error(request_id, &error));
    }

    /// For the actions of a turn, whose writes fail by themselves if the session has been deleted.
    pub async fn open_session(&mut self, id: &str) -> Result<OpenSession, ConversationError> {
        let conversations = &self.service.conversations;
        let open = conversations
            .open_session(self.caller(), id, self.session.as_ref())
            .await?;
        self.session = Some(open.session.clone());
        Ok(open)
    }

    /// Reads the session anew, so that a deletion on another replica is seen.
    pub async fn reopen_session(&mut self, id: &str) -> Result<OpenSession, ConversationError> {
        self.session = None;
        self.open_session(id).await
    }

    /// Queues frames until the cursors have caught up or the connection is full.
    pub async fn send_updates(&mut self) -> Result<(), Ending> {
        let (origin, held) = (self.origin.as_deref(), self.backlog.starting_in());
        let sending =
            self.subscriptions
                .send_updates(&mut self.connection, self.dialect, origin, held);
        sending.await.map_err(|error| {
            let error = ClientError::from(error).for_reader(Some(&self.identity.caller));
            Ending::close(1011, error.message)
        })
    }

    /// A client that is far behind takes batch after batch, so each waits for its caller's turn.
    pub async fn send_next_batch(&mut self) -> Result<(), Ending> {
        if self.is_behind {
            pace().await;
        }
        self.send_updates().await?;
        self.is_behind = self.connection.is_full();
        Ok(())
    }
}
