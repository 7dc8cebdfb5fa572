//! The AI SDK's dialect and AG-UI. Most tests run once in each.

mod files;
mod messages;
mod requests;
mod resuming;
mod tools;
