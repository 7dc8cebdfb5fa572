//! The dialects of chat UIs that keep their own history: the AI SDK's and AG-UI.
//!
//! Both send all messages with every request, and both end a response at a question. The files in
//! this folder hold what they share, and each dialect adds only its names and shapes.

pub mod ag_ui;
pub mod ai_sdk;
mod body;
mod call;
mod history;
mod input;
mod outputs;
mod stream;

pub use body::ChatBody;
pub use history::{ChatHistory, HistoryMessage};
pub use stream::{ChatEncoder, ChatStream};
