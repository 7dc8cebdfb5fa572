//! Wiring: the builder that embedders call, and the running server that it gives them.

mod builder;
mod replica;
mod running;
mod storage;
mod wiring;

pub use builder::App;
pub(crate) use replica::cluster_id;
pub use running::Server;
pub(crate) use storage::{create_private_folder, require_embedded_store};
