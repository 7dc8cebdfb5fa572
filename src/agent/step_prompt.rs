//! A step's prompt. Its window is released once the request is written, so a turn that waits for
//! the model holds neither its conversation's history nor its images. A failure reads them again.

use std::sync::Arc;

use parking_lot::Mutex;

use super::images;
use super::journal::{Journal, Superseded};
use super::sent::sent_window;
use super::window::Window;
use crate::domain::HistoryEdits;
use crate::model::{Prompt, PromptSource};
use crate::workspace::Workspace;

/// The journal's history, made to fit the model by these `edits`.
pub(super) struct FittedWindow {
    pub window: Window,
    pub edits: HistoryEdits,
    pub tokens: usize,
}

pub(super) struct StepPrompt<'a, J> {
    without_messages: Prompt<'a>,
    journal: &'a J,
    workspace: &'a Workspace,
    edits: HistoryEdits,
    window_tokens: usize,
    window: Mutex<Option<Arc<Window>>>,
}

impl<'a, J: Journal> StepPrompt<'a, J> {
    pub fn new(
        without_messages: Prompt<'a>,
        journal: &'a J,
        workspace: &'a Workspace,
        fitted: FittedWindow,
    ) -> Self {
        Self {
            without_messages,
            journal,
            workspace,
            edits: fitted.edits,
            window_tokens: fitted.tokens,
            window: Mutex::new(Some(Arc::new(fitted.window))),
        }
    }

    pub async fn window(&self) -> Result<Arc<Window>, Superseded> {
        if let Some(window) = &*self.window.lock() {
            return Ok(window.clone());
        }
        let mut window = sent_window(self.journal.history().await?, &self.edits);
        images::load(&mut window, self.workspace).await;
        Ok(self.window.lock().insert(Arc::new(window)).clone())
    }
}

impl<J: Journal> PromptSource for StepPrompt<'_, J> {
    fn with_prompt<T>(&self, read: impl FnOnce(&Prompt) -> T) -> T {
        let window = self.window.lock().clone().unwrap_or_default();
        read(&Prompt {
            messages: &window.messages(),
            ..self.without_messages
        })
    }

    /// Uses the count that fitted the window, which saves a pass over the whole history.
    fn estimated_tokens(&self) -> usize {
        self.without_messages.estimated_tokens() + self.window_tokens
    }

    fn release(&self) {
        self.window.lock().take();
    }

    async fn restore(&self) -> bool {
        Box::pin(self.window()).await.is_ok()
    }
}
