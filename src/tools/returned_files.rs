//! Puts the files that HTTP and MCP tools return into the workspace, and tells the model of them.

use futures_util::future::BoxFuture;

use super::output::ToolOutput;
use crate::documents::{extension_for, has_pages, is_picture};
use crate::domain::Origin;
use crate::model::attachment_line;
use crate::workspace::{FileError, StagedFile, Workspace};

impl ToolOutput {
    /// How many of the call's `count` files may be kept. A note tells the model of the rest.
    pub(super) fn file_allowance(&mut self, workspace: &Workspace, count: usize) -> usize {
        let limit = workspace.shared.limits.max_attachments;
        if count > limit {
            tracing::warn!(count, "a tool returned more files than --max-attachments");
            self.notes
                .push(format!("Only the first {limit} files were kept."));
        }
        count.min(limit)
    }

    /// Keeps a file that the tool named. It replaces a tool's earlier file of that name.
    pub(super) async fn keep_file(
        &mut self,
        workspace: &Workspace,
        file: Result<StagedFile, FileError>,
    ) {
        self.add_file(workspace, file, Origin::Tool).await;
    }

    /// Keeps a file whose name we chose. It gets an ending, and a number if the name is taken.
    pub(super) async fn keep_unnamed_file(
        &mut self,
        workspace: &Workspace,
        mut staged: Result<StagedFile, FileError>,
    ) {
        if let Ok(staged) = &mut staged {
            let file = &mut staged.file;
            if mime_guess::from_path(&file.name).is_empty() {
                file.name = format!("{}.{}", file.name, extension_for(&file.mime_type));
            }
        }
        self.add_file(workspace, staged, Origin::Upload).await;
    }

    /// Whatever goes wrong becomes a note, since the tool has run and its text is still of use.
    fn add_file<'a>(
        &'a mut self,
        workspace: &'a Workspace,
        staged: Result<StagedFile, FileError>,
        origin: Origin,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let kept = async { workspace.add_one(staged?, origin).await };
            let file = match kept.await {
                Ok(file) => file,
                Err(error) => {
                    return self
                        .notes
                        .push(format!("A file from the tool was skipped: {error}"));
                }
            };
            self.notes.push(format!(
                "Added to the workspace; send_file gives it to the user:\n{}",
                attachment_line(&file)
            ));
            if is_picture(&file) {
                if has_pages(&file) {
                    let note =
                        "You see only its first page; read_file with `page` shows any others.";
                    self.notes.push(note.to_owned());
                }
                match workspace.image(file).await {
                    Ok(image) => self.images.push(image),
                    Err(error) => self
                        .notes
                        .push(format!("It cannot be shown to you: {error}")),
                }
            }
        })
    }
}
