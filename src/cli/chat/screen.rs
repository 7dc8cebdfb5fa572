//! All that is printed. Answers go to stdout and the rest to stderr, with no control characters.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};

use super::error::{ChatError, Result};
use super::frames::{Finished, ToolActivity};
use crate::domain::{is_bidi_control, shorten};

const PREVIEW_CHARS: usize = 120;
const ERASE_LINE: &str = "\r\x1b[K";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Tokens as they arrive.
    Live,
    /// The answer once it is final, since a pipe cannot take back what a reset voids.
    Answer,
    Json,
}

pub struct Screen {
    mode: Mode,
    /// Whether stderr is a terminal that takes escape codes.
    is_terminal: bool,
    /// The tokens of this answer that still stand.
    shown: String,
    /// Where in `shown` the present model step began.
    step_start: usize,
    mid_line: bool,
    status_shown: bool,
}

impl Screen {
    pub fn new(mode: Mode) -> Self {
        let dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self {
            mode,
            is_terminal: stderr().is_terminal() && !dumb,
            shown: String::new(),
            step_start: 0,
            mid_line: false,
            status_shown: false,
        }
    }

    pub fn is_live(&self) -> bool {
        self.mode == Mode::Live
    }

    pub fn begin_answer(&mut self) {
        (self.shown, self.step_start) = (String::new(), 0);
    }

    pub fn event(&mut self, raw: &str) -> Result<()> {
        match self.mode {
            Mode::Json => self.print(&format!("{}\n", escaped(raw))),
            _ => Ok(()),
        }
    }

    pub fn token(&mut self, token: &str) -> Result<()> {
        if !self.is_live() {
            return Ok(());
        }
        self.shown.push_str(token);
        self.print(token)
    }

    pub fn thinking(&mut self) {
        if !self.status_shown {
            self.status("thinking…");
        }
    }

    pub fn tool(&mut self, activity: &ToolActivity) {
        match activity {
            ToolActivity::ToolCall { name, arguments } => {
                self.note(format!("{name} {}", shorten(arguments, PREVIEW_CHARS, "…")));
            }
            ToolActivity::ToolResult {
                name,
                is_error,
                result,
            } => {
                self.step_start = self.shown.len();
                if *is_error {
                    self.note(format!("{name}: {}", shorten(result, PREVIEW_CHARS, "…")));
                }
            }
        }
    }

    /// What has scrolled by cannot be erased, so the reader is told that it no longer counts.
    pub fn restart_step(&mut self) {
        if self.shown.len() > self.step_start {
            self.shown.truncate(self.step_start);
            self.note("the text above was cut off and no longer counts; the model starts it again");
        }
    }

    pub fn restart_answer(&mut self) {
        self.step_start = 0;
        self.restart_step();
    }

    /// Prints the whole answer from the final event, unless the stream has shown all of it.
    pub fn finish_answer(&mut self, finished: &Finished) -> Result<()> {
        let answer = finished.response.response_parts.join("\n\n");
        let letters = |text: &str| text.replace(char::is_whitespace, "");
        if self.mode != Mode::Json && letters(&self.shown) != letters(&answer) {
            if !self.shown.is_empty() {
                self.note("part of the stream was missed; this is the whole answer");
            }
            self.print(&answer)?;
        }
        self.fresh_line();
        for citation in &finished.citations {
            self.note(format!("source: {}", citation.title));
        }
        if let Some(reason) = &finished.response.stop_reason {
            self.note(format!("the model stopped early: {reason}"));
        }
        Ok(())
    }

    pub fn interrupted(&mut self) {
        // The terminal has echoed ^C.
        self.status_shown |= self.is_terminal && !self.mid_line;
        self.status("cancelling; Ctrl-C again stops waiting");
    }

    /// Text that the user is meant to read.
    pub fn say(&mut self, text: &str) {
        self.fresh_line();
        let _ = writeln!(stderr(), "{}", printable(text));
    }

    pub fn problem(&mut self, error: &ChatError) {
        self.say(&one_line(&format!("error: {error}")));
    }

    /// One line about what is going on.
    pub fn note(&mut self, text: impl Display) {
        self.fresh_line();
        let plain =
            !self.is_terminal || std::env::var_os("NO_COLOR").is_some_and(|set| !set.is_empty());
        let (dim, normal) = if plain {
            ("", "")
        } else {
            ("\x1b[2m", "\x1b[0m")
        };
        let _ = writeln!(stderr(), "{dim}· {}{normal}", one_line(&text.to_string()));
    }

    /// A short line that the next output replaces. Only a terminal gets it.
    pub fn status(&mut self, text: &str) {
        if self.is_terminal {
            self.fresh_line();
            let _ = write!(stderr(), "{}", one_line(text));
            self.status_shown = true;
        }
    }

    fn fresh_line(&mut self) {
        let _ = self.print(if self.mid_line { "\n" } else { "" });
    }

    fn print(&mut self, text: &str) -> Result<()> {
        if std::mem::take(&mut self.status_shown) {
            let _ = write!(stderr(), "{ERASE_LINE}");
        }
        let text = printable(text);
        self.mid_line = text
            .chars()
            .next_back()
            .map_or(self.mid_line, |last| last != '\n');
        let mut stdout = stdout().lock();
        match stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush())
        {
            // A reader such as `head` has had enough. The turn's files are still wanted.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(ChatError::Output),
        }
    }
}

/// Control characters, and the marks that make text read in another order than it is stored.
fn is_unsafe_to_print(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t') || is_bidi_control(c)
}

fn printable(text: &str) -> String {
    text.replace(is_unsafe_to_print, "")
}

pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// The same JSON on one line, with an escape for each character that would otherwise be dropped.
pub fn escaped(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\n' | '\r' | '\t' => text.push(' '),
            c if is_unsafe_to_print(c) => text += &format!("\\u{:04x}", u32::from(c)),
            c => text.push(c),
        }
    }
    text
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.fresh_line();
    }
}
