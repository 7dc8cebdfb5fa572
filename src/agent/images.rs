//! Which images of a window the model is shown. Each of the others is replaced by a line of text.

use std::sync::Arc;

use super::window::{Window, edit, text_and_images};
use crate::domain::{Entry, ImageRef, Record};
use crate::workspace::Workspace;

/// Older images are replaced by their names, and `read_file` shows them again.
const MESSAGES_WITH_IMAGES: usize = 3;
/// With this, a request stays within what every provider takes.
const MAX_IMAGE_BYTES: u64 = 22 << 20;

/// Keeps the newest images that fit, and at most `limit`.
pub(super) fn choose(window: &mut Window, limit: usize) {
    let (mut messages, mut shown, mut bytes) = (0, 0, 0);
    let mut is_counted = false;
    for record in window.records.iter_mut().rev() {
        // The results of one step count as one message, since the model reads them together.
        if matches!(record.entry, Entry::User(_) | Entry::Reply(_)) {
            is_counted = false;
        }
        if text_and_images(record).1.is_empty() {
            continue;
        }
        messages += usize::from(!is_counted);
        is_counted = matches!(record.entry, Entry::Result(_));
        for copy in &window.fetched_images {
            if let Some(at) = text_and_images(record)
                .1
                .iter()
                .position(|link| link.id == copy.id)
            {
                edit(record, |_, images| images[at] = copy.clone());
            }
        }
        hide(record, |image| {
            let size = image.shown().map_or(0, |file| file.size);
            let fits = messages <= MESSAGES_WITH_IMAGES
                && shown < limit
                && bytes + size <= MAX_IMAGE_BYTES;
            match image.shown() {
                _ if window.refused_images.contains(&image.id) => {
                    Some("your provider refused it; tell the user")
                }
                _ if limit == 0 => Some("it cannot be sent to you; tell the user"),
                Some(_) if !fits => Some("read_file shows it"),
                None if !fits => Some("there is no room for it"),
                _ => {
                    (shown, bytes) = (shown + 1, bytes + size);
                    None
                }
            }
        });
    }
}

/// Reads the chosen images. One that cannot be read is left out.
pub(super) async fn load(window: &mut Window, workspace: &Workspace) {
    for record in &mut window.records {
        if text_and_images(record).1.is_empty() {
            continue;
        }
        for image in text_and_images(record).1 {
            if let Some(file) = image.shown()
                && let Ok(bytes) = workspace.read(file).await
            {
                window.image_bytes.insert(image.id, bytes);
            }
        }
        hide(record, |image| {
            let is_lost = image.shown().is_some() && !window.image_bytes.contains_key(&image.id);
            is_lost.then_some("it could not be read; tell the user")
        });
    }
}

/// Replaces each image for which `why` gives a reason.
fn hide(record: &mut Arc<Record>, why: impl FnMut(&ImageRef) -> Option<&'static str>) {
    let reasons: Vec<_> = text_and_images(record).1.iter().map(why).collect();
    if reasons.iter().all(Option::is_none) {
        return;
    }
    edit(record, |text, images| {
        for (image, reason) in std::mem::take(images).into_iter().zip(reasons) {
            let Some(reason) = reason else {
                images.push(image);
                continue;
            };
            let gap = if text.is_empty() { "" } else { "\n" };
            *text += &format!(
                "{gap}[The image \"{}\" is not shown: {reason}]",
                image.name()
            );
        }
    });
}
