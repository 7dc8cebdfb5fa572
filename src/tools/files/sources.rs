//! Picks the files that a tool hands to the parsers.

use crate::documents::Source;
use crate::domain::FileHandle;
use crate::tools::output::ToolError;
use crate::workspace::Workspace;

pub async fn sources(
    workspace: &Workspace,
    files: Vec<FileHandle>,
    wanted: fn(&FileHandle) -> bool,
) -> Result<Vec<Source>, ToolError> {
    Ok(workspace.sources(files, wanted).await?)
}
