//! Starting, running, pausing, cancelling and recovering turns.
//!
//! A turn belongs to its conversation, not to a socket or a process. The rules that keep two
//! writers apart are set out in [`crate::journal`].

mod agent_setup;
mod cancel;
mod deferred;
mod detached;
mod error;
mod question;
mod recovery;
mod replacement;
mod runners;
mod shutdown;
mod skills;
mod start;
mod titles;

pub use agent_setup::AgentSetup;
pub use cancel::cancel;
pub use deferred::{Callback, take_callback, user_awaiting_callback};
pub use detached::detached;
pub use error::TurnError;
pub use question::{OpenQuestion, decide};
pub use recovery::Recovery;
pub use runners::Runners;
pub use shutdown::Shutdown;
pub use skills::Skills;
pub use start::{CheckedMessage, Started, Starter};
pub use titles::{Titles, clean_title};
