//! The history of one request. The same code makes it for the model, and later for the operator.

use std::sync::Arc;

use bytes::Bytes;

use super::window::Window;
use super::{images, sizing};
use crate::domain::{HistoryEdits, Record};
use crate::model::Message;

/// What a model was sent of a conversation, without the bytes of its images.
pub struct SentHistory(Window);

impl SentHistory {
    /// `history` ends where the request was made.
    pub fn new(history: Vec<Arc<Record>>, edits: &HistoryEdits) -> Self {
        let mut window = sent_window(history, edits);
        let shown = window.images().map(|image| (image.id, Bytes::new()));
        window.image_bytes = shown.collect();
        Self(window)
    }

    pub fn messages(&self) -> Vec<Message<'_>> {
        self.0.messages()
    }
}

/// With all edits, but without the bytes of its images.
pub(super) fn sent_window(history: Vec<Arc<Record>>, edits: &HistoryEdits) -> Window {
    let mut window = edited_window(history, edits);
    if let Some(budget) = edits.shortened_to {
        sizing::shorten_results(&mut window, budget);
    }
    window
}

/// With all edits but the shortening, which comes only after a summary has been tried.
pub(super) fn edited_window(history: Vec<Arc<Record>>, edits: &HistoryEdits) -> Window {
    let mut window = Window::new(history, &edits.left_out);
    window.refused_images.extend(&edits.refused_images);
    window
        .fetched_images
        .extend_from_slice(&edits.fetched_images);
    if edits.refuses_all_images {
        let all: Vec<_> = window.images().map(|image| image.id).collect();
        window.refused_images.extend(all);
    }
    images::choose(&mut window, edits.max_images.unwrap_or(usize::MAX));
    window
}
