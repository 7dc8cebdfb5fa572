//! `turnwire chat`: a client that knows only the public protocol, and so shows how to write one.
//!
//! Its logic runs on the main thread, where it may wait for the terminal or the disk. The socket is
//! served by a task of its own, so the server's pings are answered meanwhile.

mod error;
mod frames;
mod interactive;
mod keyboard;
mod questions;
mod screen;
mod script;
mod server;
mod session;
mod socket;
mod transfer;
mod turn;

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use error::ChatError;
use globset::Glob;
use serde_json::value::RawValue;
use url::Url;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub(super) struct Chat {
    /// Run one turn, print its answer and exit [default: piped input, or else an interactive chat]
    message: Option<String>,
    /// The server. A token, if it needs one, comes from TURNWIRE_TOKEN
    #[arg(long, value_name = "WS", default_value = "ws://127.0.0.1:8787/ws", value_parser = server::address)]
    url: Url,
    /// Attach a file; repeat for more
    #[arg(long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Save the files that the agent sends here [default: print their links]
    #[arg(long, value_name = "DIR")]
    save_dir: Option<PathBuf>,
    /// The agent to talk to
    #[arg(long, value_name = "ID", default_value = "default")]
    agent: String,
    /// Continue a conversation: its id, or `last`
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
    /// A JSON object that the agent is told with each message, such as '{"timeZone":"Europe/Berlin"}'
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    context: Option<Box<RawValue>>,
    /// Add this skill of the server to each turn
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// Answer the last message of the resumed conversation anew, or put MESSAGE in its place
    #[arg(long, requires = "resume", value_parser = BoolishValueParser::new())]
    regenerate: bool,
    /// Approve calls of tools that match, such as '*'. Others are asked about, or in a script denied
    #[arg(long, value_name = "GLOB", value_parser = Glob::new)]
    approve: Vec<Glob>,
    /// Print the turn's events, one JSON object a line, in place of its answer
    #[arg(long, value_parser = BoolishValueParser::new())]
    json: bool,
    /// How long to keep trying after the connection is lost
    #[arg(long = "reconnect-secs", value_name = "SECS", default_value = "60", value_parser = crate::config::seconds)]
    reconnect_time: Duration,
}

fn json_object(text: &str) -> Result<Box<RawValue>, String> {
    let json: Box<RawValue> = serde_json::from_str(text).map_err(|error| error.to_string())?;
    match json.get().starts_with('{') {
        true => Ok(json),
        false => Err("must be a JSON object".to_owned()),
    }
}

pub(super) async fn chat(flags: Chat) -> ExitCode {
    let outcome =
        if flags.message.is_some() || flags.json || flags.regenerate || !stdin().is_terminal() {
            script::run(&flags).await
        } else {
            interactive::run(&flags).await
        };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    screen::Screen::new(screen::Mode::Answer).problem(&error);
    match error {
        ChatError::Cancelled | ChatError::Interrupted => INTERRUPTED.into(),
        _ => ExitCode::FAILURE,
    }
}
