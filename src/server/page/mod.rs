//! What browsers load: the widget, the pages and the connection module; and their Markdown route.

mod assets;
mod bundle;
mod console;
mod markdown;
mod math;
mod render;
mod site;

pub(super) use render::render;
pub use site::Page;
