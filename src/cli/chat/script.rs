//! One turn, with nobody at the keyboard.

use super::error::{ChatError, Result};
use super::frames::Draft;
use super::keyboard::Keyboard;
use super::screen::{Mode, Screen};
use super::session::Session;
use super::turn::{self, Start};
use super::{Chat, transfer};

pub async fn run(flags: &Chat) -> Result<()> {
    let message = match &flags.message {
        Some(message) => message.clone(),
        None if flags.regenerate => String::new(),
        None => std::io::read_to_string(std::io::stdin())
            .map_err(|error| ChatError::file("stdin".as_ref(), error))?,
    };
    if message.trim().is_empty() && flags.files.is_empty() && !flags.regenerate {
        let advice = "there is nothing to send: give a MESSAGE, pipe one in, or attach a --file";
        return Err(ChatError::Usage(advice.to_owned()));
    }
    // Better to fail now than after a turn that was paid for.
    if let Some(folder) = &flags.save_dir {
        std::fs::create_dir_all(folder).map_err(|error| ChatError::file(folder, error))?;
    }
    let mut keyboard = Keyboard::new(None);
    let screen = Screen::new(if flags.json { Mode::Json } else { Mode::Answer });
    let mut session = keyboard
        .unless_interrupted(Session::open(flags, screen))
        .await?;
    let conversation = format!("conversation {}", session.info.conversation_id);
    session.screen.note(conversation);

    let mut draft = Draft {
        message,
        skill: flags.skill.clone(),
        ..Draft::default()
    };
    if flags.regenerate {
        draft.replaces = Some(keyboard.unless_interrupted(session.last_turn_id()).await?);
    }
    for path in &flags.files {
        let attaching = transfer::attach(&mut session, path, &mut draft);
        keyboard.unless_interrupted(attaching).await?;
    }
    let finished = turn::run(&mut session, &mut keyboard, Start::Send(&draft)).await?;
    let files = finished.sent_files();
    let receiving = transfer::receive(&mut session, &files, flags.save_dir.as_deref());
    keyboard.unless_interrupted(receiving).await
}
