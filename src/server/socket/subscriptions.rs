//! The turns and conversations that a socket follows.

use std::task::Context;

use super::connection::Connection;
use crate::conversations::OpenConversation;
use crate::domain::{ConversationId, Position};
use crate::journal::Cursor;
use crate::protocol::{ClientError, Dialect, FrameEncoder, View};
use crate::store::StoreError;
use crate::workspace::Workspace;

const MAX_SUBSCRIPTIONS: usize = 64;

#[derive(Default)]
pub(super) struct Subscriptions(Vec<Subscription>);

pub(super) struct Subscription {
    cursor: Cursor,
    workspace: Workspace,
    pub encoder: FrameEncoder,
    /// The turn that this socket started last, if it comes through here.
    own_turn: Option<(Position, Box<OpenConversation>)>,
}

impl Subscription {
    /// Whether its frames go out under this id.
    pub fn answers(&self, request_id: &str) -> bool {
        self.encoder.request_id().or(self.cursor.request_id()) == Some(request_id)
    }

    fn conversation(&self) -> ConversationId {
        self.workspace.conversation
    }
}

impl Subscriptions {
    pub fn check_room(&self) -> Result<(), ClientError> {
        if self.0.len() < MAX_SUBSCRIPTIONS {
            return Ok(());
        }
        Err(ClientError::invalid(format!(
            "This socket is at the limit of {MAX_SUBSCRIPTIONS} followed conversations. Unsubscribe from one."
        )))
    }

    pub fn add(&mut self, conversation: &OpenConversation, cursor: Cursor, encoder: FrameEncoder) {
        self.0.push(Subscription {
            cursor,
            workspace: conversation.workspace(),
            encoder,
            own_turn: None,
        });
    }

    /// Follows the turn from the entry at `from` on, unless the socket follows it already.
    pub fn follow(&mut self, conversation: &OpenConversation, turn: Position, from: Position) {
        if self.of_turn(conversation.id(), turn).is_none() {
            let cursor = conversation.follow_turn(turn, from);
            self.add(conversation, cursor, FrameEncoder::default());
        }
    }

    pub fn remove(&mut self, conversation: ConversationId) {
        self.0.retain(|each| each.conversation() != conversation);
    }

    /// The subscription that will bring the rest of a turn, if one does.
    pub fn of_turn(
        &mut self,
        conversation: ConversationId,
        turn: Position,
    ) -> Option<&mut Subscription> {
        let mut all = self.0.iter_mut();
        all.find(|each| each.conversation() == conversation && each.cursor.will_read(turn))
    }

    pub fn cursors(&self, conversation: ConversationId) -> impl Iterator<Item = &Cursor> {
        let of_conversation = self
            .0
            .iter()
            .filter(move |each| each.conversation() == conversation);
        of_conversation.map(|each| &each.cursor)
    }

    pub fn set_own_turn(&mut self, conversation: OpenConversation, turn: Position) {
        self.0.iter_mut().for_each(|each| each.own_turn = None);
        if let Some(subscription) = self.of_turn(conversation.id(), turn) {
            subscription.own_turn = Some((turn, Box::new(conversation)));
        }
    }

    /// The conversation of the turn that this socket started last, while that turn lasts.
    pub fn own_turn(&self) -> Option<&OpenConversation> {
        let (turn, conversation) = self.0.iter().find_map(|each| each.own_turn.as_ref())?;
        (conversation.active_turn() == Some(*turn)).then_some(conversation)
    }

    pub fn any_runs_here(&self) -> bool {
        self.0
            .iter()
            .any(|each| each.cursor.conversation().runs_here())
    }

    /// The updates of the conversation `held` wait.
    pub fn has_updates(&self, cx: &mut Context, held: Option<ConversationId>) -> bool {
        let mut flowing = self
            .0
            .iter()
            .filter(|each| Some(each.conversation()) != held);
        flowing.any(|each| each.cursor.poll_ready(cx).is_ready())
    }

    pub async fn send_updates(
        &mut self,
        connection: &mut Connection,
        dialect: Dialect,
        origin: Option<&str>,
        held: Option<ConversationId>,
    ) -> Result<(), StoreError> {
        for each in self
            .0
            .iter_mut()
            .filter(|each| Some(each.conversation()) != held)
        {
            let view = View {
                dialect,
                workspace: &each.workspace,
                public_id: each.cursor.conversation().public_id(),
                origin,
            };
            while !connection.is_full()
                && !each.encoder.has_ended()
                && let Some(update) = each.cursor.next().await?
            {
                if let Some(frame) = each.encoder.encode(view, update).await {
                    connection.send(frame);
                }
            }
        }
        self.0
            .retain(|each| !each.cursor.is_finished() && !each.encoder.has_ended());
        // An idle socket keeps no room for subscriptions.
        if self.0.is_empty() {
            self.0 = Vec::new();
        }
        Ok(())
    }
}
