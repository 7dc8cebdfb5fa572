//! The prompt and its commands.

use std::path::{Path, PathBuf};

use rustyline::DefaultEditor;

use super::error::{ChatError, Result};
use super::frames::{Action, Draft, FileLink, History, Message, Subscribed};
use super::keyboard::Keyboard;
use super::screen::{Mode, Screen, one_line};
use super::session::Session;
use super::turn::{self, Start};
use super::{Chat, transfer};

const PROMPT: &str = "> ";
const RECENT: u32 = 20;
const HELP: &str = "\
/attach PATH   attach a file to your next message
/save [DIR]    save the files that the agent sent last
/regenerate [TEXT]  answer your last message anew, or put TEXT in its place
/skill [NAME]  add a skill of the server to your next messages, or none
/list          list your recent conversations
/resume [N]    continue one: a number from /list, an id, or else the last
/new           start a new conversation
/quit          leave; so do Ctrl-C and Ctrl-D at the prompt
Ctrl-C during an answer cancels it. Any other line is sent as it is.";

struct Prompt<'a> {
    session: Session<'a>,
    keyboard: Keyboard,
    draft: Draft,
    skill: Option<String>,
    received: Vec<FileLink>,
    /// The ids behind the numbers of the last `/list`.
    listed: Vec<String>,
    has_messages: bool,
}

pub async fn run(flags: &Chat) -> Result<()> {
    let mut prompt = Prompt {
        session: Session::open(flags, Screen::new(Mode::Live)).await?,
        keyboard: Keyboard::new(Some(DefaultEditor::new()?)),
        draft: Draft::default(),
        skill: flags.skill.clone(),
        received: Vec::new(),
        listed: Vec::new(),
        has_messages: false,
    };
    let Session {
        info,
        server,
        screen,
        ..
    } = &mut prompt.session;
    let (agent, url) = (&info.agent_name, &server.socket_url);
    screen.note(format!("{agent} at {url}; /help lists the commands"));
    for path in &flags.files {
        prompt.attach(path).await?;
    }
    if flags.resume.is_some() {
        let outcome = prompt.pick_up().await;
        prompt.report(outcome);
    }
    loop {
        let line = match prompt.keyboard.line(PROMPT) {
            Err(ChatError::Interrupted) => break,
            Ok(line) if line == "/quit" => break,
            line => line?,
        };
        prompt.keyboard.remember(&line);
        let outcome = prompt.handle_line(&line).await;
        prompt.report(outcome);
    }
    if prompt.has_messages {
        let id = &prompt.session.info.conversation_id;
        let hint = format!("to continue: turnwire chat --resume {id}");
        prompt.session.screen.note(hint);
    }
    Ok(())
}

