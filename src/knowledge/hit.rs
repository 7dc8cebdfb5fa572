//! A passage that a search has found.

use crate::domain::{Citation, shorten};

const SNIPPET_CHARS: usize = 280;

pub struct Hit {
    /// Empty for a document that everybody finds.
    pub(super) org: String,
    /// The document's name.
    pub(super) source: String,
    pub(super) passage: String,
    pub(super) score: f32,
}

impl Hit {
    pub fn citation(&self) -> Citation {
        Citation {
            // An org's document may have the name of a shared one.
            id: match &*self.org {
                "" => self.source.clone(),
                org => format!("{org}:{}", self.source),
            },
            title: self.source.clone(),
            url: None,
            snippet: shorten(&self.passage, SNIPPET_CHARS, "…").into_owned(),
            score: self.score,
        }
    }

    /// The hits as a model reads them.
    pub fn passages(hits: &[Self]) -> String {
        let each = hits
            .iter()
            .map(|hit| format!("From {}:\n{}", hit.source, hit.passage));
        each.collect::<Vec<_>>().join("\n\n")
    }
}
