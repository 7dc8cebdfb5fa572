//! Recognises the attachments that come again with a message that is edited or regenerated.

use aws_lc_rs::digest::{Context, SHA256};
use futures_util::TryStreamExt;
use url::Url;

use crate::domain::{Attachment, Content, FileHandle, ImageRef, UserMessage, safe_name};
use crate::intake::MessageInput;
use crate::workspace::{FileError, Workspace};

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
    let files: Vec<_> = stored.files.iter().chain(images).collect();
    let mut other_files = Vec::new();
    for attachment in unknown.iter_mut().take(files.len() + stored.skipped.len()) {
        if let Content::Link(url) = &mut attachment.content
            && !files.iter().any(|file| links_to(url, file))
            && let Ok(Some((home, linked))) = workspace.resolve_own_link(url).await
        {
            match link_to_copy(workspace, &files, (&home, &linked.handle)).await? {
                Some(link) => *url = link,
                None => other_files.push(url.clone()),
            }
        }
    }
    for file in files {
        let has_its_size = |attachment: &&mut Attachment| matches!(&attachment.content, Content::Inline { bytes, .. } if bytes.len() as u64 == file.size);
        let stored_bytes = match unknown.iter().any(has_its_size) {
            true => Some(workspace.read(file).await?),
            false => None,
        };
        let found = unknown
            .iter()
            .position(|attachment| match &attachment.content {
                Content::Inline { bytes, .. } => Some(bytes) == stored_bytes.as_ref(),
                Content::Link(url) => links_to(url, file),
            });
        if let Some((index, link)) = found.zip(fresh_link(workspace, file)) {
            unknown.swap_remove(index).content = Content::Link(link);
        }
    }
    // What was fetched from another site is known by its name alone, so an edit fetches it anew.
    unknown.retain(|attachment| match &attachment.content {
        Content::Inline { .. } => true,
        Content::Link(url) if other_files.contains(url) => true,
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

fn links_to(url: &Url, file: &FileHandle) -> bool {
    url.path().contains(&file.blob.to_string())
}

/// A file of another conversation was copied when it was attached, so only its bytes tell which it is.
async fn link_to_copy(
    workspace: &Workspace,
    files: &[&FileHandle],
    (home, original): (&Workspace, &FileHandle),
) -> Result<Option<Url>, FileError> {
    let mut wanted = None;
    for file in files.iter().filter(|file| file.size == original.size) {
        if wanted.is_none() {
            wanted = Some(digest_of(home, original).await?);
        }
        if Some(digest_of(workspace, file).await?) == wanted {
            return Ok(fresh_link(workspace, file));
        }
    }
    Ok(None)
}

async fn digest_of(workspace: &Workspace, file: &FileHandle) -> Result<Vec<u8>, FileError> {
    let (mut digest, mut bytes) = (
        Context::new(&SHA256),
        workspace.stream(file, 0..file.size).await?,
    );
    while let Some(chunk) = bytes.try_next().await? {
        digest.update(&chunk);
    }
    Ok(digest.finish().as_ref().to_vec())
}

/// The link that the client got with its history may have expired.
fn fresh_link(workspace: &Workspace, file: &FileHandle) -> Option<Url> {
    let links = &workspace.shared.links;
    links.sign(None, workspace.conversation, file).parse().ok()
}
