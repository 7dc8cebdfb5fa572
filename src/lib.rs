//! The server behind an AI assistant in your own app, with files that just work and turns that are never lost.
//!
//! Most people run the `turnwire` binary and write no Rust. This library is that same server, to
//! which you add tools of your own:
//!
//! ```no_run
//! use turnwire::{App, FnTool, TurnContext};
//!
//! /// Count the bytes of a file in this conversation.
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct CountBytes {
//!     name: String,
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let count_bytes = FnTool::new("count_bytes", async |args: CountBytes| {
//!         let file = TurnContext::current()?.file(&args.name).await?;
//!         Ok(file.size.to_string())
//!     });
//!     App::new().tool(count_bytes.read_only()).main()
//! }
//! ```

#![warn(missing_docs)]

// Each group imports only from the groups above it.
mod config;
mod domain;

mod fairness;
mod http_client;
mod redact;
mod telemetry;

mod auth;
mod blobs;
mod bus;
// Public for its tests alone, which need the built binary as their worker.
#[doc(hidden)]
pub mod documents;
mod model;
mod store;

mod knowledge;
mod quotas;
mod workspace;

mod context;
mod intake;

mod tools;

mod agent;

mod journal;

mod turn;

mod cluster;

mod conversations;

mod protocol;

mod webhooks;

mod server;

mod app;
mod cli;

pub use app::{App, Server};
pub use async_trait::async_trait;
pub use config::{ConfigError, Settings};
pub use context::{ContextError, TurnContext};
pub use documents::run_worker_if_asked;
pub use domain::{Caller, FileHandle, ImageRef, ToolSpec, User};
pub use tools::{Effect, FnTool, Hook, Tool, ToolError};
pub use workspace::FileError;
