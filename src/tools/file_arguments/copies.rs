//! Private copies of workspace files, for one call of a tool that wants paths.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::SystemTime;

use crate::domain::FileHandle;
use crate::fairness::clean_up;
use crate::tools::output::ToolOutput;
use crate::workspace::{FileError, Workspace};

/// A file's length and the time of its last change.
type Stamp = (u64, Option<SystemTime>);

/// Dropping this removes the copies.
#[derive(Default)]
pub struct Copies {
    folder: Option<PathBuf>,
    copied_in: HashMap<OsString, Stamp>,
}

impl Copies {
    pub(super) async fn copy_in(
        &mut self,
        workspace: &Workspace,
        file: &FileHandle,
    ) -> Result<String, FileError> {
        let folder = match &self.folder {
            Some(folder) => folder,
            None => self.folder.insert(workspace.scratch_folder().await?),
        };
        let path = folder.join(&file.name);
        if !self
            .copied_in
            .contains_key(Path::new(&file.name).as_os_str())
        {
            workspace.copy_to(file, &path).await?;
            let copied = stamp(&tokio::fs::metadata(&path).await?);
            self.copied_in.insert(file.name.clone().into(), copied);
        }
        Ok(path.to_string_lossy().into_owned())
    }

    /// Keeps what the tool changed or wrote beside the copies, and turns the paths in its text
    /// back into names.
    pub async fn collect_changes(self, workspace: &Workspace, output: &mut ToolOutput) {
        let Some(folder) = &self.folder else {
            return;
        };
        let written = self.written(folder).await.unwrap_or_default();
        for path in written
            .iter()
            .take(output.file_allowance(workspace, written.len()))
        {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            output
                .keep_file(workspace, workspace.stage_file(&name, path).await)
                .await;
        }
        output.text = output
            .text
            .replace(&format!("{}{MAIN_SEPARATOR}", folder.display()), "");
    }

    async fn written(&self, folder: &Path) -> std::io::Result<Vec<PathBuf>> {
        let (mut entries, mut written) = (tokio::fs::read_dir(folder).await?, Vec::new());
        while let Some(entry) = entries.next_entry().await? {
            // This does not follow links, so nothing outside the folder is taken.
            let about = entry.metadata().await?;
            if about.is_file() && self.copied_in.get(&entry.file_name()) != Some(&stamp(&about)) {
                written.push(entry.path());
            }
        }
        written.sort();
        Ok(written)
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        if let Some(folder) = self.folder.take() {
            clean_up(|| drop(std::fs::remove_dir_all(folder)));
        }
    }
}

fn stamp(about: &std::fs::Metadata) -> Stamp {
    (about.len(), about.modified().ok())
}
