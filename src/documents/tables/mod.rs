//! Tables: each file becomes a small SQLite database once, and queries run over those.
//!
//! `load` finds a table's `layout`, takes a `survey` of its rows, which judges the `role` of each
//! and fills a `profile` of each column, and stores them by a `plan`. `query` runs the SQL.

mod arithmetic;
mod cell_type;
mod connection;
mod convention;
mod date;
mod functions;
mod headings;
mod insert;
mod labels;
mod layout;
mod load;
mod names;
mod notes;
mod number;
mod output;
mod plan;
mod profile;
mod query;
mod role;
mod schema;
mod selection;
mod subtotals;
mod survey;
#[cfg(test)]
mod tests;

pub(super) use connection::Database;
pub(super) use load::LoadTables;
pub(super) use names::TableFile;
pub(super) use output::Save;
pub use output::SaveFormat;
pub(super) use query::Query;
pub(super) use schema::{Table, describe};
pub(super) use selection::Selection;
pub use selection::TableDefinition;
