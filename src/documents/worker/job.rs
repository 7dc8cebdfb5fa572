//! What the server and a worker say to each other.
//!
//! The worker writes a greeting. The server writes one line, the request, and holds the pipe open.
//! The worker writes one line, the outcome. Files travel by path.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::documents::error::Result;

/// An argument, so that a program that knows nothing of workers most likely refuses to start.
pub const WORKER_FLAG: &str = "--turnwire-document-worker";
pub const GREETING: &str = concat!("turnwire worker ", env!("CARGO_PKG_VERSION"), "\n");

pub trait Job: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &str;
    type Output: Serialize + DeserializeOwned + Send + 'static;

    fn run(self) -> Result<Self::Output>;
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub name: String,
    pub memory_limit: u64,
    /// How long the worker runs before it gives way to other work.
    pub head_start: Duration,
    pub job: Box<RawValue>,
}
