//! Ids of conversations, and of the entries in them.

use std::fmt;
use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Where an entry stands in its conversation's journal, from 0.
pub type Position = u32;

/// Makes an entry's id look unlike its conversation's in a log, and keeps it a version 4 UUID.
const SCRAMBLE: u128 = 0x9e37_79b9_7f4a_0c15_139c_c060_5ced_c834;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ConversationId(pub Uuid);

impl ConversationId {
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }

    /// The public id of a message or a turn. It is computed, so finding one needs no index.
    pub fn entry_id(self, position: Position) -> Uuid {
        Uuid::from_u128(self.0.as_u128() ^ SCRAMBLE ^ u128::from(position))
    }

    /// The inverse of [`Self::entry_id`]; `None` for an id from elsewhere.
    pub fn position_of(self, entry_id: &str) -> Option<Position> {
        let difference = Uuid::try_parse(entry_id).ok()?.as_u128() ^ self.0.as_u128() ^ SCRAMBLE;
        difference.try_into().ok()
    }

    /// An id for something within a turn, which no other turn's has.
    pub fn part_id(self, turn: Position, name: impl fmt::Display) -> String {
        format!("{}-{name}", self.entry_id(turn))
    }

    /// The inverse of [`Self::part_id`].
    pub fn part_of(self, part_id: &str) -> Option<(Position, &str)> {
        let (turn, name) = part_id.split_at_checked(uuid::fmt::Hyphenated::LENGTH)?;
        Some((self.position_of(turn)?, name.strip_prefix('-')?))
    }

    /// The ids of all conversations that could have this entry. They differ only in their last 32
    /// bits, so no two real ones are among them.
    pub fn candidates_for(entry_id: Uuid) -> RangeInclusive<Uuid> {
        let (id, positions) = (entry_id.as_u128() ^ SCRAMBLE, u128::from(Position::MAX));
        Uuid::from_u128(id & !positions)..=Uuid::from_u128(id | positions)
    }
}

/// One tool call of a conversation: the position of its reply, and its index among that reply's calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct CallRef {
    pub reply: Position,
    pub index: usize,
}

impl fmt::Display for ConversationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
