//! The most that one answer of a model may hold.

pub const MAX_REPLY_BYTES: usize = 16 << 20;
pub const MAX_CALLS: usize = 128;
/// How much of an error's body is read.
pub const MAX_ERROR_BYTES: usize = 64 << 10;
