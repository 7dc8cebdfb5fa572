//! The wire types of the socket, HTTP turns, chat UIs and the admin API, with their decoders and
//! encoders. `spec/` is generated from them.

mod action;
pub mod admin;
mod attachment;
pub mod chat;
mod decode;
mod dialect;
mod encoder;
mod error;
mod error_codes;
mod event;
mod large_pages;
#[cfg(test)]
mod openapi;
mod payload;
mod reply;
#[cfg(test)]
mod spec;
mod sse;
mod turn_form;
mod turn_request;
mod turn_state;
mod turn_stream;
mod view;

pub use action::*;
pub use decode::{Request, check_id, decode_body};
pub use dialect::{Dialect, SUBPROTOCOL};
pub use encoder::FrameEncoder;
pub use error::{ClientError, Code};
pub use event::{Event, Frame};
pub use large_pages::{LARGE_PAGE_BYTES, LARGE_PAGES};
#[cfg(test)]
pub use openapi::{OpenApi, Operation};
pub use payload::*;
pub use reply::*;
#[cfg(test)]
pub use spec::check_spec_file;
pub use sse::{SseBuffer, SseEncoder};
pub use turn_form::{decode_form, form_boundary};
pub use turn_request::{ActingUser, AnswerRequest, TurnRequest};
pub use turn_state::TurnState;
pub use turn_stream::TurnStream;
pub use view::{View, conversation_summary, timestamp};

/// The prefix of a subprotocol that carries a token, for browsers, which cannot set headers.
pub const TOKEN_SUBPROTOCOL: &str = "turnwire.token.";

/// The close code of a socket whose token has expired.
pub const CLOSE_TOKEN_EXPIRED: u16 = 4401;
