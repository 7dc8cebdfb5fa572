//! Runs a turn in its own task, from wherever its journal stands until it ends or pauses.

use std::borrow::Cow;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tracing::Instrument;

use super::log::{Run, StopReason};
use super::writer::Writer;
use super::{TurnError, titles};
use crate::agent::{Agent, Journal, Superseded, estimate_tokens};
use crate::context::TurnContext;
use crate::domain::{Entry, Outcome, Progress};
use crate::quotas::{Permit, TokenBudget};
use crate::telemetry::METRICS;

/// The caller holds the conversation's gate, and has just committed a step of the active turn.
pub(super) async fn spawn(writer: Writer, permit: Option<Permit>) {
    let Some(turn) = writer.active_turn() else {
        return;
    };
    let (turns, conversation) = (writer.turns.clone(), writer.conversation.clone());
    let permit = match permit {
        Some(permit) => Some(permit),
        None => turns.quotas.continue_turn(&turn.user.caller).await,
    };
    let (stop, stopped) = oneshot::channel();
    let since = writer.head.length;
    {
        let mut log = conversation.log();
        // Another replica has ended or taken the turn since that commit.
        if log.head.length > since || log.deleted {
            return;
        }
        log.run = Some(Run {
            since,
            stop: Some(stop),
            _permit: permit,
        });
    }
    if turns.halted.is_cancelled() {
        conversation.stop_runner(StopReason::Shutdown);
    }
    let turn_id = conversation.id.entry_id(turn.first().position);
    let span = tracing::warn_span!("turn", conversation = %conversation.id, turn = %turn_id);
    turns
        .runners
        .spawn(Box::pin(run(writer, stopped)).instrument(span));
}

async fn run(mut writer: Writer, stopped: oneshot::Receiver<StopReason>) {
    let (turns, conversation) = (writer.turns.clone(), writer.conversation.clone());
    let since = writer.head.length;
    let Some(turn) = writer.active_turn() else {
        return;
    };
    let budget = turns.quotas.token_budget(&turn.user.caller);
    METRICS.running_turns.inc();
    let cut_short = tokio::select! {
        biased;
        reason = stopped => match reason {
            Ok(StopReason::Cancel) => Some(Outcome::Cancelled),
            // The turn has ended or paused, or it is another process's to go on with.
            Ok(StopReason::Shutdown) | Err(_) => None,
        },
        ran = AssertUnwindSafe(run_agent(&mut writer, &budget)).catch_unwind() => match ran {
            Ok(Ok(_)) => None,
            Ok(Err(unfit)) => Some(Outcome::failed_because("The assistant's set-up has changed, so this turn cannot go on.", unfit)),
            Err(_) => Some(Outcome::failed("The server hit an internal error in this turn.")),
        },
    };
    let said = writer.streamed();
    if matches!(writer.active_turn(), Some(turn) if turn.waiting().is_none()) {
        budget.charge(estimate_tokens(said.len())).await;
    }
    if let Some(outcome) = cut_short
        && writer.active_turn().is_some()
    {
        if !said.is_empty() {
            writer.note(Entry::interrupted(said));
        }
        writer.note(Entry::End(outcome));
    }
    let saved = writer.save().await;
    conversation.update(|log| {
        log.run.take_if(|run| run.since == since);
        log.forget_before(log.head.window_start);
    });
    METRICS.running_turns.dec();
    turns.conversations.touch(&conversation);

    let Some(turn) = Progress::of_last(writer.records()) else {
        return;
    };
    if saved.is_ok() && turn.outcome() == Some(&Outcome::Completed) {
        titles::title_in_background(&turns, &conversation, turn);
    }
}

/// The outer error says that the settings no longer allow this turn, as may happen after a restart.
async fn run_agent(
    writer: &mut Writer,
    budget: &TokenBudget,
) -> Result<Result<(), Superseded>, TurnError> {
    let (turns, conversation) = (writer.turns.clone(), writer.conversation.id);
    turns.mcp.first_connections().await;
    let turn = writer.active_turn().ok_or(TurnError::NoTurn)?;
    let user = turn.user;
    let profile = turns
        .roster
        .find(&user.agent_id, &user.caller)
        .ok_or(TurnError::NoAgent)?;
    let model = profile.model(user.model.as_deref()).or(profile.model(None));
    let instructions = &profile.config.instructions;
    let system = match &user.skill {
        Some(skill) => Cow::Owned(format!(
            "{instructions}\n\n{}",
            turns.skills.body(skill).await?
        )),
        None => Cow::Borrowed(instructions),
    };
    let span = turns.traces.agent_span(&profile.config.name);
    span.set("gen_ai.conversation.id", || conversation.to_string());
    span.set("turnwire.turn.id", || {
        conversation.entry_id(turn.first().position).to_string()
    });
    let directive = turn.directive().cloned();
    let agent = Agent {
        profile,
        model: model.ok_or(TurnError::NoAgent)?,
        tools: profile.tools(&user.caller),
        system: &system,
        context: TurnContext::new(turns.files.of(conversation), user, directive, span.clone()),
        pause_time: turns.limits.pause_time,
        budget,
    };
    let ran = agent.run(writer).await;
    if let Some(Outcome::Failed(_)) =
        Progress::of_last(writer.records()).and_then(Progress::outcome)
    {
        span.fail("agent_error");
    }
    Ok(ran)
}
