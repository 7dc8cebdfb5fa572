//! Token counts, what they cost, and the usage report of both OpenAI APIs.

use serde::Deserialize;

use super::fields::Raw;
use crate::config::Prices;
use crate::domain::Usage;

/// What a write to the prompt cache costs against plain input, by how long it is kept.
const CACHE_WRITE_RATE: f64 = 1.25;
const ONE_HOUR_RATE: f64 = 2.0;
const TWELVE_HOUR_RATE: f64 = 2.5;

/// Running totals: the last report wins.
#[derive(Default)]
pub struct TokenCounts {
    /// Cached tokens included.
    pub prompt: u64,
    pub cache_read: u64,
    /// Includes the two counts below.
    pub cache_written: u64,
    pub cache_written_for_1h: u64,
    pub cache_written_for_12h: u64,
    pub completion: u64,
    pub cost_usd: Option<f64>,
}

/// Keeps `total` when a later report leaves it out, or gives zero in its place.
pub fn update(total: &mut u64, reported: Option<u64>) {
    *total = reported.filter(|count| *count > 0).unwrap_or(*total);
}

impl TokenCounts {
    pub fn usage(&self, prices: Option<Prices>) -> Option<Usage> {
        let has_tokens = self.prompt > 0 || self.completion > 0;
        let priced = prices
            .filter(|_| has_tokens)
            .map(|prices| self.cost(prices));
        let reported = self
            .cost_usd
            .filter(|cost| cost.is_finite() && *cost >= 0.0);
        let cost_usd = priced.or(reported);
        (has_tokens || cost_usd.is_some()).then_some(Usage {
            prompt_tokens: self.prompt,
            completion_tokens: self.completion,
            cost_usd,
        })
    }

    fn cost(&self, prices: Prices) -> f64 {
        let cached = self.cache_read.saturating_add(self.cache_written);
        let input = self.prompt.saturating_sub(cached) as f64
            + self.cache_written as f64 * CACHE_WRITE_RATE
            + self.cache_written_for_1h as f64 * (ONE_HOUR_RATE - CACHE_WRITE_RATE)
            + self.cache_written_for_12h as f64 * (TWELVE_HOUR_RATE - CACHE_WRITE_RATE);
        let cached_input = self.cache_read as f64 * prices.cached_input.unwrap_or(prices.input);
        (input * prices.input + cached_input + self.completion as f64 * prices.output) / 1e6
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report<'a> {
    prompt_tokens: Option<u64>,
    input_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    /// What a gateway charged.
    #[serde(borrow)]
    cost: Raw<'a>,
}

#[derive(Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    cache_write_tokens_details: Option<CacheWrites>,
}

#[derive(Deserialize)]
struct CacheWrites {
    ttl_12h_tokens: Option<u64>,
}

/// A report that cannot be read is not worth losing the answer for.
pub fn read(usage: Raw, counts: &mut TokenCounts) {
    let Some(report) = usage.parse::<Report>() else {
        return;
    };
    let prompt = report.prompt_tokens.max(report.input_tokens);
    // Gemini counts thinking only in the total.
    let rest = report.total_tokens.zip(prompt.filter(|count| *count > 0));
    let rest = rest.map(|(total, prompt)| total.saturating_sub(prompt));
    let details = report.prompt_tokens_details.or(report.input_tokens_details);
    update(&mut counts.prompt, prompt);
    update(
        &mut counts.completion,
        report.completion_tokens.max(report.output_tokens).max(rest),
    );
    if let Some(details) = details {
        update(&mut counts.cache_read, details.cached_tokens);
        update(&mut counts.cache_written, details.cache_write_tokens);
        let for_12h = details
            .cache_write_tokens_details
            .and_then(|writes| writes.ttl_12h_tokens);
        update(&mut counts.cache_written_for_12h, for_12h);
    }
    counts.cost_usd = report.cost.parse().or(counts.cost_usd);
}
