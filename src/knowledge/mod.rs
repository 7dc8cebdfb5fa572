//! Documents to search: those of `--knowledge-dir`, and each org's own. They are cut into passages
//! and ranked by BM25.

mod base;
mod folder;
mod hit;
mod index;
mod keys;
mod ranking;
mod stored;
mod terms;

pub use base::Knowledge;
pub use hit::Hit;
