//! The built-in model: a fixed script that drives the real loop and tools with no account.

use std::fmt::Write;

use serde_json::{Value, json};

use super::calls::new_call_id;
use super::limits::MAX_CALLS;
use super::prompt::{Message, Prompt, parse_attachment_line};
use super::sink::TokenSink;
use crate::domain::{Channel, Reply, ToolCall, shorten};

const WHO: &str = "I am turnwire's built-in demo: a fixed script, not a language model.";
const HOW: &str = "For a real model, start turnwire with `--model NAME` and your key in \
    `TURNWIRE_API_KEY`. Add `--provider anthropic` for Claude, or `--model-url URL` for any \
    OpenAI-compatible server, such as `http://localhost:11434/v1`.";
const REPORT: &str = "report.md";
const EXCERPT_CHARS: usize = 600;

enum Step {
    Say(String),
    Call(Vec<ToolCall>),
}

/// The newest user message, and the results of the calls made since.
struct Turn<'a> {
    prompt: &'a Prompt<'a>,
    text: &'a str,
    note: &'a str,
    images: usize,
    results: Vec<CallResult<'a>>,
}

struct CallResult<'a> {
    call: &'a ToolCall,
    content: &'a str,
    is_error: bool,
}

pub fn reply(prompt: &Prompt<'_>, sink: &TokenSink) -> Reply {
    match Turn::newest(prompt).next_step() {
        Step::Call(calls) => Reply {
            calls,
            ..Reply::default()
        },
        Step::Say(text) => {
            text.split_inclusive(' ')
                .for_each(|word| sink.send(Channel::Text, word));
            Reply::default()
        }
    }
}

impl<'a> Turn<'a> {
    fn newest(prompt: &'a Prompt<'a>) -> Self {
        let mut turn = Self {
            prompt,
            text: "",
            note: "",
            images: 0,
            results: Vec::new(),
        };
        for message in prompt.messages.iter().rev() {
            match message {
                Message::Assistant(_) => {}
                &Message::Result {
                    call,
                    content,
                    is_error,
                    ..
                } => {
                    turn.results.push(CallResult {
                        call,
                        content,
                        is_error,
                    });
                }
                Message::User { text, images, note } => {
                    (turn.text, turn.note, turn.images) = (text.trim(), note, images.len());
                    break;
                }
            }
        }
        turn.results.reverse();
        turn
    }

    fn next_step(&self) -> Step {
        if let Some(command) = self.text.strip_prefix('/') {
            return self.run_command(command);
        }
        if self.attachments().next().is_some() || self.images > 0 {
            return self.report_on_attachments();
        }
        Step::Say(format!(
            "{WHO} {HOW}\n\n{}Until then, attach a file and I will read it and send a report \
             back, or type `/TOOL {{json}}` to call a tool. {}",
            self.skipped(),
            self.tool_list()
        ))
    }

    fn run_command(&self, command: &str) -> Step {
        let end = command.find(|c: char| c.is_whitespace() || c == '{');
        let (name, arguments) = command.split_at(end.unwrap_or(command.len()));
        if let Some(result) = self.results.last() {
            let ended = if result.is_error {
                "failed"
            } else {
                "returned"
            };
            return Step::Say(format!("`{name}` {ended}:\n\n{}", fenced(result.content)));
        }
        if !self.can_call(name) {
            return Step::Say(format!(
                "I cannot call a tool of that name. {}",
                self.tool_list()
            ));
        }
        let arguments = Some(arguments.trim()).filter(|given| !given.is_empty());
        Step::Call(vec![call(name, arguments.unwrap_or("{}"))])
    }

    fn report_on_attachments(&self) -> Step {
        let is_due = |tool| self.can_call(tool) && self.result_of(tool).is_none();
        let files = self
            .attachments()
            .filter(|(_, kind, _)| !kind.starts_with("image/"));
        let reads = files.map(|(name, ..)| call("read_file", json!({"name": name})));
        let reads: Vec<_> = reads.take(MAX_CALLS).collect();
        if is_due("read_file") && !reads.is_empty() {
            return Step::Call(reads);
        }
        if is_due("write_file") {
            let arguments = json!({"name": REPORT, "content": self.report()});
            return Step::Call(vec![call("write_file", arguments)]);
        }
        let written = self.result_of("write_file").and_then(|result| {
            let (name, _) = result.content.strip_prefix("Saved \"")?.split_once('"')?;
            Some(name)
        });
        let was_sent = self
            .result_of("send_file")
            .is_some_and(|result| !result.is_error);
        let outcome = match written {
            Some(name) if is_due("send_file") => {
                return Step::Call(vec![call("send_file", json!({"names": [name]}))]);
            }
            Some(name) if was_sent => {
                format!(
                    "I went through what you attached and sent you {name}.\n\n{}",
                    self.skipped()
                )
            }
            _ => format!(
                "I could not send a file, so here is my report.\n\n{}",
                self.report()
            ),
        };
        Step::Say(format!("{outcome}{WHO} {HOW}"))
    }

    fn report(&self) -> String {
        let mut report = "# Report on your attachments\n\n".to_owned();
        for (name, mime_type, size) in self.attachments() {
            let _ = write!(report, "## {name}\n\n{mime_type}, {size}.\n\n");
            if let Some(read) = self.read_of(name) {
                let heading = if read.is_error {
                    "It could not be read"
                } else {
                    "It begins"
                };
                let excerpt = fenced(&shorten(read.content, EXCERPT_CHARS, "…"));
                let _ = write!(report, "{heading}:\n\n{excerpt}\n\n");
            }
        }
        if self.images > 0 {
            let _ = write!(
                report,
                "Images that reached the model: {}.\n\n",
                self.images
            );
        }
        report + &self.skipped()
    }

    fn attachments(&self) -> impl Iterator<Item = (&'a str, &'a str, &'a str)> {
        self.note.lines().filter_map(parse_attachment_line)
    }

    /// A paragraph on the attachments that were skipped, if any were.
    fn skipped(&self) -> String {
        let is_skip = |line: &&str| line.starts_with("- images[") || line.starts_with("- files[");
        let lines: Vec<_> = self.note.lines().filter(is_skip).collect();
        match lines.is_empty() {
            true => String::new(),
            false => format!(
                "These attachments were skipped:\n\n{}\n\n",
                lines.join("\n")
            ),
        }
    }

    fn result_of(&self, tool: &str) -> Option<&CallResult<'a>> {
        self.results.iter().find(|result| result.call.name == tool)
    }

    fn read_of(&self, file: &str) -> Option<&CallResult<'a>> {
        let mut reads = self
            .results
            .iter()
            .filter(|result| result.call.name == "read_file");
        reads.find(|read| {
            let arguments = serde_json::from_str::<Value>(&read.call.arguments);
            arguments.is_ok_and(|arguments| arguments["name"] == file)
        })
    }

    fn can_call(&self, tool: &str) -> bool {
        self.prompt.may_call_tools && self.prompt.tools.names().any(|name| name == tool)
    }

    fn tool_list(&self) -> String {
        let names: Vec<_> = self.prompt.tools.names().collect();
        match names.is_empty() {
            true => "This agent has no tools.".to_owned(),
            false => format!("The tools are `{}`.", names.join("`, `")),
        }
    }
}

fn call(name: &str, arguments: impl ToString) -> ToolCall {
    ToolCall {
        id: new_call_id(),
        name: name.to_owned(),
        arguments: arguments.to_string(),
        title: None,
    }
}

/// A Markdown code block that nothing in `text` can close.
fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}
