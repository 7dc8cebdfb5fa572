//! The entries of a conversation's journal.

mod append;
mod head;
mod read;
mod sizes;

pub use append::Append;
pub use head::Head;
pub use read::ResultText;
