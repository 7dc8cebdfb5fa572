//! The text of a file: extracting it, reading through it and searching it.

mod container;
mod docx;
mod epub;
mod excerpt;
mod extract;
mod extracted;
mod folding;
mod html;
mod json;
mod markup;
mod odf;
mod office;
mod passages;
mod pdf;
mod rtf;
mod search;

pub use excerpt::Excerpt;
pub(super) use excerpt::{MAX_RESULT_BYTES, excerpt};
pub(super) use extract::{ExtractText, extract};
pub(super) use extracted::Gaps;
pub use folding::{fold, is_unspaced};
pub use passages::passages;
pub(super) use search::{Search, Searched};
