//! The events that a journal entry stands for. They depend on the journal alone, so a replay gives
//! what the live stream gave, and their order never depends on scheduling.

use crate::domain::{Answer, Entry, Outcome, Progress, Question, ToolCall, ToolResult};

pub enum TurnEvent<'a> {
    Accepted,
    Reset,
    Asked {
        call: &'a ToolCall,
        question: &'a Question,
        expires_at: i64,
    },
    Answered(&'a ToolCall, &'a Answer),
    Call(&'a ToolCall),
    Progress(&'a ToolCall, &'a str),
    Result(&'a ToolCall, &'a ToolResult),
    Ended(&'a Outcome),
}

/// The events of the turn's last record. A reply's tokens are left to the cursor.
pub(super) fn of_last_record(turn: Progress<'_>) -> Vec<TurnEvent<'_>> {
    let call = |index: usize| turn.calls().get(index).map(|progress| progress.call);
    let own = match &turn.last().entry {
        Entry::User(_) => return vec![TurnEvent::Accepted],
        Entry::End(outcome) => return vec![TurnEvent::Ended(outcome)],
        Entry::Reply(_) | Entry::Summary { .. } => return Vec::new(),
        // Only a model step can have lost tokens; one that called tools was saved whole.
        Entry::Resumed { .. } | Entry::Retried => {
            let was_in_model_step = turn.calls().iter().all(|call| call.result.is_some());
            was_in_model_step.then_some(TurnEvent::Reset)
        }
        Entry::Paused {
            call: index,
            question,
            expires_at,
        } => call(*index).map(|call| TurnEvent::Asked {
            call,
            question,
            expires_at: *expires_at,
        }),
        Entry::Answered(answer) => call(answer.call).map(|call| TurnEvent::Answered(call, answer)),
        Entry::Progress {
            call: index,
            message,
        } => call(*index).map(|call| TurnEvent::Progress(call, message)),
        Entry::Started { .. } | Entry::Result(_) => None,
    };
    let before = Progress {
        records: &turn.records[..turn.records.len() - 1],
        ..turn
    };
    let new_activity = tool_activity(turn)
        .into_iter()
        .skip(tool_activity(before).len());
    own.into_iter().chain(new_activity).collect()
}

/// Calls may run side by side, but clients pair them by order: a call, its result, the next call.
fn tool_activity(turn: Progress<'_>) -> Vec<TurnEvent<'_>> {
    let mut events = Vec::new();
    for progress in turn.calls() {
        if progress.has_begun() {
            events.push(TurnEvent::Call(progress.call));
        }
        match progress.result {
            Some(result) => events.push(TurnEvent::Result(progress.call, result)),
            None => break,
        }
    }
    events
}
