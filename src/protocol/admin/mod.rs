//! The bodies of the admin API.

mod accounts;
mod approvals;
mod catalog;
mod knowledge;
mod prompt;
mod steps;
mod transcript;

pub use accounts::{Erasure, UsageList, UsageSum};
pub use approvals::{ApprovalList, ApprovalRequest, BackendDecision};
pub use catalog::ConversationList;
pub use knowledge::{DocumentList, KnowledgeOrgList, ListedDocument};
pub use prompt::StepPrompt;
pub use transcript::Transcript;
