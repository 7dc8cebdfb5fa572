//! The tools that read files: `read_file` and `search_files`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::sources::sources;
use crate::context::TurnContext;
use crate::documents::{is_picture, may_hold_text};
use crate::tools::built_in::BuiltIn;
use crate::tools::callable::Effect;
use crate::tools::output::{ToolError, ToolOutput};

pub fn tools() -> Vec<BuiltIn> {
    vec![
        BuiltIn::new("read_file", Effect::ReadOnly, read_file),
        BuiltIn::new("search_files", Effect::ReadOnly, search_files),
    ]
}

/// Read a page of a file as text (PDF, Word, spreadsheet, CSV, JSON, HTML or plain text), or look at an image.
#[derive(Deserialize, JsonSchema)]
struct ReadFile {
    name: String,
    /// Where to go on, as the previous page gave it.
    offset: Option<u64>,
}

async fn read_file(ReadFile { name, offset }: ReadFile) -> Result<ToolOutput, ToolError> {
    let turn = TurnContext::current()?;
    let (workspace, file) = (turn.workspace(), turn.file(&name).await?);
    if is_picture(&file) {
        return Ok(ToolOutput {
            text: format!("The image \"{}\" follows.", file.name),
            images: vec![workspace.image(file).await?],
            ..ToolOutput::default()
        });
    }
    let source = workspace.source(file).await?;
    let documents = &workspace.shared.documents;
    Ok(ToolOutput {
        text: documents.read(&source, offset.unwrap_or(0)).await?,
        is_page: true,
        ..ToolOutput::default()
    })
}

/// Find passages that hold these words in all of this conversation's files.
#[derive(Deserialize, JsonSchema)]
struct SearchFiles {
    query: String,
}

async fn search_files(SearchFiles { query }: SearchFiles) -> Result<String, ToolError> {
    let turn = TurnContext::current()?;
    let workspace = turn.workspace();
    let sources = sources(workspace, turn.list_files().await?, may_hold_text).await?;
    Ok(workspace.shared.documents.search(&sources, &query).await?)
}
