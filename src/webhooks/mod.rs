//! Tells the app's backend of events, at least once each.
//!
//! The store adds an event in the commit of the step that causes it. All else happens here, apart
//! from any turn, so an endpoint that is slow or dead holds none up.

mod body;
mod sender;

pub use sender::WebhookSender;
