//! What a call gives back: its output, or its error.

use std::fmt;

use crate::domain::{CallStatus, Citation, ImageRef, ToolResult};

/// All that one call produced.
#[derive(Debug, Default)]
pub struct ToolOutput {
    pub text: String,
    /// Shown to the model with the text. `Workspace::image` makes one from a file.
    pub images: Vec<ImageRef>,
    pub citations: Vec<Citation>,
    /// Our own remarks to the model. They follow the text, and are never cut or given to hooks.
    pub notes: Vec<String>,
    /// The text is one page of something longer, so it is never set aside as a file.
    pub is_page: bool,
    pub status: CallStatus,
}

impl ToolOutput {
    /// The journal's entry for the call at this index of its reply.
    pub fn into_result(self, call: usize) -> ToolResult {
        let mut content = self.text;
        for note in self.notes {
            content.push_str("\n\n");
            content.push_str(&note);
        }
        if content.trim().is_empty() {
            content = "The tool returned no text.".to_owned();
        }
        ToolResult {
            images: self.images,
            citations: self.citations,
            ..ToolResult::new(call, self.status, content)
        }
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

impl From<ToolError> for ToolOutput {
    fn from(error: ToolError) -> Self {
        Self {
            status: error.status,
            ..error.message.into()
        }
    }
}

/// Why a call failed. The model reads the text, and the turn goes on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolError {
    message: String,
    status: CallStatus,
}

impl ToolError {
    /// An error with this text. `?` makes one from any other error.
    pub fn new(message: impl ToString) -> Self {
        Self::with_status(CallStatus::Failed, message)
    }

    /// For a write that may have taken effect, such as one whose request got no answer. The model
    /// is told not to repeat it unchecked.
    pub fn outcome_unknown(cause: impl fmt::Display) -> Self {
        let advice = "Its outcome is unknown: it may or may not have taken effect. Check before you repeat it.";
        Self::with_status(CallStatus::OutcomeUnknown, format!("{cause} {advice}"))
    }

    pub(crate) fn with_status(status: CallStatus, message: impl ToString) -> Self {
        Self {
            message: message.to_string(),
            status,
        }
    }

    pub(crate) fn bad_arguments(problem: impl fmt::Display) -> Self {
        Self::new(format!(
            "Bad arguments: {problem}. Correct them and call again."
        ))
        .not_run()
    }

    /// The same error, known to have come before the tool did anything.
    pub(crate) fn not_run(self) -> Self {
        Self::with_status(CallStatus::NotRun, self.message)
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}
