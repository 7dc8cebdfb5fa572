//! The transports: the socket, the HTTP routes and the chat page, and who is let in to them.

mod admission;
mod connection_limiter;
mod download;
mod error_response;
mod guard;
mod headers;
mod linger;
mod listener;
mod page;
mod routes;
mod service;
mod socket;
mod status;
mod upload;

pub use listener::{bind, serve};
pub use page::Page;
pub use service::{Service, ServiceParts};
