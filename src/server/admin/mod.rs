//! The admin API, under `/v1/admin`.

pub(super) mod accounts;
pub(super) mod approvals;
pub(super) mod conversations;
pub(super) mod knowledge;
mod query;
