//! `/v1/turns` and `/v1/visitors`.

mod access;
mod bad_requests;
mod forms;
mod json;
mod output_schema;
mod streams;
