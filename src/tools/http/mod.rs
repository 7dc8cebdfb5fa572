//! Tools from `turnwire.toml`: the host's own code, in any language, behind a POST.

mod body;
mod endpoint;
mod envelope;
mod reply;
mod tool;

pub(super) use endpoint::Endpoint;
pub use tool::{HttpTool, require_public_url};
