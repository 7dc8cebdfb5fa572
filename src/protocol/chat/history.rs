//! A chat's history, as the messages that its client would have built from the streams.

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use crate::conversations::{OpenConversation, client_message_id};
use crate::domain::{Position, Progress};
use crate::protocol::view::View;
use crate::store::StoreError;
use crate::workspace::FileLink;

/// A page ends with the turn that takes it past this.
const PAGE_BYTES: usize = 4 << 20;

/// A dialect's message.
pub trait HistoryMessage: Sized {
    fn of_user(id: String, text: &str, attachments: Vec<FileLink>) -> Self;

    fn of_answer(view: View<'_>, turn: Progress<'_>) -> Vec<Self>;
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub struct ChatHistory<M> {
    /// Oldest first. The answer of a turn that has not ended is left to its stream.
    pub(super) messages: Vec<M>,
    /// The last turn has not ended.
    active: bool,
    /// As `cursor`, it gives the messages before these.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<Uuid>,
    #[serde(skip)]
    bytes: u64,
}

impl<M: HistoryMessage> ChatHistory<M> {
    pub fn empty() -> Self {
        Self {
            messages: Vec::new(),
            active: false,
            next_cursor: None,
            bytes: 0,
        }
    }

    /// About the length of its JSON.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The latest messages before the entry at `before`.
    pub async fn read(
        view: View<'_>,
        conversation: &OpenConversation,
        before: Position,
    ) -> Result<Self, StoreError> {
        // This is read first, so that a turn which ends meanwhile still counts as active.
        let active = conversation.active_turn().is_some();
        let mut reader = conversation.chat_history(before).await?;
        let (mut messages, mut bytes, mut oldest) = (Vec::new(), 0, None);
        let (mut has_older, mut is_full) = (reader.has_older(), false);
        while let Some(turn) = reader.next().await? {
            if is_full {
                has_older = true;
                break;
            }
            bytes += turn.weight();
            oldest = Some(view.conversation().entry_id(turn.last().position));
            if turn.outcome().is_some() {
                messages.extend(M::of_answer(view, turn).into_iter().rev());
            } else {
                messages.push(user_message(view, turn));
                is_full = bytes > PAGE_BYTES;
            }
        }
        messages.reverse();
        Ok(Self {
            messages,
            active,
            next_cursor: oldest.filter(|_| has_older),
            bytes: bytes as u64,
        })
    }
}

pub(super) fn user_message<M: HistoryMessage>(view: View<'_>, turn: Progress<'_>) -> M {
    let (user, link) = (turn.user, |file: &_| view.link(file));
    let images = user
        .images
        .iter()
        .map(|image| FileLink::of_image(image, link));
    let files = user.files.iter().map(|file| FileLink::of_file(file, link));
    let turn_id = || {
        view.conversation()
            .entry_id(turn.first().position)
            .to_string()
    };
    let id = client_message_id(user).unwrap_or_else(turn_id);
    M::of_user(id, &user.text, images.chain(files).collect())
}
