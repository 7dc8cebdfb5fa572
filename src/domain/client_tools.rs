//! The tools that a client offered with a message.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::reply::ToolSpec;

/// Kept as JSON text: a history holds every message's, and their trees are many times as large.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ClientTools(Box<RawValue>);

impl ClientTools {
    /// `None` if there are none.
    pub fn new(specs: &[ToolSpec]) -> Option<Self> {
        specs.first()?;
        serde_json::value::to_raw_value(specs).ok().map(Self)
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }

    /// As serde_json writes it, whatever escapes the client used.
    pub fn json(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for ClientTools {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}
