//! Takes in a message's images and files. One that is unusable is skipped alone, with its reason.

use std::fmt::Write;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use crate::documents::{check_image_here, extension_for};
use crate::domain::{
    Attachment, Attachments, Content, Detail, Field, FileHandle, ImageRef, ImageSource, Skipped,
    safe_name,
};
use crate::model::attachment_line;
use crate::workspace::{FileError, FilePlan, StagedFile, Workspace};

/// A message's attachments, with their bytes stored. Dropping this removes what has no row yet.
#[derive(Default)]
pub(super) struct StagedAttachments(Vec<Slot>);

#[derive(Default)]
pub(super) struct NamedAttachments {
    pub images: Vec<ImageRef>,
    pub files: Vec<FileHandle>,
    pub skipped: Vec<Skipped>,
    /// Tells the model what came, under which names, and what did not.
    pub note: String,
}

enum Taken {
    File(StagedFile),
    Image {
        original: StagedFile,
        for_model: Option<Box<StagedFile>>,
        detail: Option<Detail>,
        has_further_pages: bool,
    },
    ImageLink(ImageRef),
}

impl Taken {
    fn staged_files(&mut self) -> Vec<&mut StagedFile> {
        match self {
            Self::File(file) => vec![file],
            Self::Image {
                original,
                for_model,
                ..
            } => [original]
                .into_iter()
                .chain(for_model.as_deref_mut())
                .collect(),
            Self::ImageLink(_) => Vec::new(),
        }
    }
}

/// One entry of `images` or `files`, and what has become of it.
struct Slot {
    field: Field,
    index: usize,
    outcome: Result<Taken, FileError>,
}

