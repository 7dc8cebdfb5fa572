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

pub(super) struct StepPrompt<'a, J> {
    without_messages: Prompt<'a>,
    journal: &'a J,
    workspace: &'a Workspace,
    edits: HistoryEdits,
    window: Mutex<Option<Arc<Window>>>,
}

impl<'a, J: Journal> StepPrompt<'a, J> {
    /// `window` is the journal's history with these `edits`.
    pub fn new(
        without_messages: Prompt<'a>,
        journal: &'a J,
        workspace: &'a Workspace,
        (window, edits): (Window, HistoryEdits),
    ) -> Self {
        Self {
            without_messages,
            journal,
            workspace,
            edits,
            window: Mutex::new(Some(Arc::new(window))),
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

    fn release(&self) {
        self.window.lock().take();
    }

    async fn restore(&self) -> bool {
        Box::pin(self.window()).await.is_ok()
    }
}
