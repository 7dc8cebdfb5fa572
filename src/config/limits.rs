//! Every bound of the server, each with a default and a flag.

use std::num::NonZeroU32;
use std::time::Duration;

use super::ConfigError;
use super::units::{bytes, days, seconds};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Largest WebSocket frame or HTTP body, without uploads and resent history
    #[arg(long, default_value = "64MiB", value_name = "SIZE", value_parser = bytes)]
    pub max_frame: u64,
    /// Most characters in a message
    #[arg(long, default_value_t = 200_000, value_name = "N")]
    pub max_message_chars: usize,
    /// Most images and files in a message, together
    #[arg(long, default_value_t = 20, value_name = "N")]
    pub max_attachments: usize,
    /// Largest file, whether uploaded, fetched or made by a tool
    #[arg(long, default_value = "512MiB", value_name = "SIZE", value_parser = bytes)]
    pub max_upload: u64,
    /// Largest file fetched from an attached URL or taken from a tool
    #[arg(long, default_value = "64MiB", value_name = "SIZE", value_parser = bytes)]
    pub max_fetch: u64,
    /// Most bytes of files in a conversation
    #[arg(long, default_value = "2GiB", value_name = "SIZE", value_parser = bytes)]
    pub max_conversation_bytes: u64,
    /// Most files in a conversation
    #[arg(long, default_value_t = 1000, value_name = "N")]
    pub max_conversation_files: usize,
    /// Sent files go as data: URLs while the frame stays under this, and as links above it
    #[arg(long, default_value = "1MiB", value_name = "SIZE", value_parser = bytes)]
    pub max_inline_frame: u64,
    /// A longer tool result becomes a workspace file
    #[arg(long, default_value = "32KiB", value_name = "SIZE", value_parser = bytes)]
    pub max_tool_result: u64,
    /// Memory for a process that parses a document or runs SQL
    #[arg(long, default_value = "1GiB", value_name = "SIZE", value_parser = bytes)]
    pub max_worker_memory: u64,
    /// Memory for recent conversations
    #[arg(long, default_value = "32MiB", value_name = "SIZE", value_parser = bytes)]
    pub history_cache: u64,
    /// Disk for text and tables taken from files
    #[arg(long, default_value = "8GiB", value_name = "SIZE", value_parser = bytes)]
    pub file_cache: u64,

    /// Most open sockets and uploads
    #[arg(long, default_value_t = 50_000, value_name = "N")]
    pub max_sockets: usize,
    /// Most connections that are not sockets; further ones wait
    #[arg(long, default_value = "2048", value_name = "N")]
    pub max_http_connections: NonZeroU32,
    /// Most running turns
    #[arg(long, default_value_t = 5000, value_name = "N")]
    pub max_turns: usize,
    /// Most bytes of large frames being received at once, and again of files that are read whole
    #[arg(long, default_value = "256MiB", value_name = "SIZE", value_parser = bytes)]
    pub max_frames_in_flight: u64,
    /// Most sockets, uploads and waiting HTTP turns of one user or visitor address
    #[arg(long, default_value_t = 100, value_name = "N")]
    pub user_sockets: u64,
    /// Most running turns of one user or visitor address
    #[arg(long, default_value_t = 10, value_name = "N")]
    pub user_turns: u64,
    /// Most turns a minute of one user or visitor address
    #[arg(long, default_value_t = 60, value_name = "N")]
    pub user_turns_per_minute: u64,
    /// Most new sessions a minute of one user or visitor address
    #[arg(long, default_value_t = 600, value_name = "N")]
    pub user_sessions_per_minute: u64,
    /// Most bytes a day that one user or visitor address may store, as files or text
    #[arg(long, default_value = "4GiB", value_name = "SIZE", value_parser = bytes)]
    pub user_upload_per_day: u64,
    /// Most model tokens a day of one user [default: no limit]
    #[arg(long, value_name = "N")]
    pub user_tokens_per_day: Option<u64>,
    /// Most model tokens a day of one visitor address [default: --user-tokens-per-day, else 1000000]
    #[arg(long, value_name = "N")]
    pub visitor_tokens_per_day: Option<u64>,
    /// Most model tokens a day of all visitors together
    #[arg(long, default_value_t = 20_000_000, value_name = "N")]
    pub all_visitors_tokens_per_day: u64,

    /// How long a model may take to start its answer
    #[arg(long = "model-first-byte-secs", default_value = "600", value_name = "SECS", value_parser = seconds)]
    pub model_first_byte: Duration,
    /// How long a model may stay silent in mid-answer
    #[arg(long = "model-silence-secs", default_value = "600", value_name = "SECS", value_parser = seconds)]
    pub model_silence: Duration,
    /// How often a failed model call is tried again. The default outlasts a minute's outage
    #[arg(long, default_value_t = 15, value_name = "N")]
    pub model_retries: u32,
    /// How long a tool call may take
    #[arg(long = "tool-secs", default_value = "60", value_name = "SECS", value_parser = seconds)]
    pub tool_time: Duration,
    /// How long after the start turns wait for MCP servers that are still coming up
    #[arg(long = "mcp-wait-secs", default_value = "15", value_name = "SECS", value_parser = seconds)]
    pub mcp_wait: Duration,
    /// How long parsing a document may take
    #[arg(long = "parse-secs", default_value = "60", value_name = "SECS", value_parser = seconds)]
    pub parse_time: Duration,
    /// How long a query over tables may take
    #[arg(long = "sql-secs", default_value = "10", value_name = "SECS", value_parser = seconds)]
    pub sql_time: Duration,
    /// How long fetching an attached URL, a tool's file or a context_url may take
    #[arg(long = "fetch-secs", default_value = "15", value_name = "SECS", value_parser = seconds)]
    pub fetch_time: Duration,
    /// How long a signed link works
    #[arg(long = "link-secs", default_value = "86400", value_name = "SECS", value_parser = seconds)]
    pub link_life: Duration,
    /// How long a turn waits for an approval, a form, or a deferred or client tool
    #[arg(long = "pause-secs", default_value = "86400", value_name = "SECS", value_parser = seconds)]
    pub pause_time: Duration,
    /// A cut-off turn whose last step is older than this is ended, not continued
    #[arg(long = "resume-secs", default_value = "3600", value_name = "SECS", value_parser = seconds)]
    pub resume_age: Duration,
    /// How long running turns may go on after SIGTERM
    #[arg(long = "grace-secs", default_value = "8", value_name = "SECS", value_parser = seconds)]
    pub grace: Duration,
    /// How long a silent replica keeps its turns
    #[arg(long = "lease-secs", default_value = "6", value_name = "SECS", value_parser = seconds)]
    pub lease: Duration,
    /// Time between ping frames; a peer that is silent for three of them is dropped
    #[arg(long = "ping-secs", default_value = "20", value_name = "SECS", value_parser = seconds)]
    pub ping_interval: Duration,
    /// How long one frame may take to arrive, and a download may go unread
    #[arg(long = "frame-secs", default_value = "120", value_name = "SECS", value_parser = seconds)]
    pub frame_time: Duration,
    /// How long a request's headers may take to arrive, and an upload may stall
    #[arg(long = "handshake-secs", default_value = "15", value_name = "SECS", value_parser = seconds)]
    pub handshake_time: Duration,
    /// How long an HTTP connection may stay idle; keep it above your load balancer's idle timeout
    #[arg(long = "idle-secs", default_value = "75", value_name = "SECS", value_parser = seconds)]
    pub idle_time: Duration,
    /// Delete conversations, with their files, after this many idle days [default: never]
    #[arg(long = "retention-days", value_name = "DAYS", value_parser = days)]
    pub retention: Option<Duration>,
}

impl Limits {
    pub(super) fn check(&self) -> Result<(), ConfigError> {
        if self.max_frames_in_flight < self.max_frame {
            return Err(ConfigError::new(
                "--max-frames-in-flight",
                "must be at least --max-frame",
            ));
        }
        Ok(())
    }
}
