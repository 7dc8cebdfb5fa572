//! What the readers of formatted documents share, so that all formats give the same kind of text.

mod chart;
mod equation;
mod markdown;
mod numbering;
mod script;
mod symbols;

pub use chart::chart_text;
pub use equation::Equation;
pub use markdown::{CellSpan, Markdown, Style, field_link, heading_prefix};
pub use numbering::{LEVELS, Level, ListLevels, NumberFormat};
pub use script::Script;
pub use symbols::{SymbolFont, checkbox};
