//! The finish reasons of every API. Gateways pass on each other's, so there is one list.

use crate::domain::Stop;

/// `Stop::Interrupted` for a failure, and for any reason that is not known to be a success.
pub fn stop_for(reason: &str) -> Option<Stop> {
    // Gemini adds a detail, as in `content_filter: RECITATION`.
    let name = reason.split(':').next().unwrap_or_default().trim();
    Some(match name.to_ascii_lowercase().as_str() {
        "" | "null" => return None,
        "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "complete" | "tool_calls"
        | "tool_call" | "tool_use" | "function_call" => Stop::Finished,
        "length"
        | "model_length"
        | "max_tokens"
        | "max_output_tokens"
        | "model_context_window_exceeded" => Stop::Length,
        "content_filter"
        | "content_filtered"
        | "refusal"
        | "safety"
        | "recitation"
        | "blocklist"
        | "prohibited_content"
        | "spii"
        | "image_safety"
        | "sensitive"
        | "guardrail_intervened"
        | "error_toxic" => Stop::Refused,
        "pause_turn" => Stop::Continue,
        _ => Stop::Interrupted,
    })
}
