//! The actions that start and stop a turn.

use std::future::poll_fn;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::backlog::PendingSend;
use super::state::Socket;
use crate::conversations::ConversationError;
use crate::fairness::Permit;
use crate::protocol::{Cancel, ClientError, Event, FrameEncoder, ReplyData, SendMessage};
use crate::turn::{Started, TurnError};

impl Socket {
    /// The message is taken in beside the socket's other work, until [`Self::finish_send`].
    pub(super) async fn begin_send(
        &mut self,
        send: SendMessage,
        share: Option<Permit>,
    ) -> Result<(), ClientError> {
        let (session_id, request_id) = (send.session_id.clone(), send.request_id.clone());
        let quiet = send.stream == Some(false);
        let message = self
            .service
            .conversations
            .check_message(send.into())
            .await?;
        let open = self.open_session(&session_id).await?;
        let id = open.conversation.id();
        let is_busy_elsewhere = self
            .subscriptions
            .own_turn()
            .is_some_and(|busy| busy.id() != id);
        if is_busy_elsewhere && !self.dialect.has_parallel_turns() {
            return Err(TurnError::Busy.into());
        }
        // A subscription brings the new turn, which then needs no room of its own.
        if !self
            .subscriptions
            .cursors(id)
            .any(|cursor| cursor.is_endless())
        {
            self.subscriptions.check_room()?;
        }
        self.backlog.begin_send(PendingSend {
            starting: open
                .conversation
                .send(message, open.session.supports.clone())
                .boxed(),
            conversation: open.conversation,
            session_id,
            request_id,
            quiet,
            since: Instant::now(),
            _share: share,
        });
        Ok(())
    }

    pub(super) fn finish_send(
        &mut self,
        send: PendingSend,
        outcome: Result<Started, ConversationError>,
    ) {
        let followed = outcome.map_err(ClientError::from).and_then(|started| {
            self.follow_started(&send, &started)?;
            Ok(started.turn)
        });
        match followed {
            Ok(turn) => self.subscriptions.set_own_turn(send.conversation, turn),
            Err(error) => self.reply_error(Some(&send.request_id), error),
        }
    }

    pub(super) async fn wait_for_send(&mut self) {
        if self.backlog.pending_send().is_some() {
            let (send, outcome) = poll_fn(|cx| self.backlog.poll_send(cx)).await;
            self.finish_send(*send, outcome);
        }
    }

    fn follow_started(&mut self, send: &PendingSend, started: &Started) -> Result<(), ClientError> {
        let (conversation, turn) = (&send.conversation, started.turn);
        let quiet_turn = send.quiet.then_some(turn);
        match self.subscriptions.of_turn(conversation.id(), turn) {
            Some(subscription) if !started.joined => {
                subscription.encoder.set_quiet_turn(quiet_turn)
            }
            // The turn's frames are on their way already, and would be doubled.
            Some(subscription) if subscription.answers(&send.request_id) => {
                let data = ReplyData::Accepted {
                    skipped: &[],
                    message: None,
                };
                self.reply(Some(&send.request_id), Event::accepted(data));
            }
            _ => {
                // A turn that has started must be followed, but a repeat has started nothing.
                if started.joined {
                    self.subscriptions.check_room()?;
                }
                let own_id = started.joined.then(|| send.request_id.clone());
                let mut encoder = FrameEncoder::with_request_id(own_id);
                encoder.set_quiet_turn(quiet_turn);
                self.subscriptions
                    .add(conversation, conversation.follow_turn(turn, turn), encoder);
            }
        }
        Ok(())
    }

    pub(super) async fn cancel(
        &mut self,
        Cancel { session_id }: Cancel,
    ) -> Result<(), ClientError> {
        let starting = self.backlog.pending_send().map(|send| &send.conversation);
        let own = starting.or(self.subscriptions.own_turn());
        let own = own.filter(|_| !self.dialect.has_parallel_turns() || session_id.is_none());
        let conversation = match (own, session_id) {
            (Some(own), _) => own.clone(),
            (None, Some(session_id)) => match self.open_session(&session_id).await {
                Err(ConversationError::NoSession) => return Ok(()),
                open => open?.conversation,
            },
            (None, None) => return Ok(()),
        };
        let cancelled = conversation.cancel().await?;
        // The cancel has hurried that message along, and its 202 must come first.
        if self.backlog.starting_in() == Some(conversation.id()) {
            self.wait_for_send().await;
        }
        if let Some((turn, end)) = cancelled {
            self.subscriptions.follow(&conversation, turn, end);
        }
        let _ = self.send_updates().await;
        Ok(())
    }
}
