//! A turn's input, free of wire types, and how it becomes the user's message in the journal.

mod attachments;
mod message;

pub use message::{Intake, IntakeError, MessageInput, Sender};
