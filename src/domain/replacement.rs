//! What an edited or regenerated message takes out of its conversation.

use serde::{Deserialize, Serialize};

use super::ids::Position;
use super::reply::CallStatus;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    /// This turn, and all up to the new message, leave the history and the prompt.
    pub turn: Position,
    /// What those turns did to the outside world, which stays done.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<RanCall>,
}

/// A call that reached its tool. Its texts are cut short.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RanCall {
    pub tool: String,
    pub arguments: String,
    pub status: CallStatus,
    pub result: String,
}

impl RanCall {
    /// True also when the arguments were cut too short to tell.
    pub fn had_arguments(&self, json: &str) -> bool {
        let parse = serde_json::from_str::<serde_json::Value>;
        parse(&self.arguments).map_or(true, |own| parse(json).is_ok_and(|other| other == own))
    }
}
