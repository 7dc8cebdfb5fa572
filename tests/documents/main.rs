//! Tests of `turnwire::documents`, with the real binary as the worker.

mod doubts;
mod fixtures;
mod formats;
mod images;
mod limits;
mod queries;
mod reading;
mod reports;
mod server_faults;
mod sheets;
mod tables;
mod workspace;
