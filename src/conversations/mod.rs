//! The application API. Every transport decodes a request, calls this, and encodes the result.
//!
//! Access, limits, approvals and idempotency are decided here and below, never in a transport. The
//! only way to a conversation is an [`OpenConversation`], which [`Conversations`] gives out after
//! the one access check. What is forbidden looks exactly like what is missing.

mod accounts;
mod answer;
mod api;
mod approvals;
mod backend;
mod callback;
mod chats;
mod cursor;
mod error;
mod housekeeping;
mod lookup;
mod open;
mod transcripts;
mod turns;

pub use answer::{AnswerError, Answered, Submission};
pub use api::{Conversations, ListQuery, NewSession, OpenSession};
pub use approvals::WaitingApproval;
pub use backend::Backend;
pub use callback::ToolCallback;
pub use chats::{ChatAnswer, ChatMessage, ChatName, Continuation, Intent, client_message_id};
pub use error::ConversationError;
pub use housekeeping::Housekeeping;
pub use lookup::{NewConversation, OpenTurn};
pub use open::OpenConversation;
pub use transcripts::{SentPrompt, TranscriptPage};
pub use turns::{CallAnswer, NewTurn};
