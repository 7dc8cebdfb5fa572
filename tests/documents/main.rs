//! Tests of `turnwire::documents`, with the real binary as the worker.

mod fixtures;
mod formats;
mod images;
mod limits;
mod queries;
mod reading;
mod server_faults;
mod tables;
mod workspace;
