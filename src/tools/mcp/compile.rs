//! Makes tools of the entries that an MCP server listed.

use std::sync::Arc;

use serde_json::Value;

use super::listing::tools_for_models;
use super::per_user::ToolList;
use super::server::Server;
use super::tool::McpTool;
use crate::domain::shorten;
use crate::fairness;
use crate::tools::callable::Callable;
use crate::tools::names::model_name;

const MAX_INSTRUCTION_CHARS: usize = 16_000;

/// Compiling the schemas of a long list takes a while, so it is done off the runtime's threads.
pub async fn compile(
    server: &Arc<Server>,
    entries: Vec<Value>,
    instructions: Option<String>,
) -> Option<ToolList> {
    let owned = server.clone();
    let compiling = fairness::blocking(move || ToolList {
        tools: tools(&owned, &entries, instructions.as_deref()),
        entries,
        instructions,
    });
    let log =
        |error: &_| tracing::error!(server = server.name, %error, "MCP tools could not be read");
    compiling.await.inspect_err(log).ok()
}

fn tools(
    server: &Arc<Server>,
    entries: &[Value],
    instructions: Option<&str>,
) -> Vec<Arc<dyn Callable>> {
    let name = &server.name;
    let instructions = instructions.map(str::trim).filter(|text| !text.is_empty());
    let instructions: Option<Arc<str>> = instructions.map(|text| {
        let text = shorten(text, MAX_INSTRUCTION_CHARS, "…");
        format!("The MCP server {name:?} says this of its own tools:\n{text}").into()
    });
    let listed = tools_for_models(name, entries);
    let names: Vec<&str> = listed.iter().map(|tool| &*tool.name).collect();
    for tool in server.config.per_tool.keys() {
        if !names.contains(&tool.as_str()) {
            tracing::warn!(server = name, tool, "`per_tool` names no listed tool");
        }
    }
    let tools = listed.iter().map(|tool| {
        let name = model_name(name, &tool.name, &names);
        Arc::new(McpTool::new(
            server.clone(),
            name,
            tool,
            instructions.clone(),
        )) as _
    });
    tools.collect()
}
