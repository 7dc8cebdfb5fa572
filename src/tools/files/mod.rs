//! The built-in tools that work on a conversation's files.

mod read;
mod write;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::built_in::BuiltIn;
use super::callable::Effect;
use super::output::ToolError;
use crate::config::Limits;
use crate::context::TurnContext;
use crate::documents::holds_table;
use crate::model::attachment_line;
use crate::workspace::FileError;

pub fn file_tools(limits: &Limits) -> Vec<BuiltIn> {
    // The parser's own limits should be reached first, since their errors name the cause.
    let time = limits.parse_time + limits.sql_time + Duration::from_secs(30);
    let mut tools = vec![BuiltIn::new("list_files", Effect::ReadOnly, list_files)];
    tools.extend(read::tools().into_iter().map(BuiltIn::reading_files));
    tools.extend(write::tools());
    tools.push(BuiltIn::new("send_file", Effect::Workspace, send_file));
    tools
        .into_iter()
        .map(|tool| tool.with_timeout(time))
        .collect()
}

/// List this conversation's files, and the tables in them with their columns and row counts.
#[derive(Deserialize, JsonSchema)]
struct ListFiles {}

async fn list_files(_: ListFiles) -> Result<String, ToolError> {
    let turn = TurnContext::current()?;
    let files = turn.list_files().await?;
    if files.is_empty() {
        return Ok("This conversation has no files.".to_owned());
    }
    let lines: Vec<_> = files.iter().map(attachment_line).collect();
    let workspace = turn.workspace();
    let tables = match workspace.sources(files, holds_table).await {
        Err(FileError::Unusable(problem)) => format!("[The tables are not listed: {problem}]"),
        sources => (workspace.shared.documents.describe_tables(&sources?)).await?,
    };
    Ok(format!("{}\n\n{tables}", lines.join("\n"))
        .trim_end()
        .to_owned())
}

/// Give files of this conversation to the user as downloads. Write no link to them yourself.
#[derive(Deserialize, JsonSchema)]
struct SendFile {
    names: Vec<String>,
}

async fn send_file(SendFile { names }: SendFile) -> Result<String, ToolError> {
    let turn = TurnContext::current()?;
    let mut files = Vec::new();
    for name in &names {
        files.push(turn.file(name).await?);
    }
    if files.is_empty() {
        return Err(ToolError::new("`names` is empty. Name at least one file."));
    }
    let lines: Vec<_> = files.iter().map(attachment_line).collect();
    files.into_iter().for_each(|file| turn.send_file(file));
    Ok(format!(
        "The user gets these with your answer:\n{}",
        lines.join("\n")
    ))
}
