//! The tools that make files: `query_tables` and `write_file`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::sources::sources;
use crate::context::TurnContext;
use crate::documents::holds_table;
use crate::domain::{FileHandle, Origin, byte_size, safe_name};
use crate::tools::built_in::BuiltIn;
use crate::tools::callable::Effect;
use crate::tools::output::ToolError;

pub fn tools() -> Vec<BuiltIn> {
    vec![
        BuiltIn::new("query_tables", Effect::Workspace, query_tables),
        BuiltIn::new("write_file", Effect::Workspace, write_file),
    ]
}

/// Run one SQLite SELECT over this conversation's CSV files and sheets. Use it for any counting, summing or comparing. sales.csv is table sales; list_files shows the columns. 7 / 2 is 3, so write 1.0 * a / b.
#[derive(Deserialize, JsonSchema)]
struct QueryTables {
    sql: String,
    /// Also save all rows as this .csv or .xlsx file.
    save_as: Option<String>,
}

async fn query_tables(QueryTables { sql, save_as }: QueryTables) -> Result<String, ToolError> {
    let turn = TurnContext::current()?;
    let workspace = turn.workspace();
    let save_as = save_as.filter(|name| !name.trim().is_empty());
    let save_as = save_as.map(|name| safe_name(&name));
    let sources = sources(workspace, turn.list_files().await?, holds_table).await?;
    let documents = &workspace.shared.documents;
    let output = documents.query(&sources, &sql, save_as.as_deref()).await?;
    let Some((name, path)) = save_as.zip(output.saved) else {
        return Ok(output.text);
    };
    let draft = workspace.draft_file(&name, &path).await?;
    let file = workspace.add_one(draft, Origin::Tool).await?;
    Ok(format!("{}\n\n{}", saved(&file), output.text))
}

/// Save text as a file of this conversation. The user gets it only through send_file.
#[derive(Deserialize, JsonSchema)]
struct WriteFile {
    name: String,
    content: String,
}

async fn write_file(WriteFile { name, content }: WriteFile) -> Result<String, ToolError> {
    let lower = name.to_lowercase();
    if [".xlsx", ".xls", ".docx", ".pdf"]
        .iter()
        .any(|ending| lower.ends_with(ending))
    {
        return Err(ToolError::new(
            "write_file saves plain text, which would not open under this name. For a workbook use query_tables with save_as; for a document use .md or .html.",
        ));
    }
    Ok(saved(&TurnContext::current()?.write(&name, content).await?))
}

fn saved(file: &FileHandle) -> String {
    format!(
        "Saved \"{}\" ({}). Use send_file to give it to the user.",
        file.name,
        byte_size(file.size)
    )
}
