//! The agent loop: model, tools, model, until there is an answer or a question for the user.
//!
//! It keeps no state of its own. Each step is chosen from the journal, so a turn that was cut off
//! goes on through the same code that began it.

mod image_recovery;
mod images;
mod journal;
mod model_call;
mod model_step;
mod output;
mod plan;
mod recovery;
mod registry;
mod sent;
mod sizing;
mod step_prompt;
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
pub use registry::{AgentDefinition, AgentRegistry};
pub use sent::SentHistory;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::context::{CallStart, TurnContext};
use crate::domain::{
    Approval, CallProgress, Entry, Outcome, Progress, Question, ToolResult, now_ms,
};
use crate::fairness::{blocking, pace};
use crate::model::{Model, OutputFormat};
use crate::quotas::{QuotaError, TokenBudget};
use crate::tools::{Effect, Readiness, ToolOutput, ToolRoom, Toolset};

/// Reports of progress are saved together, this far apart, and those past the count are dropped.
const REPORT_INTERVAL: Duration = Duration::from_millis(250);
const MAX_WAITING_REPORTS: usize = 8;
/// The tokens that tools may take of a context whose size is not known.
const USUAL_TOOL_TOKENS: usize = 80_000;

pub struct Agent<'a> {
    pub definition: &'a AgentDefinition,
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
            pace().await;
            let readiness = |call: &_| self.readiness(turn, call);
            match plan::next_step(turn, self.definition.config.max_steps, readiness) {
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
                Step::Ask(call, question) => journal.append(self.pause(call, question)),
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
        let fallback = self.definition.fallback.as_ref();
        // Past a model's room for tools, each step offers those that the model has searched for.
        let room = tool_room(self.model, fallback);
        if self.tools.exceeds(room) {
            let (tools, history) = (self.tools.clone(), journal.history().await?);
            match blocking(move || tools.capped(room, history.iter())).await {
                Ok(capped) => self.tools = Arc::new(capped),
                Err(error) => {
                    let busy = Outcome::failed_because("The server is busy. Try again.", error);
                    journal.append(Entry::End(busy));
                    return Ok(());
                }
            }
        }
        let turn = Progress::of_last(journal.records());
        let schema = turn.and_then(|turn| turn.user.output_schema.clone());
        let output = turn
            .zip(schema.as_deref())
            .map(|(turn, schema)| OutputFormat {
                schema,
                expects_tools: self.tools.reaches_outside(),
                is_retry: turn.replies().any(|reply| reply.rejection.is_some()),
            });
        let meter = journal.meter();
        let step = ModelStep {
            output,
            caller: ModelCaller {
                model: self.model,
                budget: self.budget,
                meter: &meter,
                parent: self.context.span(),
            },
            fallback: fallback.filter(|fallback| !std::ptr::eq(*fallback, self.model)),
            system: self.system,
            has_personal_system: self.tools.has_personal_instructions(),
            tools: &self.tools.specs,
            toolset: &self.tools,
            may_call_tools,
            max_history_tokens: self.definition.config.max_history_tokens,
            workspace: self.context.workspace(),
        };
        self.model = step.run(journal).await?.unwrap_or(self.model);
        Ok(())
    }

    /// A write that already ran for a replaced message never runs again unasked.
    fn readiness(&self, turn: Progress, progress: &CallProgress) -> Readiness {
        let (name, replaced) = (&progress.call.name, turn.user.replaces.iter());
        let ran = replaced.flat_map(|replaced| &replaced.writes);
        let mut ran = ran.filter(|call| call.tool == *name).peekable();
        let is_repeat = progress.answer.is_none() && ran.peek().is_some();
        let mut approval = match self.tools.readiness(progress, &turn.user.supports) {
            Readiness::Run(Effect::Write) | Readiness::Ask(Question::ClientTool) if is_repeat => {
                Approval::default()
            }
            Readiness::Ask(Question::Approval(approval)) if is_repeat => approval,
            other => return other,
        };
        // The widget knows these sentences, and shows them in its own language.
        let warning = match ran.any(|call| call.had_arguments(&progress.call.arguments)) {
            true => "This already ran for the message that was replaced.",
            false => "This tool already ran, with other values, for the message that was replaced.",
        };
        let title = self.tools.title_of(name).unwrap_or(name);
        let question = (approval.description).unwrap_or_else(|| format!("Run {title} again?"));
        approval.description = Some(format!("{warning} {question}"));
        Readiness::Ask(Question::Approval(approval))
    }

    fn is_write(&self, turn: Progress, planned: &[PlannedCall]) -> bool {
        let calls = turn.calls();
        let mut planned = planned.iter().map(|planned| &calls[planned.place.index]);
        planned.any(|call| matches!(self.readiness(turn, call), Readiness::Run(Effect::Write)))
    }

    fn pause(&self, call: usize, question: Question) -> Entry {
        let expires_at = now_ms() + self.pause_time.as_millis() as i64;
        Entry::Paused {
            call,
            question,
            expires_at,
        }
    }

    /// The calls are joined in this task, where the task-local context reaches them.
    async fn run_calls(
        &self,
        journal: &mut impl Journal,
        calls: Vec<PlannedCall>,
    ) -> Result<(), Superseded> {
        let indexes = calls.iter().map(|planned| planned.place.index).collect();
        journal.append(Entry::Started { calls: indexes });
        journal.save().await?;
        let (progress, mut reports) = mpsc::channel(MAX_WAITING_REPORTS);
        let run = |planned| self.run_call(planned, progress.clone());
        let mut running: FuturesUnordered<_> = calls.into_iter().map(run).collect();
        let (mut finished, mut reported) = (Vec::new(), Vec::new());
        let mut next_report_at = Instant::now();
        loop {
            if finished.is_empty() {
                let report = async {
                    sleep_until(next_report_at).await;
                    reports.recv().await
                };
                tokio::select! {
                    done = running.next() => finished.extend(done),
                    report = report => reported.extend(report),
                }
            }
            reported.extend(std::iter::from_fn(|| reports.try_recv().ok()));
            for (call, message) in reported.drain(..) {
                journal.append(Entry::progress(call, &message));
                next_report_at = Instant::now() + REPORT_INTERVAL;
            }
            for (call, output) in finished.drain(..) {
                journal.append(self.entry_for(call, output));
            }
            // The last result shares its commit with the next step.
            if running.is_empty() {
                return Ok(());
            }
            // Calls go on during the save, since they may hold database connections that it needs.
            let mut saving = std::pin::pin!(journal.save());
            loop {
                tokio::select! {
                    saved = &mut saving => break saved?,
                    Some(done) = running.next() => finished.push(done),
                }
            }
        }
    }

    async fn run_call(
        &self,
        planned: PlannedCall,
        progress: mpsc::Sender<(usize, String)>,
    ) -> (usize, ToolOutput) {
        let PlannedCall {
            place,
            call,
            delivery,
        } = planned;
        let start = CallStart {
            id: call.id.clone(),
            place,
            delivery,
            progress: Some(progress),
        };
        let context = self.context.for_call(&call.name, start);
        (place.index, self.tools.run(&call, context).await)
    }

    fn entry_for(&self, call: usize, output: ToolOutput) -> Entry {
        if output.is_deferred {
            return self.pause(call, Question::Deferred);
        }
        let directive = self.context.drain_directive();
        Entry::Result(Box::new(ToolResult {
            directive,
            ..output.into_result(call)
        }))
    }
}

/// What both models take. A third of a prompt is kept for the instructions and the messages.
fn tool_room(model: &Model, fallback: Option<&Model>) -> ToolRoom {
    let tokens =
        |model: &Model| (model.max_prompt_tokens()).map_or(USUAL_TOOL_TOKENS, |all| all / 3 * 2);
    let other = fallback.unwrap_or(model);
    ToolRoom {
        tools: model.max_tools().min(other.max_tools()),
        tokens: tokens(model).min(tokens(other)),
    }
}
