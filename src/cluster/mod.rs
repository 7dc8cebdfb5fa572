//! What makes a process one of several replicas: its lease, and the relay over Redis that follows
//! turns running elsewhere and serves those who follow ours.
//!
//! The bus only says when to read the store, and carries tokens that are not stored yet. So when
//! it fails, events come late and none is lost.

mod announcer;
mod mirror;
mod relay;
mod token_publisher;

pub use announcer::Announcer;
pub use relay::Relay;
