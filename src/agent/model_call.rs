//! One call of a model, measured, traced and charged. Steps, summaries and titles all come here.

use std::time::Instant;

use crate::domain::{Channel, Reply};
use crate::model::{Message, Model, ModelError, Prompt, PromptSource};
use crate::quotas::TokenBudget;
use crate::telemetry::{METRICS, Span};

/// Errs on the side of too many tokens, since we have no tokenizer.
pub(super) const BYTES_PER_TOKEN: usize = 3;
pub(super) const TOKENS_PER_IMAGE: usize = 1000;

/// The prompt is charged by estimate before it is sent, so neither a cancel nor a crash makes it
/// free. The provider's report then corrects the charge. Whoever drops this future charges the
/// text that had been streamed.
pub async fn call_model(
    model: &Model,
    budget: &TokenBudget,
    parent: &Span,
    prompt: &impl PromptSource,
    tokens: &mut (dyn FnMut(Channel, &str) + Send),
) -> Result<Reply, ModelError> {
    let advance = match budget.is_unlimited() {
        true => 0,
        false => prompt.lend(estimate_prompt),
    };
    budget.charge(advance).await;
    let (began, mut streamed) = (Instant::now(), 0);
    let span = parent.model_span(model.provider_name(), model.id());
    let mut count_and_stream = |channel, token: &str| {
        streamed += token.len();
        tokens(channel, token);
    };
    let outcome = Box::pin(model.reply(prompt, &mut count_and_stream)).await;
    METRICS.models.record(model.id(), began, outcome.is_err());
    let owed = match &outcome {
        Ok(Reply {
            usage: Some(usage), ..
        }) => {
            for (kind, attribute, count) in [
                ("prompt", "gen_ai.usage.input_tokens", usage.prompt_tokens),
                (
                    "completion",
                    "gen_ai.usage.output_tokens",
                    usage.completion_tokens,
                ),
            ] {
                let counter = METRICS.tokens.get_or_create(&[("kind", kind)]);
                counter.inc_by(count);
                span.set(attribute, || count.cast_signed());
            }
            match i64::try_from(usage.tokens()).unwrap_or(i64::MAX) {
                // Some servers report zeros for what they do not count.
                0 => estimate_tokens(streamed),
                reported => reported - advance,
            }
        }
        Ok(reply) => estimate_tokens(streamed + argument_bytes(reply)),
        Err(error) => {
            span.fail("model_error");
            tracing::warn!(model = model.id(), %error, "a model call failed");
            estimate_tokens(streamed)
        }
    };
    budget.charge(owed).await;
    outcome
}

/// The tokens that this many bytes of text are charged as.
pub fn estimate_tokens(bytes: usize) -> i64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as i64
}

fn estimate_prompt(prompt: &Prompt) -> i64 {
    let image_bytes = TOKENS_PER_IMAGE * BYTES_PER_TOKEN;
    let messages = prompt.messages.iter().map(|message| match message {
        Message::User { text, images, note } => {
            text.len() + note.len() + images.len() * image_bytes
        }
        Message::Assistant(reply) => reply.parts.len() + argument_bytes(reply),
        Message::Result {
            content, images, ..
        } => content.len() + images.len() * image_bytes,
    });
    estimate_tokens(prompt.system.len() + prompt.tools.weight() + messages.sum::<usize>())
}

fn argument_bytes(reply: &Reply) -> usize {
    reply.calls.iter().map(|call| call.arguments.len()).sum()
}
