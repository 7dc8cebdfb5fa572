//! Chats: conversations that a client names, and whose messages it names and sends again and again.
//!
//! The journal is the history, so a request adds at most one message or one answer. A message that
//! is edited or regenerated keeps its id, and so one id may stand for several turns.

mod answer;
mod keys;
mod resent;
mod send;

pub use answer::{ChatAnswer, Continuation};
pub use keys::{ChatName, client_message_id};
pub use send::{ChatMessage, Intent};