impl Prompt<'_> {
    async fn handle_line(&mut self, line: &str) -> Result<()> {
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        match (command, rest.trim()) {
            ("", _) if self.draft.files.is_empty() && self.draft.images.is_empty() => Ok(()),
            ("/help", _) | ("/attach", "") => {
                self.session.screen.say(HELP);
                Ok(())
            }
            ("/attach", path) => self.attach(&typed_path(path)).await,
            ("/save", "") => {
                let folder = self.session.flags.save_dir.as_deref();
                self.save(folder.unwrap_or(Path::new("."))).await
            }
            ("/save", folder) => self.save(&typed_path(folder)).await,
            ("/regenerate", message) => {
                let finding = self.session.last_turn_id();
                let turn_id = self.keyboard.unless_interrupted(finding).await?;
                self.send(message, Some(turn_id)).await
            }
            ("/skill", name) => {
                self.skill = Some(name.to_owned()).filter(|name| !name.is_empty());
                Ok(())
            }
            ("/list", _) => self.list().await,
            ("/new", _) => self.enter(None).await,
            ("/resume", "") => self.enter(Some("last")).await,
            ("/resume", choice) => {
                let index = choice.parse::<usize>().ok().and_then(|n| n.checked_sub(1));
                let listed = index.and_then(|index| self.listed.get(index)).cloned();
                self.enter(Some(listed.as_deref().unwrap_or(choice))).await
            }
            _ => self.send(line, None).await,
        }
    }

    fn report(&mut self, outcome: Result<()>) {
        match outcome {
            Ok(()) => {}
            Err(stop @ (ChatError::Cancelled | ChatError::Interrupted)) => {
                self.session.screen.note(stop)
            }
            Err(error) => self.session.screen.problem(&error),
        }
    }

    async fn send(&mut self, message: &str, replaces: Option<String>) -> Result<()> {
        message.clone_into(&mut self.draft.message);
        (self.draft.skill, self.draft.replaces) = (self.skill.clone(), replaces);
        self.has_messages = true;
        let ended = turn::run(
            &mut self.session,
            &mut self.keyboard,
            Start::Send(&self.draft),
        )
        .await;
        // A message that the server turned away keeps its attachments for the next try.
        if !matches!(&ended, Err(ChatError::Refused(refusal)) if refusal.code != "AGENT_ERROR") {
            self.draft = Draft::default();
        }
        self.take(ended?.sent_files()).await
    }

    async fn take(&mut self, files: Vec<FileLink>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.received = files;
        if let Some(folder) = &self.session.flags.save_dir {
            return self.save(folder).await;
        }
        let names: Vec<_> = self.received.iter().map(|file| &*file.name).collect();
        let offer = format!("sent you {}; /save [DIR] downloads", names.join(", "));
        self.session.screen.say(&one_line(&offer));
        Ok(())
    }

    async fn attach(&mut self, path: &Path) -> Result<()> {
        let attaching = transfer::attach(&mut self.session, path, &mut self.draft);
        self.keyboard.unless_interrupted(attaching).await
    }

    async fn save(&mut self, folder: &Path) -> Result<()> {
        if self.received.is_empty() {
            self.session.screen.note("the agent has sent no files yet");
        }
        let receiving = transfer::receive(&mut self.session, &self.received, Some(folder));
        self.keyboard.unless_interrupted(receiving).await
    }

    async fn list(&mut self) -> Result<()> {
        let listing = self.session.conversations(RECENT);
        let conversations = self.keyboard.unless_interrupted(listing).await?;
        if conversations.is_empty() {
            self.session
                .screen
                .note("there are no conversations to list");
        }
        self.listed.clear();
        for (number, conversation) in (1..).zip(conversations) {
            let line = format!("{number:>2}. {}", conversation.title);
            self.session.screen.say(&one_line(&line));
            self.listed.push(conversation.conversation_id);
        }
        Ok(())
    }

    async fn enter(&mut self, conversation: Option<&str>) -> Result<()> {
        let entering = self.session.enter(conversation);
        self.keyboard.unless_interrupted(entering).await?;
        (self.draft, self.has_messages) = (Draft::default(), false);
        if conversation.is_some() {
            return self.pick_up().await;
        }
        self.session.screen.note("a new conversation");
        Ok(())
    }

    /// Shows the last messages, and follows the turn that is running or waiting, if there is one.
    async fn pick_up(&mut self) -> Result<()> {
        self.has_messages = true;
        let session_id = &self.session.info.session_id.clone();
        let looking = async {
            let subscribe = Action::Subscribe {
                session_id,
                turn_id: None,
                after_seq: None,
            };
            let subscribed: Subscribed = self.session.request(&subscribe).await?;
            let limit = RECENT;
            let recent = Action::GetConversationMessages { session_id, limit };
            Ok((subscribed, self.session.request::<History>(&recent).await?))
        };
        let (subscribed, history) = self.keyboard.unless_interrupted(looking).await?;
        for message in history.messages.iter().rev() {
            match message {
                Message::Inbound { text } => self.session.screen.say(&format!("{PROMPT}{text}")),
                Message::Outbound { text } => self.session.screen.say(text),
            }
        }
        let Some(id) = subscribed.active_turn_id else {
            return Ok(());
        };
        let finished = turn::run(&mut self.session, &mut self.keyboard, Start::Join(id)).await?;
        self.take(finished.sent_files()).await
    }
}

/// Takes `~/`, and the quotes or backslashes that a terminal adds to a file that is dropped on it.
fn typed_path(typed: &str) -> PathBuf {
    let path = typed.trim_matches(['\'', '"']).replace("\\ ", " ");
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(below), Some(home)) => home.join(below),
        _ => path.into(),
    }
}
