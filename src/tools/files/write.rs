//! The tools that make files: `query_tables`, `make_chart` and `write_file`.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::context::TurnContext;
use crate::documents::{ChartKind, QueryRequest, SaveFormat, TableDefinition, holds_table};
use crate::domain::{FileHandle, Origin, byte_size, safe_name};
use crate::tools::built_in::BuiltIn;
use crate::tools::callable::Effect;
use crate::tools::output::ToolError;
use crate::workspace::Workspace;

pub fn tools() -> Vec<BuiltIn> {
    vec![
        BuiltIn::new("query_tables", Effect::Workspace, query_tables),
        BuiltIn::new("make_chart", Effect::Workspace, make_chart),
        BuiltIn::new("write_file", Effect::Workspace, write_file),
    ]
}

/// Run one SQLite SELECT over this conversation's CSV, spreadsheet and JSON files. Use it for any counting, summing or comparing. sales.csv is table sales; list_files shows the columns. 7 / 2 is 3, so write 1.0 * a / b.
#[derive(Deserialize, JsonSchema)]
struct QueryTables {
    sql: String,
    /// Only where a table was read wrongly: how to read it instead.
    tables: Option<Vec<TableDefinition>>,
    /// Also save all rows as this .csv or .xlsx file.
    save_as: Option<String>,
}

async fn query_tables(
    QueryTables {
        sql,
        tables,
        save_as,
    }: QueryTables,
) -> Result<String, ToolError> {
    let save = match save_as
        .filter(|name| !name.trim().is_empty())
        .map(|name| safe_name(&name))
    {
        Some(name) => Some((SaveFormat::table(&name)?, name)),
        None => None,
    };
    query(sql, tables, save).await
}

/// Draw the result of a SELECT, as in query_tables. The first column is the labels or x. Each further column of numbers is a series, under the column's name.
#[derive(Deserialize, JsonSchema)]
struct MakeChart {
    sql: String,
    kind: ChartKind,
    title: Option<String>,
    /// A .png or .svg file.
    save_as: String,
    /// As in query_tables.
    tables: Option<Vec<TableDefinition>>,
}

async fn make_chart(chart: MakeChart) -> Result<String, ToolError> {
    let name = safe_name(&chart.save_as);
    let format = SaveFormat::chart(&name, chart.kind, chart.title.unwrap_or_default())?;
    query(chart.sql, chart.tables, Some((format, name))).await
}

async fn query(
    sql: String,
    tables: Option<Vec<TableDefinition>>,
    save: Option<(SaveFormat, String)>,
) -> Result<String, ToolError> {
    let turn = TurnContext::current()?;
    let workspace = turn.workspace();
    let mut definitions = Vec::new();
    for definition in tables.unwrap_or_default() {
        let source = workspace.find_source(&definition.file).await?;
        definitions.push((source, definition));
    }
    let sources = workspace
        .sources(turn.list_files().await?, holds_table)
        .await?;
    let (save, name) = save.unzip();
    let output = workspace
        .shared
        .documents
        .query(
            &sources,
            QueryRequest {
                sql,
                definitions,
                save,
            },
        )
        .await?;
    match name.zip(output.saved) {
        Some((name, path)) => Ok(format!(
            "{}\n\n{}",
            add_file(workspace, &name, &path).await?,
            output.text
        )),
        None => Ok(output.text),
    }
}

/// Save text as a file of this conversation. A .docx name turns Markdown into a Word file, in which ![](chart.png) places an image of this conversation. The user gets it only through send_file.
#[derive(Deserialize, JsonSchema)]
struct WriteFile {
    name: String,
    content: String,
}

async fn write_file(WriteFile { name, content }: WriteFile) -> Result<String, ToolError> {
    let turn = TurnContext::current()?;
    match safe_name(&name).to_lowercase().rsplit_once('.') {
        Some((_, "docx")) => {
            let workspace = turn.workspace();
            let is_image = |file: &FileHandle| file.mime_type.starts_with("image/");
            // A report that places no image need not open the archives.
            let images = match content.contains("![") {
                true => (workspace.sources(turn.list_files().await?, is_image)).await?,
                false => Vec::new(),
            };
            let path = workspace
                .shared
                .documents
                .write_word(content, &images)
                .await?;
            add_file(workspace, &safe_name(&name), &path).await
        }
        Some((_, "xlsx" | "xls" | "doc" | "pdf" | "pptx" | "png")) => Err(ToolError::new(
            "write_file saves plain text, which would not open under this name. For a workbook use query_tables with save_as; for a document use .docx; for a chart use make_chart.",
        )),
        _ => Ok(saved(&turn.write(&name, content).await?)),
    }
}

async fn add_file(workspace: &Workspace, name: &str, path: &Path) -> Result<String, ToolError> {
    let staged = workspace.stage_file(name, path).await?;
    let file = workspace.add_one(staged, Origin::Tool).await?;
    Ok(saved(&file))
}

fn saved(file: &FileHandle) -> String {
    format!(
        "Saved \"{}\" ({}). Use send_file to give it to the user.",
        file.name,
        byte_size(file.size)
    )
}
