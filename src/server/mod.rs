//! The transports: the socket, the HTTP routes and the chat page, and who is let in to them.

mod admin;
mod admission;
mod body;
mod callback;
mod callers;
mod chats;
mod connection_limiter;
mod connection_slot;
mod download;
mod error_response;
mod guard;
mod headers;
mod linger;
mod listener;
mod long_request;
#[cfg(test)]
mod openapi;
mod page;
mod routes;
mod service;
mod socket;
mod sse;
mod status;
mod turns;
mod upload;
mod visitors;

pub use listener::{bind, serve};
pub use page::Page;
pub use service::{Service, ServiceParts};
