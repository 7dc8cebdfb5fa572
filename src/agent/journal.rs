//! What the loop needs of a conversation's journal.

use std::sync::Arc;

use crate::domain::{Channel, Entry, Meter, ModelRequest, Parts, Record};

/// Where the loop reads its conversation and records its steps.
pub trait Journal: Send + Sync {
    /// The turn so far, with what has been appended and not yet saved.
    fn records(&self) -> &[Arc<Record>];

    /// All that the model may need of the conversation, with what has not yet been saved.
    fn history(&self) -> impl Future<Output = Result<Vec<Arc<Record>>, Superseded>> + Send;

    /// Says what a model is about to be asked. It is saved with the next reply, summary or end.
    fn begin_request(&mut self, request: ModelRequest);

    /// What is added to it is logged with the next save.
    fn meter(&self) -> Meter;

    fn append(&mut self, entry: Entry);

    /// Makes what was appended durable, and only then shows it to clients.
    fn save(&mut self) -> impl Future<Output = Result<(), Superseded>> + Send;

    /// What shows clients the tokens of the reply that is to be appended next.
    fn token_stream(&self) -> impl Fn(Channel, &str) + Send + Sync + 'static;

    /// All that was streamed since the last save.
    fn streamed(&self) -> Parts;
}

/// The turn is no longer this runner's to continue.
#[derive(Debug)]
pub struct Superseded;
