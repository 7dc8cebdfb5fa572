//! How much one caller, and all callers together, may use. The local user has no limit of its own.

mod error;
mod limiter;
mod open_counts;
mod rate;
mod storage;
mod tokens;

pub use error::QuotaError;
pub use limiter::{Permit, Quotas};
pub use storage::{Reservation, StorageQuota};
pub use tokens::TokenBudget;
