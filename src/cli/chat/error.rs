//! What can go wrong, each with what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use super::frames::ServerError;

#[derive(Debug, thiserror::Error)]
pub enum ChatError {
    #[error("{0}")]
    Usage(String),
    #[error(
        "no server answers at {url} ({cause}). Start one with `turnwire serve`, or name another with --url"
    )]
    NoServer { url: String, cause: String },
    #[error(
        "the certificate of {url} is not accepted ({cause}). If a private authority signed it, add that to the system's certificates or name its file in SSL_CERT_FILE"
    )]
    Certificate { url: String, cause: String },
    #[error(
        "no TLS connection could be made to {url} ({cause}). A server without TLS needs ws:// in --url"
    )]
    NoTls { url: String, cause: String },
    #[error("{}", advice(*.0))]
    UpgradeRefused(u16),
    #[error("the connection was lost ({0})")]
    Lost(String),
    #[error("{cause}; to pick the conversation up later: turnwire chat --resume {conversation}")]
    GaveUp {
        cause: Box<ChatError>,
        conversation: String,
    },
    #[error("{} ({})", .0.message, .0.code)]
    Refused(ServerError),
    #[error("the server sent a frame that this client cannot read: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("the terminal failed: {0}")]
    Keyboard(#[from] rustyline::error::ReadlineError),
    #[error("could not write the output: {0}")]
    Output(io::Error),
    #[error("the turn was cancelled")]
    Cancelled,
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, ChatError>;

impl ChatError {
    pub fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }

    /// Whether a new connection, perhaps to another replica, may do better.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::NoServer { .. } | Self::Lost(_) | Self::UpgradeRefused(429 | 500..) => true,
            Self::Refused(refusal) => matches!(&*refusal.code, "SHUTTING_DOWN" | "STORAGE_ERROR"),
            _ => false,
        }
    }
}

pub fn advice(status: u16) -> String {
    let advice = match status {
        401 => {
            "the token is missing, wrong or expired. Put a good one in TURNWIRE_TOKEN; `turnwire token` makes one from the server's TURNWIRE_JWT_SECRET"
        }
        403 => {
            "the server does not let this client in. One without auth answers only as localhost: use that name in --url, or start it with TURNWIRE_JWT_SECRET"
        }
        429 => {
            "the server is at a limit. Close other clients or try again later; its --user-* and --max-sockets flags set the limits"
        }
        500.. => "the server is not ready. Try again shortly",
        _ => "this is not a turnwire socket. Check --url, which usually ends in /ws",
    };
    format!("HTTP {status}: {advice}")
}
