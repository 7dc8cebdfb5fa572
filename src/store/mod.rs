//! What must outlast the process: conversations, their journals, and the names of their files.

mod conversations;
mod copy;
mod deletions;
mod error;
mod feedback;
mod files;
mod handle;
mod journal;
mod json;
mod knowledge;
mod leases;
mod listing;
mod lookup;
mod postgres;
mod spending;
mod sql;
mod sqlite;

pub use conversations::ConversationRow;
pub use error::StoreError;
pub use files::StoredFile;
pub use handle::Store;
pub use journal::{Append, Head, ResultText};
pub use knowledge::KnowledgeDocument;
pub use leases::{DueTurn, TurnState};
pub use listing::{ListPosition, ListedConversation};
pub use sqlite::Snapshot;
