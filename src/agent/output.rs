//! An answer that must fit the client's JSON Schema: what the model is told, and the check.

use crate::domain::{Reply, Stop};
use crate::tools::output_problems;

/// How many answers the model may give before the turn fails.
pub(super) const MAX_ATTEMPTS: usize = 3;

pub(super) fn instruction(schema: &str) -> String {
    format!(
        "[Your final answer must be one JSON value that fits this JSON Schema, with no other text. You may call tools first.]\n{schema}"
    )
}

pub(super) fn correction(problems: &str) -> String {
    format!(
        "[That answer does not fit the JSON Schema: {problems}. Give the whole answer again, as JSON and nothing else.]"
    )
}

/// Why the reply cannot be the turn's answer. `None` when it fits, or is not meant as the answer.
pub(super) async fn problems(schema: &str, reply: &Reply) -> Option<String> {
    match reply.stop {
        _ if !reply.calls.is_empty() => return None,
        Stop::Continue => return None,
        // Half of a number or of a list of words can be valid JSON too.
        Stop::Length | Stop::Refused | Stop::Interrupted => {
            return Some("it was cut off".to_owned());
        }
        Stop::Finished => {}
    }
    let checked = output_problems(schema, Some(reply.parts.text().into_owned())).await;
    checked.unwrap_or_else(|error| Some(format!("it could not be checked: {error}")))
}
