//! The agent loop: model, tools, model, until there is an answer or a question for the user.
//!
//! It keeps no state of its own. Each step is chosen from the journal, so a turn that was cut off
//! goes on through the same code that began it.

mod compaction;
mod history;
mod image_recovery;
mod material;
mod model_call;
mod plan;
mod roster;
mod think;

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
pub use model_call::{call_model, estimate_tokens};
use plan::Step;
pub use roster::{Profile, Roster};

use crate::context::TurnContext;
use crate::domain::{
    Channel, Entry, Outcome, Parts, Progress, Record, ToolCall, ToolResult, now_ms,
};
use crate::model::Model;
use crate::quotas::{QuotaError, TokenBudget};
use crate::tools::Toolset;

/// Where the loop reads its conversation and records its steps.
pub trait Journal: Send + Sync {
    /// The turn so far, with what has been noted and not yet saved.
    fn records(&self) -> &[Arc<Record>];

    /// All that the model may need of the conversation, as far as it is saved.
    fn history(&self) -> impl Future<Output = Result<Vec<Arc<Record>>, Superseded>> + Send;

    fn note(&mut self, entry: Entry);

    /// Makes what was noted durable, and only then shows it to clients.
    fn save(&mut self) -> impl Future<Output = Result<(), Superseded>> + Send;

    /// Shows clients a token of the step that is under way.
    fn stream(&self, channel: Channel, token: &str);

    /// All that was streamed since the last save.
    fn streamed(&self) -> Parts;
}

/// The turn is no longer this runner's to continue.
#[derive(Debug)]
pub struct Superseded;

pub struct Agent<'a> {
    pub profile: &'a Profile,
    pub model: &'a Model,
    pub tools: Arc<Toolset>,
    pub system: &'a str,
    pub context: TurnContext,
    pub pause_time: Duration,
    pub budget: &'a TokenBudget,
}

impl Agent<'_> {
    /// Returns when the turn has ended or paused, with that saved.
    pub async fn run(mut self, journal: &mut impl Journal) -> Result<(), Superseded> {
        while let Some(turn) = Progress::of_last(journal.records()) {
            match self.plan(turn) {
                Step::Think { may_call_tools } => {
                    // The first step was checked when the message was accepted.
                    if turn.replies().next().is_some()
                        && let Err(spent @ QuotaError::Reached { .. }) = self.budget.check().await
                    {
                        journal.note(Entry::End(Outcome::failed(spent)));
                        continue;
                    }
                    self.think(journal, may_call_tools).await?;
                }
                Step::Run(calls) => self.run_calls(journal, calls).await?,
                Step::Settle(result) => journal.note(Entry::Result(Box::new(result))),
                Step::Ask(call, question) => {
                    let expires_at = now_ms() + self.pause_time.as_millis() as i64;
                    journal.note(Entry::Paused {
                        call,
                        question,
                        expires_at,
                    });
                }
                Step::End(outcome) => journal.note(Entry::End(outcome)),
                Step::Stop => break,
            }
        }
        journal.save().await
    }

    /// The calls are joined in this task, where the task-local context reaches them.
    async fn run_calls(
        &self,
        journal: &mut impl Journal,
        calls: Vec<PlannedCall>,
    ) -> Result<(), Superseded> {
        let indexes = calls.iter().map(|planned| planned.index).collect();
        journal.note(Entry::Started { calls: indexes });
        journal.save().await?;
        let mut running: FuturesUnordered<_> =
            calls.into_iter().map(|c| self.run_call(c)).collect();
        while let Some(mut result) = running.next().await {
            result.directive = self.context.drain_directive();
            journal.note(Entry::Result(Box::new(result)));
            // The last result shares its commit with the next step.
            if !running.is_empty() {
                journal.save().await?;
            }
        }
        Ok(())
    }

    async fn run_call(&self, PlannedCall { index, call, key }: PlannedCall) -> ToolResult {
        let context = self.context.for_call(&call.name, &call.id, key);
        ToolResult {
            call: index,
            ..self.tools.run(&call, context).await
        }
    }
}

struct PlannedCall {
    index: usize,
    call: ToolCall,
    key: String,
}
