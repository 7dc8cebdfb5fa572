//! Files that hold other files: ZIP archives, and e-mails with their attachments.

mod container;
mod members;
mod message;
mod mime;
mod outlook;

pub(super) use container::read_message;
pub use members::Member;
pub(super) use members::{ExtractMember, ListMembers, Listing};
pub(super) use message::Body;
pub(super) use mime::parse as parse_mime;
