//! Everything that reads the contents of users' files: text, tables and images.

mod cache;
mod charts;
mod containers;
mod decode;
mod error;
mod format;
mod images;
mod media_type;
mod open;
mod scratch;
mod service;
mod sheets;
mod table_service;
mod tables;
mod text;
mod word;
mod worker;
mod xml;

pub use charts::ChartKind;
pub use containers::Member;
pub use decode::read_text;
pub use error::DocumentError;
pub use format::{has_pages, holds_table, is_container, is_picture, may_hold_text};
pub use images::{ImageCheck, check_image, check_image_here};
pub use media_type::{SNIFFED_BYTES, extension_for, is_textual, sniff};
pub use service::{Documents, DocumentsConfig, FittedImage, Source};
pub use table_service::{QueryOutput, QueryRequest};
pub use tables::{SaveFormat, TableDefinition};
pub use text::{Excerpt, fold, is_unspaced, passages};
pub use worker::started_as_worker;

/// Call this first in `main`. The server parses documents in copies of its own program; in such a
/// copy this does the one job and exits, and anywhere else it returns at once.
pub fn run_worker_if_asked() {
    if started_as_worker() {
        worker::serve(&[
            worker::handle::<images::FitImage>(),
            worker::handle::<images::RenderPage>(),
            worker::handle::<containers::ListMembers>(),
            worker::handle::<containers::ExtractMember>(),
            worker::handle::<text::ExtractText>(),
            worker::handle::<text::Search>(),
            worker::handle::<tables::LoadTables>(),
            worker::handle::<tables::Query>(),
            worker::handle::<word::WriteWord>(),
        ]);
    }
}
