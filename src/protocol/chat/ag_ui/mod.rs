//! AG-UI over HTTP with server-sent events. A thread is a chat, and a run is one response.

mod encoder;
mod event;
mod message;
mod request;

pub use encoder::{Encoder, empty_run};
#[cfg(test)]
pub use event::Event;
pub use message::Message;
#[cfg(test)]
pub use request::Fields;
pub use request::{Request, Run};