impl StagedAttachments {
    /// Fails only for the storage or the quota, because then skipping would lose a good file. Once
    /// `hurry` fires, fetches and conversions that have not finished are skipped.
    pub async fn stage(
        workspace: &Workspace,
        images: Attachments,
        files: Attachments,
        hurry: &CancellationToken,
    ) -> Result<Self, FileError> {
        let mut slots = store_bytes(workspace, images, files, hurry).await;
        let is_fatal = |slot: &Slot| {
            matches!(
                slot.outcome,
                Err(FileError::Storage | FileError::Gone | FileError::OverQuota { .. })
            )
        };
        if let Some(index) = slots.iter().position(is_fatal) {
            slots.swap_remove(index).outcome?;
        }
        Ok(Self(slots))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn staged_files(&mut self) -> Vec<&mut StagedFile> {
        let taken = self.0.iter_mut().flat_map(|slot| &mut slot.outcome);
        taken.flat_map(Taken::staged_files).collect()
    }

    /// Adds to the plan all that the conversation has room for, and skips the rest.
    pub fn name(&mut self, plan: &mut FilePlan) -> NamedAttachments {
        let mut named = NamedAttachments::default();
        for slot in &mut self.0 {
            if let Ok(taken) = &slot.outcome
                && let Err(error) = named.list(taken, plan)
            {
                slot.outcome = Err(error);
            }
            if let Err(error) = &slot.outcome {
                named.skipped.push(Skipped {
                    field: slot.field,
                    index: slot.index,
                    reason: error.to_string(),
                });
            }
        }
        named.write_note();
        named
    }
}

async fn store_bytes(
    workspace: &Workspace,
    images: Attachments,
    files: Attachments,
    hurry: &CancellationToken,
) -> Vec<Slot> {
    let numbered = |field, list: Attachments| {
        let entries = list.entries.into_iter().enumerate();
        entries.map(move |(index, entry)| (field, index, entry))
    };
    let entries = numbered(Field::Images, images).chain(numbered(Field::Files, files));
    let slots = entries.map(|(field, index, entry)| async move {
        let outcome = match (field, entry) {
            (_, Err(malformed)) => Err(FileError::Unusable(malformed)),
            (Field::Images, Ok(image)) => take_image(workspace, image, hurry).await,
            (Field::Files, Ok(file)) => match file.content {
                Content::Link(_) => unless_hurried(hurry, take_file(workspace, file)).await,
                Content::Inline { .. } => take_file(workspace, file).await,
            },
        };
        Slot {
            field,
            index,
            outcome,
        }
    });
    join_all(slots).await
}

/// Work that is done at its first poll counts even after `hurry` has fired.
async fn unless_hurried<T>(
    hurry: &CancellationToken,
    work: impl Future<Output = Result<T, FileError>>,
) -> Result<T, FileError> {
    tokio::select! {
        biased;
        outcome = work => outcome,
        () = hurry.cancelled() => {
            Err(FileError::Unusable("the turn was cancelled before this was taken in".to_owned()))
        }
    }
}

async fn take_file(workspace: &Workspace, file: Attachment) -> Result<Taken, FileError> {
    let nameless = || FileError::Unusable("`name` is missing or not a string".to_owned());
    let name = file.name.ok_or_else(nameless)?;
    let staged = workspace.stage_url(&name, file.mime_type.as_deref(), file.content);
    staged.await.map(Taken::File).map_err(|error| match error {
        FileError::Unusable(why) if !why.starts_with('"') => {
            FileError::Unusable(format!("{:?}: {why}", safe_name(&name)))
        }
        error => error,
    })
}

async fn take_image(
    workspace: &Workspace,
    image: Attachment,
    hurry: &CancellationToken,
) -> Result<Taken, FileError> {
    let Attachment {
        name,
        detail,
        content,
        ..
    } = image;
    let ((bytes, _memory), known_name) = match &content {
        Content::Inline { bytes, .. } => ((bytes.clone(), None), None),
        Content::Link(link) => match workspace.resolve_own_link(link).await? {
            Some((home, stored)) => {
                let read = unless_hurried(hurry, home.read_image(&stored.handle)).await?;
                (read, Some(stored.handle.name))
            }
            None => {
                let source = ImageSource::Link(link.to_string());
                return Ok(Taken::ImageLink(ImageRef::new(source, detail)));
            }
        },
    };
    if bytes.is_empty() {
        return Err(FileError::Unusable("the image is empty".to_owned()));
    }
    let check = check_image_here(&bytes).await?;
    let mime_type = check.mime_type;
    let unnamed = || format!("image.{}", extension_for(mime_type));
    let name = name.or(known_name).unwrap_or_else(unnamed);
    let original = workspace.stage_url(&name, Some(mime_type), content).await?;
    let (for_model, has_further_pages) = if check.fit_for_model {
        workspace.cache_for_next_read(&original.file, bytes);
        (None, false)
    } else {
        let converting = workspace.stage_for_model(&original.file, bytes);
        let (copy, has_further_pages) = unless_hurried(hurry, converting).await?;
        (Some(Box::new(copy)), has_further_pages)
    };
    Ok(Taken::Image {
        original,
        for_model,
        detail,
        has_further_pages,
    })
}

impl NamedAttachments {
    /// Lists the entry as a file or as an image.
    fn list(&mut self, taken: &Taken, plan: &mut FilePlan) -> Result<(), FileError> {
        match taken {
            Taken::File(staged) => {
                let (file, _) = self.name(staged, None, plan)?;
                self.files.push(file);
            }
            Taken::ImageLink(image) => self.images.push(image.clone()),
            Taken::Image {
                original,
                for_model,
                detail,
                has_further_pages,
            } => {
                let (original, for_model) = self.name(original, for_model.as_deref(), plan)?;
                if *has_further_pages {
                    let name = &original.name;
                    let _ = writeln!(
                        self.note,
                        "You see only the first page of \"{name}\"; read_file with `page` shows the others."
                    );
                }
                let source = ImageSource::Stored {
                    original,
                    for_model,
                };
                self.images.push(ImageRef::new(source, *detail));
            }
        }
        Ok(())
    }

    /// A file and its copy for the model fit together or not at all.
    fn name(
        &mut self,
        staged: &StagedFile,
        copy: Option<&StagedFile>,
        plan: &mut FilePlan,
    ) -> Result<(FileHandle, Option<FileHandle>), FileError> {
        let mut named = plan.add(&Vec::from_iter([staged].into_iter().chain(copy)))?;
        let (file, wish) = (named.remove(0), &staged.file.name);
        if file.name != *wish {
            let given = &file.name;
            let _ = writeln!(
                self.note,
                "The name \"{wish}\" was taken, so the new file is \"{given}\"."
            );
        }
        Ok((file, named.pop()))
    }

    /// Until now the note has held only remarks on single files.
    fn write_note(&mut self) {
        let images = self.images.iter().filter_map(ImageRef::file);
        let attached = self.files.iter().chain(images).map(attachment_line);
        let attached = section(
            "[Attached, and in the workspace for tools to use by name]",
            attached,
        );
        let skipped = self.skipped.iter().map(skipped_line);
        let skipped = section("[Attachments that were skipped; tell the user]", skipped);
        let note = format!("{attached}{}{skipped}", self.note);
        self.note = note.trim_end().to_owned();
    }
}

fn skipped_line(skipped: &Skipped) -> String {
    let field = match skipped.field {
        Field::Images => "images",
        Field::Files => "files",
    };
    format!("- {field}[{}]: {}", skipped.index, skipped.reason)
}

/// Empty when there are no lines.
fn section(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() {
        return String::new();
    }
    format!("{heading}\n{}\n", lines.join("\n"))
}
