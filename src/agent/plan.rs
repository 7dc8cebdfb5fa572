//! Chooses a turn's next step from what its journal says.

use super::output::MAX_ATTEMPTS;
use crate::domain::{
    CallProgress, CallRef, CallStatus, Decision, Outcome, Progress, Question, Reply, Stop,
    ToolCall, ToolResult, byte_size,
};
use crate::tools::{Effect, Readiness};

const MAX_PARALLEL_CALLS: usize = 16;
/// A turn is held in memory whole. These are millions of tokens, which only a flood of results reaches.
const MIN_TURN_BYTES: usize = 8 << 20;
const TURN_BYTES_PER_STEP: usize = 64 << 10;

pub(super) enum Step {
    CallModel {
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

pub(super) struct PlannedCall {
    pub place: CallRef,
    pub call: ToolCall,
    /// What a deferred tool has posted.
    pub delivery: Option<Decision>,
}

pub(super) fn next_step<'a>(
    turn: Progress<'a>,
    max_steps: usize,
    readiness: impl Fn(&CallProgress<'a>) -> Readiness,
) -> Step {
    if turn.outcome().is_some() || turn.waiting().is_some() {
        return Step::Stop;
    }
    let steps = turn.replies().count();
    let call_model = Step::CallModel {
        may_call_tools: steps + 1 < max_steps,
    };
    let Some((record, reply, calls)) = turn.steps().next_back() else {
        return call_model;
    };
    if let (Some(problems), Stop::Finished) = (&reply.rejection, reply.stop) {
        let attempts = turn.replies().filter(|reply| reply.rejection.is_some());
        return match attempts.count() < MAX_ATTEMPTS {
            true => call_model,
            false => Step::End(Outcome::failed(format!(
                "The answer did not fit `outputSchema` in {MAX_ATTEMPTS} attempts: {problems}."
            ))),
        };
    }
    if calls.is_empty() && reply.stop != Stop::Continue {
        let is_lookup = |call: &_| {
            matches!(
                readiness(call),
                Readiness::Run(Effect::ReadOnly | Effect::Workspace)
            )
        };
        let has_acted = || {
            let mut calls = turn.steps().flat_map(|(_, _, calls)| calls);
            turn.directive().is_some()
                || calls.any(|call| call.status() == CallStatus::Done && !is_lookup(&call))
        };
        return Step::End(outcome_of(reply, has_acted));
    }
    if steps >= max_steps {
        return Step::End(Outcome::failed_because(
            "The assistant needed too many steps for this. Ask for less at a time, or tell it to go on.",
            format!(
                "The model was still calling tools at the step limit of {max_steps} (`max_steps`)."
            ),
        ));
    }

    let mut open = calls
        .iter()
        .enumerate()
        .filter(|(_, call)| call.result.is_none());
    let next = open.next();
    // A call that is under way gets its result first, so that the model learns what it did.
    let is_under_way = next.is_some_and(|(_, call)| call.started || call.answer.is_some());
    if !is_under_way && let Some(failure) = failure_if_too_large(turn, max_steps) {
        return Step::End(failure);
    }
    let Some((index, first)) = next else {
        return call_model;
    };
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
    let planned = [(index, first)]
        .into_iter()
        .chain(companions)
        .map(|(index, progress)| PlannedCall {
            place: CallRef {
                reply: record.position,
                index,
            },
            call: progress.call.clone(),
            delivery: progress.delivery.cloned(),
        });
    Step::Run(planned.collect())
}

fn failure_if_too_large(turn: Progress, max_steps: usize) -> Option<Outcome> {
    let max_bytes = MIN_TURN_BYTES.max(max_steps.saturating_mul(TURN_BYTES_PER_STEP));
    let bytes = turn.weight();
    (bytes > max_bytes).then(|| {
        let limit = byte_size(max_bytes as u64);
        Outcome::failed_because(
            "The assistant gathered too much for one answer. Ask for less at a time, or tell it to go on.",
            format!("The turn's text passed the limit of {limit}, which grows with `max_steps`."),
        )
    })
}

/// How a turn ends with this last reply. Text that the output limit or a filter cut short is
/// delivered with its `stopReason`. What earlier steps said is no answer.
fn outcome_of(reply: &Reply, has_acted: impl FnOnce() -> bool) -> Outcome {
    let has_text = reply.rejection.is_none() && !reply.parts.text().trim().is_empty();
    match reply.stop {
        Stop::Interrupted | Stop::Continue => {
            Outcome::failed("The answer broke off before its end. Try again.")
        }
        _ if has_text => Outcome::Completed,
        Stop::Refused => Outcome::failed("The assistant refused this message."),
        Stop::Length => Outcome::failed_because(
            "The assistant ran out of room before it answered. Ask for less at a time.",
            "The model used up its output limit before it answered. Raise `max_output_tokens`.",
        ),
        // After a write, or a file that was sent, silence can be the whole answer.
        Stop::Finished if has_acted() => Outcome::Completed,
        Stop::Finished => Outcome::failed("The assistant gave no answer. Try again."),
    }
}
