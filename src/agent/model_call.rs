//! One call of a model, measured, traced and charged. Steps, summaries and titles all come here.

use std::time::Instant;

use futures_util::FutureExt;

use crate::domain::{Meter, Reply, Stop, Usage};
use crate::model::{
    BYTES_PER_TOKEN, Model, ModelError, PromptSource, Retries, TextPrompt, TokenSink,
};
use crate::quotas::TokenBudget;
use crate::telemetry::{METRICS, Span};

/// A model, with the budget that pays for its calls, the meter that counts them for the operator,
/// and the span that they belong to.
#[derive(Clone, Copy)]
pub struct ModelCaller<'a> {
    pub model: &'a Model,
    pub budget: &'a TokenBudget,
    pub meter: &'a Meter,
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
        sink: &TokenSink,
    ) -> Result<Reply, ModelError> {
        let Self {
            model,
            budget,
            meter,
            parent,
        } = self;
        let advance = prompt.estimated_tokens() as u64;
        budget.charge(advance.cast_signed()).await;
        let began = Instant::now();
        let span = parent.model_span(model.provider_name(), model.id());
        let mut open = OpenCall {
            caller: self,
            prompt_tokens: advance,
            sink,
            is_closed: false,
        };
        let outcome = model.reply(prompt, retries, sink).await;
        open.is_closed = true;
        let written = open.written_tokens();
        METRICS.models.record(model.id(), began, outcome.is_err());
        let (usage, is_free) = match &outcome {
            Ok(reply) => (reply.usage, false),
            Err(error) => {
                span.fail("model_error");
                tracing::warn!(model = model.id(), %error, "a model call failed");
                (error.usage, error.is_free)
            }
        };
        // Some servers report zeros for what they do not count.
        let used = match usage.filter(|usage| usage.tokens() > 0) {
            Some(usage) => {
                report(usage, &span);
                // A stream that broke off may have reported only its prompt.
                let written = if outcome.is_err() { written } else { 0 };
                usage.plus(model.priced(0, written.saturating_sub(usage.completion_tokens)))
            }
            None => {
                let mut estimate = model.priced(if is_free { 0 } else { advance }, written);
                estimate.cost_usd = usage.and_then(|usage| usage.cost_usd).or(estimate.cost_usd);
                estimate
            }
        };
        meter.add(model.id(), used);
        let tokens = i64::try_from(used.tokens()).unwrap_or(i64::MAX);
        budget.charge(tokens - advance.cast_signed()).await;
        outcome
    }

    /// Asks for one text that nobody watches being written. A blank or refused one is `None`.
    pub async fn complete(
        self,
        prompt: &TextPrompt<'_>,
        retries: &mut Retries,
    ) -> Result<(Option<String>, Option<Usage>), ModelError> {
        loop {
            let (sink, parts) = TokenSink::collecting();
            match self.call(prompt, retries, &sink).await {
                Ok(reply) => {
                    let text = parts.lock().text().trim().to_owned();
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

/// Accounts for a call that a cancel drops before its provider has reported anything.
struct OpenCall<'a> {
    caller: ModelCaller<'a>,
    prompt_tokens: u64,
    sink: &'a TokenSink,
    is_closed: bool,
}

impl OpenCall<'_> {
    fn written_tokens(&self) -> u64 {
        estimate_tokens(self.sink.token_bytes() + self.sink.call_bytes()).cast_unsigned()
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if self.is_closed {
            return;
        }
        let ModelCaller {
            model,
            budget,
            meter,
            ..
        } = self.caller;
        // No client sees the tool calls that had arrived, so nobody else can charge them. A charge
        // goes on by itself once it has been polled.
        let unseen = estimate_tokens(self.sink.call_bytes());
        budget.charge(unseen).now_or_never();
        let used = model.priced(self.prompt_tokens, self.written_tokens());
        meter.add(model.id(), used);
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
