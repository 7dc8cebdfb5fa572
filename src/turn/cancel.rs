//! Ending a turn at the user's wish, whether it runs here, runs elsewhere, waits or is orphaned.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::question::OpenQuestion;
use crate::agent::Journal;
use crate::domain::{ConversationId, Decision, Entry, Outcome, Position, Question};
use crate::journal::{Conversation, ConversationCache, Follower, StopReason, Writer};
use crate::store::StoreError;
use crate::tools::output_of_answer;

/// A runner stops at once unless it cannot save.
const STOP_TIME: Duration = Duration::from_secs(5);
/// After this we end another replica's turn ourselves, which fences that replica out.
const REMOTE_STOP_TIME: Duration = Duration::from_secs(2);

/// The turn that was active and has now ended, and where its end stands. `ask_remote_runner` says
/// whether another process runs the turn and has heard. With `only`, any other turn is left alone.
/// The future must be run to its end.
pub async fn cancel<F: Future<Output = bool>>(
    cache: &Arc<ConversationCache>,
    conversation: &Arc<Conversation>,
    only: Option<Position>,
    ask_remote_runner: impl FnOnce(Position) -> F,
) -> Result<Option<(Position, Position)>, StoreError> {
    let _gate = conversation.lock_gate_to_cancel().await;
    cache.catch_up(conversation).await?;
    let active = conversation.active_turn();
    let Some(turn) = active.filter(|turn| only.is_none_or(|only| only == *turn)) else {
        return Ok(None);
    };
    let follower = Follower::new(conversation.clone());
    // The runner writes the end itself, because only it has all of the partial answer.
    if conversation.stop_runner(StopReason::Cancel) {
        let stopped = timeout(STOP_TIME, follower.until(|tail| !tail.runs_here())).await;
        stopped.map_err(|_| StoreError::failed("a cancelled turn could not be saved"))?;
    } else if ask_remote_runner(turn).await {
        let ended = follower.until(|tail| tail.head().active_turn != Some(turn));
        let _ = timeout(REMOTE_STOP_TIME, ended).await;
    }
    while conversation.active_turn() == Some(turn) {
        let mut writer = Writer::open(cache, conversation).await?;
        if writer.head().active_turn != Some(turn) {
            break;
        }
        append_cancellation(&mut writer);
        match writer.commit().await {
            Ok(()) | Err(StoreError::Conflict) => {}
            Err(failure) => return Err(failure),
        }
    }
    let records = cache.turn(conversation, turn).await?;
    Ok(records.last().map(|end| (turn, end.position)))
}

/// Ends a waiting turn for the next message. The result that it waits for is kept if it is among
/// `results`, but the model is not called for it.
pub(super) fn end_for_next_message(
    writer: &mut Writer,
    conversation: ConversationId,
    results: &[(String, Decision)],
) {
    let open = writer.active_turn().and_then(OpenQuestion::of);
    let open = open.filter(|open| open.question == Question::ClientTool);
    let settled = open.and_then(|open| {
        let call_id = conversation.part_id(open.turn, &open.call.id);
        let (_, decision) = results.iter().find(|(id, _)| *id == call_id)?;
        let result = output_of_answer(&open.question, decision)?.into_result(open.index);
        Some((open.answer(decision.clone(), None), result))
    });
    let Some((answer, result)) = settled else {
        return append_cancellation(writer);
    };
    writer.append(answer);
    writer.append(Entry::Result(Box::new(result)));
    writer.append(Entry::End(Outcome::Cancelled));
}

/// Ends a turn that nobody here is running.
fn append_cancellation(writer: &mut Writer) {
    let Some(turn) = writer.active_turn() else {
        return;
    };
    writer.append(match OpenQuestion::of(turn) {
        Some(open) => open.answer(Decision::Declined, None),
        None => Entry::Resumed { crashed: false },
    });
    writer.append(Entry::End(Outcome::Cancelled));
}
