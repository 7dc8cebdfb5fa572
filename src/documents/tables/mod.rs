//! Tables: each file becomes a small SQLite database once, and queries run over those.

mod column;
mod connection;
mod date;
mod delimited;
mod footer;
mod functions;
mod insert;
mod layout;
mod load;
mod names;
mod number;
mod output;
mod query;
mod reading;
mod schema;
mod survey;
#[cfg(test)]
mod tests;

pub(super) use connection::Database;
pub(super) use load::LoadTables;
pub(super) use names::TableFile;
pub(super) use output::{Save, SaveFormat};
pub(super) use query::Query;
pub(super) use schema::{Table, describe};
