//! `GET /ws`. One task a socket decodes actions, calls the application API, and writes what its
//! cursors read.

mod actions;
mod answers;
mod backlog;
mod connection;
mod event_loop;
mod handshake;
mod meter;
mod scanner;
mod sending;
mod sessions;
mod state;
mod subscriptions;
mod timekeeping;

pub(super) use handshake::upgrade;
pub(super) use meter::{LARGE, is_crawling};
