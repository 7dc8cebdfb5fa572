//! The agent loop: model, tools, model, until there is an answer or a question for the user.
//!
//! It keeps no state of its own. Each step is chosen from the journal, so a turn that was cut off
//! goes on through the same code that began it.

mod image_recovery;
mod images;
mod journal;
mod model_call;
mod model_step;
mod plan;
mod recovery;
mod roster;
mod sizing;
mod summary;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
pub use journal::{Journal, Superseded};
pub use model_call::{ModelCaller, estimate_tokens};
use model_step::ModelStep;
use plan::{PlannedCall, Step};
pub use roster::{Profile, Roster};

use tokio_util::sync::CancellationToken;

use crate::context::TurnContext;
use crate::domain::{Entry, Outcome, Progress, ToolResult, now_ms};
use crate::model::Model;
use crate::quotas::{QuotaError, TokenBudget};
use crate::tools::{Effect, Readiness, Toolset};

pub struct Agent<'a> {
    pub profile: &'a Profile,
    pub model: &'a Model,
    pub tools: Arc<Toolset>,
    pub system: &'a str,
    pub context: TurnContext,
    pub pause_time: Duration,
    pub budget: &'a TokenBudget,
    /// Fires when the server begins to shut down.
    pub draining: &'a CancellationToken,
}

impl Agent<'_> {
    /// Returns when the turn has ended or paused, or is left to the next process, with that saved.
    pub async fn run(self, journal: &mut impl Journal) -> Result<(), Superseded> {
        let system = self.tools.system_prompt(self.system);
        let agent = Agent {
            system: &system,
            ..self
        };
        agent.run_steps(journal).await
    }

    async fn run_steps(mut self, journal: &mut impl Journal) -> Result<(), Superseded> {
        while let Some(turn) = Progress::of_last(journal.records()) {
            let (conversation, max_steps) = (
                self.context.workspace().conversation,
                self.profile.config.max_steps,
            );
            let readiness = |call: &_| self.tools.readiness(call, &turn.user.supports);
            match plan::next_step(turn, conversation, max_steps, readiness) {
                Step::CallModel { may_call_tools } => {
                    // The first step was checked when the message was accepted.
                    if turn.replies().next().is_some()
                        && let Err(spent @ QuotaError::Reached { .. }) = self.budget.check().await
                    {
                        journal.append(Entry::End(Outcome::failed(spent)));
                        continue;
                    }
                    self.call_model(journal, may_call_tools).await?;
                }
                // A write that the shutdown cut off could not run again, so the next process starts it.
                Step::Run(calls) if self.draining.is_cancelled() && self.is_write(turn, &calls) => {
                    break;
                }
                Step::Run(calls) => self.run_calls(journal, calls).await?,
                Step::Settle(result) => journal.append(Entry::Result(Box::new(result))),
                Step::Ask(call, question) => {
                    let expires_at = now_ms() + self.pause_time.as_millis() as i64;
                    journal.append(Entry::Paused {
                        call,
                        question,
                        expires_at,
                    });
                }
                Step::End(outcome) => journal.append(Entry::End(outcome)),
                Step::Stop => break,
            }
        }
        journal.save().await
    }

    /// A fallback model that takes over keeps the rest of the turn.
    async fn call_model(
        &mut self,
        journal: &mut impl Journal,
        may_call_tools: bool,
    ) -> Result<(), Superseded> {
        let fallback = self.profile.fallback.as_ref();
        // Past a model's cap on tools, each step offers those that the model has searched for.
        let max_tools = fallback
            .map_or(usize::MAX, Model::max_tools)
            .min(self.model.max_tools());
        if self.tools.exceeds(max_tools) {
            let saved = journal.history().await?;
            let records = saved.iter().chain(journal.records());
            self.tools = Arc::new(self.tools.capped(max_tools, records));
        }
        let step = ModelStep {
            caller: ModelCaller {
                model: self.model,
                budget: self.budget,
                parent: self.context.span(),
            },
            fallback: fallback.filter(|fallback| !std::ptr::eq(*fallback, self.model)),
            system: self.system,
            tools: &self.tools.specs,
            may_call_tools,
            max_history_tokens: self.profile.config.max_history_tokens,
            workspace: self.context.workspace(),
        };
        self.model = step.run(journal).await?.unwrap_or(self.model);
        Ok(())
    }

    fn is_write(&self, turn: Progress, planned: &[PlannedCall]) -> bool {
        let calls = turn.calls();
        let readiness = |planned: &PlannedCall| {
            self.tools
                .readiness(&calls[planned.index], &turn.user.supports)
        };
        planned
            .iter()
            .any(|planned| matches!(readiness(planned), Readiness::Run(Effect::Write)))
    }

    /// The calls are joined in this task, where the task-local context reaches them.
    async fn run_calls(
        &self,
        journal: &mut impl Journal,
        calls: Vec<PlannedCall>,
    ) -> Result<(), Superseded> {
        let indexes = calls.iter().map(|planned| planned.index).collect();
        journal.append(Entry::Started { calls: indexes });
        journal.save().await?;
        let mut running: FuturesUnordered<_> =
            calls.into_iter().map(|c| self.run_call(c)).collect();
        let mut finished = Vec::new();
        while !running.is_empty() || !finished.is_empty() {
            if finished.is_empty() {
                finished.extend(running.next().await);
            }
            for mut result in finished.drain(..) {
                result.directive = self.context.drain_directive();
                journal.append(Entry::Result(Box::new(result)));
            }
            // The last result shares its commit with the next step.
            if running.is_empty() {
                break;
            }
            // Calls go on during the save, since they may hold database connections that it needs.
            let mut saving = std::pin::pin!(journal.save());
            loop {
                tokio::select! {
                    saved = &mut saving => break saved?,
                    Some(result) = running.next() => finished.push(result),
                }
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
