//! Chooses a turn's next step from what its journal says.

use super::{Agent, PlannedCall};
use crate::domain::{Outcome, Progress, Question, Stop, ToolResult};
use crate::tools::{Effect, Readiness};

const MAX_PARALLEL_CALLS: usize = 16;

pub(super) enum Step {
    Think {
        may_call_tools: bool,
    },
    Run(Vec<PlannedCall>),
    /// A call gets its result without running.
    Settle(ToolResult),
    Ask(usize, Question),
    End(Outcome),
    /// The turn has ended, or waits for the user.
    Stop,
}

impl Agent<'_> {
    pub(super) fn plan(&self, turn: Progress) -> Step {
        if turn.outcome().is_some() || turn.waiting().is_some() {
            return Step::Stop;
        }
        let max_steps = self.profile.config.max_steps;
        let steps = turn.replies().count();
        let think = Step::Think {
            may_call_tools: steps + 1 < max_steps,
        };
        let Some((record, reply, calls)) = turn.steps().next_back() else {
            return think;
        };
        if calls.is_empty() && reply.stop != Stop::Continue {
            return Step::End(match reply.stop {
                _ if !turn.texts().is_empty() => Outcome::Completed,
                Stop::Refused => Outcome::failed("The model's provider refused to answer."),
                Stop::Length => Outcome::failed(
                    "The model used up its output limit before it answered. Raise `max_output_tokens`.",
                ),
                // After a tool's work, such as sending a file, silence can be the whole answer.
                _ if steps > 1 => Outcome::Completed,
                _ => Outcome::failed("The model gave no answer. Try again."),
            });
        }
        if steps >= max_steps {
            return Step::End(Outcome::failed(format!(
                "The model was still calling tools at the step limit of {max_steps} (`max_steps`)."
            )));
        }

        let mut open = calls
            .iter()
            .enumerate()
            .filter(|(_, call)| call.result.is_none());
        let Some((index, first)) = open.next() else {
            return think;
        };
        let readiness = |call| self.tools.readiness(call, &turn.user.supports);
        let companions = match readiness(first) {
            Readiness::Ask(question) => return Step::Ask(index, question),
            Readiness::Settled(output) => return Step::Settle(output.into_result(index)),
            Readiness::Run(Effect::ReadOnly) => MAX_PARALLEL_CALLS - 1,
            // A later call may depend on what this one changes.
            Readiness::Run(_) => 0,
        };
        let companions = open
            .take(companions)
            .take_while(|(_, call)| matches!(readiness(call), Readiness::Run(Effect::ReadOnly)));
        let reply_id = self
            .context
            .workspace()
            .conversation
            .entry_id(record.position);
        let planned = [(index, first)]
            .into_iter()
            .chain(companions)
            .map(|(index, progress)| PlannedCall {
                index,
                call: progress.call.clone(),
                key: format!("{reply_id}-{index}"),
            });
        Step::Run(planned.collect())
    }
}
