//! Why a file could not be used, in words for the model and the user.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

use crate::domain::{byte_size, shorten};
use crate::fairness::{BlockingError, Busy};

pub(super) type Result<T, E = DocumentError> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum DocumentError {
    /// The content is of a kind or a size that cannot be used. The text names the fix.
    #[error("{0}")]
    Refused(String),
    #[error("the file is protected by a password; attach a copy without one")]
    Encrypted,
    #[error("the file is damaged, or is not what its name says ({0})")]
    Damaged(String),
    #[error("stopped at the time limit of {seconds} s")]
    TimeLimit { seconds: f64 },
    #[error("stopped at the memory limit of {}", byte_size(*.bytes))]
    MemoryLimit { bytes: u64 },
    #[error("{0}")]
    Query(String),
    #[error(
        "the server cannot start its document worker ({0}); a program that embeds turnwire must \
         call `turnwire::run_worker_if_asked()` first in `main`"
    )]
    NoWorker(String),
    #[error("the server could not use its disk: {0}")]
    Disk(String),
    /// The server lacked something that the job needs, such as a process or a free worker.
    #[error("{0}")]
    Unavailable(String),
    #[error("{name}: {cause}")]
    InFile {
        name: String,
        cause: Box<DocumentError>,
    },
}

impl DocumentError {
    /// Whether the file is blameless, so that the same job may succeed later.
    pub fn is_server_fault(&self) -> bool {
        match self {
            Self::NoWorker(_) | Self::Disk(_) | Self::Unavailable(_) => true,
            Self::InFile { cause, .. } => cause.is_server_fault(),
            _ => false,
        }
    }

    pub(super) fn damaged(cause: impl Display) -> Self {
        Self::Damaged(shorten(cause.to_string().trim(), 200, "…").into_owned())
    }

    pub(super) fn in_file(self, name: &str) -> Self {
        Self::InFile {
            name: name.to_owned(),
            cause: Box::new(self),
        }
    }
}

impl From<Busy> for DocumentError {
    fn from(busy: Busy) -> Self {
        Self::Unavailable(busy.to_string())
    }
}

impl From<BlockingError> for DocumentError {
    fn from(error: BlockingError) -> Self {
        match error {
            BlockingError::Panicked => Self::damaged(error),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

impl From<io::Error> for DocumentError {
    fn from(error: io::Error) -> Self {
        Self::Disk(error.to_string())
    }
}
