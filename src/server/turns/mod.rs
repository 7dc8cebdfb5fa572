//! The routes under `/v1/turns`: a turn in one request, as JSON or as a stream.

mod extract;
mod handlers;
mod reply;

#[cfg(test)]
pub(super) use handlers::describe;
pub(super) use handlers::{answer, cancel, create, get};
