//! What a model can call. Built-in, HTTP, MCP and embedded tools all implement [`Callable`].

mod arguments;
mod built_in;
mod callable;
mod client;
mod dispatch;
mod embedded;
mod file_arguments;
mod files;
mod function;
mod http;
pub mod interactions;
mod knowledge;
mod mcp;
mod output;
mod output_schema;
mod oversized;
mod remote;
mod returned_files;
mod schema;
mod search;
mod spool;
mod toolbox;
mod toolset;
mod typed;

pub use callable::{Callable, Effect};
pub use embedded::{EmbeddedTool, Hook, Tool};
pub use files::file_tools;
pub use function::FnTool;
pub use http::{HttpTool, require_public_url};
pub use knowledge::knowledge_tool;
pub use mcp::McpServers;
pub use output::{ToolError, ToolOutput};
pub use output_schema::OutputSchema;
pub use toolbox::{Selection, Toolbox};
pub use toolset::{Readiness, Toolset};
