//! One call of a model, measured, traced and charged. Steps, summaries and titles all come here.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use futures_util::FutureExt;

use crate::domain::{Channel, Parts, Reply, Stop, Usage};
use crate::model::{BYTES_PER_TOKEN, Model, ModelError, PromptSource, Retries, TextPrompt};
use crate::quotas::TokenBudget;
use crate::telemetry::{METRICS, Span};

/// A model, with the budget that pays for its calls and the span that they belong to.
#[derive(Clone, Copy)]
pub struct ModelCaller<'a> {
    pub model: &'a Model,
    pub budget: &'a TokenBudget,
    pub parent: &'a Span,
}

impl ModelCaller<'_> {
    /// The prompt is charged by estimate before it is sent, so neither a cancel nor a crash makes
    /// it free. The provider's report then corrects the charge. Whoever drops this future charges
    /// the text that had been streamed.
    pub(super) async fn call(
        self,
        prompt: &impl PromptSource,
        retries: &mut Retries,
        tokens: &mut (dyn FnMut(Channel, &str) + Send),
    ) -> Result<Reply, ModelError> {
        let Self {
            model,
            budget,
            parent,
        } = self;
        let advance = match budget.is_unlimited() {
            true => 0,
            false => prompt.with_prompt(|prompt| prompt.estimated_tokens()) as i64,
        };
        budget.charge(advance).await;
        let (began, mut streamed) = (Instant::now(), 0);
        let span = parent.model_span(model.provider_name(), model.id());
        let mut count_and_stream = |channel, token: &str| {
            streamed += token.len();
            tokens(channel, token);
        };
        let calls = UnchargedCalls {
            budget,
            bytes: AtomicUsize::new(0),
        };
        let outcome =
            Box::pin(model.reply(prompt, retries, &mut count_and_stream, &calls.bytes)).await;
        METRICS.models.record(model.id(), began, outcome.is_err());
        let (usage, is_free) = match &outcome {
            Ok(reply) => (reply.usage, false),
            Err(error) => {
                span.fail("model_error");
                tracing::warn!(model = model.id(), %error, "a model call failed");
                (error.usage, error.is_free)
            }
        };
        let written = estimate_tokens(streamed + calls.bytes.swap(0, Ordering::Relaxed));
        // Some servers report zeros for what they do not count.
        let owed = match usage.filter(|usage| usage.tokens() > 0) {
            Some(usage) => {
                report(usage, &span);
                // A stream that broke off has reported only its prompt.
                let unreported = if outcome.is_err() { written } else { 0 };
                let reported = i64::try_from(usage.tokens()).unwrap_or(i64::MAX);
                (reported - advance).saturating_add(unreported)
            }
            None if is_free => written - advance,
            None => written,
        };
        budget.charge(owed).await;
        outcome
    }

    /// Asks for one text that nobody watches being written. A blank or refused one is `None`.
    pub async fn complete(
        self,
        prompt: &TextPrompt<'_>,
        retries: &mut Retries,
    ) -> Result<(Option<String>, Option<Usage>), ModelError> {
        loop {
            let mut parts = Parts::default();
            let mut collect = |channel, token: &str| parts.push(channel, token);
            match self.call(prompt, retries, &mut collect).await {
                Ok(reply) => {
                    let text = parts.text().trim().to_owned();
                    let is_usable = !text.is_empty() && reply.stop != Stop::Refused;
                    return Ok((is_usable.then_some(text), reply.usage));
                }
                Err(ModelError {
                    retry_in: Some(wait),
                    ..
                }) => tokio::time::sleep(wait).await,
                Err(error) => return Err(error),
            }
        }
    }
}

/// Charges the tool calls that had arrived when a cancel dropped the reply. No client sees them.
struct UnchargedCalls<'a> {
    budget: &'a TokenBudget,
    bytes: AtomicUsize,
}

impl Drop for UnchargedCalls<'_> {
    fn drop(&mut self) {
        // A charge goes on by itself once it has been polled.
        self.budget
            .charge(estimate_tokens(*self.bytes.get_mut()))
            .now_or_never();
    }
}

fn report(usage: Usage, span: &Span) {
    for (kind, attribute, count) in [
        ("prompt", "gen_ai.usage.input_tokens", usage.prompt_tokens),
        (
            "completion",
            "gen_ai.usage.output_tokens",
            usage.completion_tokens,
        ),
    ] {
        METRICS
            .tokens
            .get_or_create(&[("kind", kind)])
            .inc_by(count);
        span.set(attribute, || count.cast_signed());
    }
}

/// The tokens that this many bytes of text are charged as.
pub fn estimate_tokens(bytes: usize) -> i64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as i64
}
