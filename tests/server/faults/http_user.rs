//! The same user over `/v1/turns`: it drops its streams at random, and repeats what got no reply.

use std::time::Duration;

use super::Run;
use super::seen::Seen;
use crate::support::*;

/// Follows one turn to its end. Also gives how often the stream was dropped or broke.
pub async fn take_turn(
    run: &Run,
    random: &mut fastrand::Rng,
    send: Value,
    mut cancel_after: Option<usize>,
) -> (Seen, usize) {
    let (mut seen, mut disconnects) = (Seen::default(), 0);
    while seen.end.is_none() {
        let turn = json!({"turnId": seen.turn_id});
        let (path, body) = match &seen.waiting_call {
            _ if seen.turn_id.is_null() => ("/v1/turns".to_owned(), send.clone()),
            _ if cancel_after == Some(0) => (turn_path(&turn, "/cancel"), json!({})),
            // A repeated answer must be the same answer.
            Some(("submit_tool_result", call)) => (
                turn_path(&turn, "/answer"),
                json!({"callId": call, "result": "seen"}),
            ),
            Some((_, call)) => (
                turn_path(&turn, "/answer"),
                json!({"callId": call, "approved": send["message"].as_str().is_some_and(|text| !text.ends_with('7'))}),
            ),
            None if random.bool() => ("/v1/turns".to_owned(), send.clone()),
            None => (turn_path(&turn, ""), Value::Null),
        };
        let after = (!seen.turn_id.is_null()).then_some(seen.seq);
        let Some(mut events) = run.open(&path, &body, after).await else {
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        while random.u8(..100) >= 4
            && let Some(event) = run.unless_silent(events.try_next()).await.flatten()
        {
            if event.get("seq").is_none() {
                assert!(
                    super::PASSING
                        .iter()
                        .any(|code| event["error"]["code"] == *code),
                    "{event}"
                );
                break;
            }
            seen.take(&event);
            let was_due = cancel_after == Some(0);
            cancel_after = cancel_after.map(|events| events.saturating_sub(1));
            if cancel_after == Some(0) && !was_due {
                break;
            }
        }
        disconnects += usize::from(seen.end.is_none() && seen.waiting_call.is_none());
    }
    (seen, disconnects)
}
