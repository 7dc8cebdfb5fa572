//! What a reader makes of a file.

use serde::{Deserialize, Serialize};

pub struct Extracted {
    pub text: String,
    pub gaps: Gaps,
}

/// What is missing from a file's text. It is cached beside the text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Gaps {
    /// Shown with every read and search of the file.
    pub warnings: Vec<String>,
    /// The pages that the model must see as images, in order.
    pub image_pages: Vec<ImagePage>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ImagePage {
    pub number: u32,
    /// Where the page begins in the text.
    pub offset: u64,
}

impl Extracted {
    pub fn new(text: String) -> Self {
        Self {
            text,
            gaps: Gaps::default(),
        }
    }

    pub fn with_warning(mut self, applies: bool, warning: &str) -> Self {
        self.gaps.warnings.extend(applies.then(|| warning.into()));
        self
    }

    pub fn with_tracked_changes(self, has_deletions: bool) -> Self {
        let warning = "The document has tracked changes. It is shown with them accepted.";
        self.with_warning(has_deletions, warning)
    }
}
