//! Makes images acceptable to every model provider.

mod check;
mod fax;
mod fit;
mod pages;

pub use check::{ImageCheck, check_image};
pub(super) use fit::FitImage;
pub(super) use pages::RenderPage;
