//! A turn's input, free of wire types, and how it becomes the user's message in the journal.

mod attachments;
mod backend_context;
mod input;
mod message;
mod message_info;

pub use backend_context::ContextClient;
pub use input::{MAX_CLIENT_TOOLS_BYTES, MessageInput};
pub use message::{Intake, IntakeError, Sender, TakenMessage};
pub use message_info::{WITHDRAWN_INSTRUCTIONS, escape_info_tag};
