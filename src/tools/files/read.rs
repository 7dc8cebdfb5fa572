//! The tools that read files: `read_file` and `search_files`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::context::TurnContext;
use crate::documents::{Source, has_pages, is_picture, may_hold_text};
use crate::tools::built_in::BuiltIn;
use crate::tools::callable::Effect;
use crate::tools::output::{ToolError, ToolOutput};
use crate::workspace::Workspace;

pub fn tools() -> Vec<BuiltIn> {
    vec![
        BuiltIn::new("read_file", Effect::ReadOnly, read_file),
        BuiltIn::new("search_files", Effect::ReadOnly, search_files),
    ]
}

/// Read a file as text (PDF, Office, e-mail, HTML, CSV and the like), list a ZIP, or look at an image. A file in a ZIP or e-mail is named outer.zip/inner.csv.
#[derive(Deserialize, JsonSchema)]
struct ReadFile {
    name: String,
    /// Where to go on, as the previous result gave it.
    offset: Option<u64>,
    /// Look at this page of a PDF or TIFF as an image, from 1. Leave out to get the text.
    page: Option<u32>,
}

async fn read_file(ReadFile { name, offset, page }: ReadFile) -> Result<ToolOutput, ToolError> {
    let turn = TurnContext::current()?;
    let workspace = turn.workspace();
    let source = workspace.find_source(&name).await?;
    let file = &source.file;
    // Some models fill in every argument, with 0 for those that they do not mean.
    match (
        page.filter(|page| *page > 0),
        has_pages(file),
        is_picture(file),
    ) {
        (Some(page), true, _) => show_page(workspace, &source, page).await,
        (None, true, true) => show_page(workspace, &source, 1).await,
        (_, _, true) => Ok(ToolOutput {
            text: format!("The image \"{}\" follows.", file.name),
            images: vec![workspace.image(turn.file(&name).await?).await?],
            ..ToolOutput::default()
        }),
        (Some(2..), ..) => Err(ToolError::new(
            "`page` works on PDF and TIFF files only. Leave it out, and go on with `offset`.",
        )),
        _ => read_text(workspace, &source, offset.unwrap_or(0)).await,
    }
}

async fn show_page(
    workspace: &Workspace,
    source: &Source,
    page: u32,
) -> Result<ToolOutput, ToolError> {
    let (image, pages) = workspace.page_image(source, page).await?;
    let name = &source.file.name;
    let others = if pages > 1 {
        " `page` shows the others."
    } else {
        ""
    };
    Ok(ToolOutput {
        text: format!("The image of page {page} of {pages} of \"{name}\" follows.{others}"),
        images: vec![image],
        ..ToolOutput::default()
    })
}

async fn read_text(
    workspace: &Workspace,
    source: &Source,
    offset: u64,
) -> Result<ToolOutput, ToolError> {
    let excerpt = workspace.shared.documents.read(source, offset).await?;
    let mut output = ToolOutput {
        text: excerpt.text,
        is_page: true,
        ..ToolOutput::default()
    };
    for page in excerpt.image_pages {
        output.text += &match workspace.page_image(source, page).await {
            Ok((image, _)) => {
                output.images.push(image);
                format!("\n[The image of page {page} follows.]")
            }
            Err(error) => format!("\n[Page {page} cannot be shown: {error}]"),
        };
    }
    Ok(output)
}

/// Find passages that hold these words in all of this conversation's files.
#[derive(Deserialize, JsonSchema)]
struct SearchFiles {
    query: String,
}

async fn search_files(SearchFiles { query }: SearchFiles) -> Result<String, ToolError> {
    let turn = TurnContext::current()?;
    let workspace = turn.workspace();
    let sources = workspace
        .sources(turn.list_files().await?, may_hold_text)
        .await?;
    Ok(workspace.shared.documents.search(&sources, &query).await?)
}
