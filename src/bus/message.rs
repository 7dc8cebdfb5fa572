//! What one replica tells another.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::domain::{Channel, ConversationId, Position};

#[derive(Debug, Serialize, Deserialize)]
pub struct Message {
    pub from: Uuid,
    pub conversation: ConversationId,
    pub signal: Signal,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// To followers: the journal has this length now.
    Grew {
        length: Position,
        running: bool,
    },
    /// To followers: more of the reply that will stand at `position`.
    Tokens {
        position: Position,
        offset: usize,
        channel: Channel,
        text: String,
    },
    Deleted,
    /// To a runner: send tokens, from here on.
    Want {
        position: Position,
        offset: usize,
    },
    /// To a runner: cancel this turn.
    Cancel {
        turn: Position,
    },
}
