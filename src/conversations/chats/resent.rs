//! Recognises the attachments that come again with a message that is edited or regenerated.

use url::Url;

use crate::domain::{Attachment, Content, FileHandle, ImageRef, UserMessage, safe_name};
use crate::intake::MessageInput;
use crate::workspace::{FileError, LinkError, Workspace};

/// Turns each attachment that `stored` has too into a link to the stored file, so that it is neither
/// stored nor charged again. Says whether `input` is the same message.
pub(super) async fn link_stored_files(
    workspace: &Workspace,
    stored: &UserMessage,
    input: &mut MessageInput,
) -> Result<bool, FileError> {
    let count = input.images.count + input.files.count;
    let entries = input
        .images
        .entries
        .iter_mut()
        .chain(&mut input.files.entries);
    let mut unknown: Vec<&mut Attachment> = entries.flatten().collect();
    let usable = unknown.len();
    let images = stored.images.iter().filter_map(ImageRef::file);
    for file in stored.files.iter().chain(images) {
        let has_its_size = |attachment: &&mut Attachment| matches!(&attachment.content, Content::Inline { bytes, .. } if bytes.len() as u64 == file.size);
        let stored_bytes = match unknown.iter().any(has_its_size) {
            true => Some(workspace.read(file).await?),
            false => None,
        };
        let found = unknown
            .iter()
            .position(|attachment| match &attachment.content {
                Content::Inline { bytes, .. } => Some(bytes) == stored_bytes.as_ref(),
                Content::Link(url) => url.path().contains(&file.blob.to_string()),
            });
        if let Some((index, link)) = found.zip(fresh_link(workspace, file)) {
            unknown.swap_remove(index).content = Content::Link(link);
        }
    }
    // What was fetched from another site is known by its name alone, so an edit fetches it anew.
    unknown.retain(|attachment| match &attachment.content {
        Content::Inline { .. } => true,
        Content::Link(url) if is_own_link(workspace, url) => true,
        Content::Link(url) => {
            let name = attachment.name.as_deref().map(safe_name);
            !stored
                .images
                .iter()
                .any(|image| image.name() == url.as_str())
                && !stored
                    .files
                    .iter()
                    .any(|file| Some(&file.name) == name.as_ref())
        }
    });
    let kept = stored.files.len() + stored.images.len();
    Ok(input.text == stored.text
        && usable - unknown.len() == kept
        && count == kept + stored.skipped.len())
}

fn is_own_link(workspace: &Workspace, url: &Url) -> bool {
    let links = &workspace.shared.links;
    let verified = links.verify(url.path(), url.query().unwrap_or_default());
    !matches!(verified, Err(LinkError::Foreign))
}

/// The link that the client got with its history may have expired.
fn fresh_link(workspace: &Workspace, file: &FileHandle) -> Option<Url> {
    let links = &workspace.shared.links;
    links.sign(None, workspace.conversation, file).parse().ok()
}
