//! The chat page, the connection module that it shares with other apps, and its Markdown route.

mod assets;
mod bundle;
mod markdown;
mod math;
mod render;
mod site;

pub(super) use render::render;
pub use site::Page;
