//! The admin API, under `/v1/admin`.

pub(super) mod approvals;
pub(super) mod knowledge;
