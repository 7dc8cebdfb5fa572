//! The AI SDK's UI message stream, which `useChat` speaks.

mod chunk;
mod encoder;
mod message;
mod request;

#[cfg(test)]
pub use chunk::Chunk;
pub use encoder::Encoder;
pub use message::Message;
#[cfg(test)]
pub use request::Fields;
pub use request::{Action, Request};

/// The header by which a client knows the stream.
pub const STREAM_HEADER: (&str, &str) = ("x-vercel-ai-ui-message-stream", "v1");
