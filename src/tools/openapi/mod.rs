//! An API's operations as tools, from its OpenAPI description.
//!
//! `document` reads the description, and `source` picks the operations. `operation` works out
//! each one's arguments, from which `request` builds a call.

mod body;
mod document;
mod operation;
mod parameter;
mod request;
mod schema;
mod source;
mod tool;
mod yaml;

pub use source::openapi_tools;
