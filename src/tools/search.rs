//! The tool through which a model finds the others, when there are more than it can be offered.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::Arguments;
use super::callable::{Callable, Effect};
use super::output::{ToolError, ToolOutput};
use super::typed::{decode, spec_of};
use crate::domain::{Question, ToolSpec, shorten};

pub const NAME: &str = "find_more_tools";
const MAX_FOUND: usize = 8;
const MAX_QUERY_WORDS: usize = 32;
const MAX_DESCRIPTION_CHARS: usize = 200;
/// A word in a tool's name counts this many times as much as one in its description.
const NAME_WEIGHT: f64 = 3.0;

/// Not all tools are listed. Find more by keywords before you conclude that something cannot be done. You can then call the ones that it finds.
#[derive(Deserialize, JsonSchema)]
struct FindMoreTools {
    /// Words that the tool's name or description would hold, such as "create invoice".
    query: String,
}

pub struct ToolSearch {
    spec: ToolSpec,
    tools: Vec<Arc<dyn Callable>>,
}

impl ToolSearch {
    pub fn new(tools: Vec<Arc<dyn Callable>>) -> Self {
        Self {
            spec: spec_of::<FindMoreTools>(NAME),
            tools,
        }
    }

    /// Best first. A word counts for more the fewer tools have it.
    fn search(&self, query: &str) -> Vec<&ToolSpec> {
        let specs = self.tools.iter().map(|tool| tool.spec());
        let lower = |spec: &ToolSpec| (spec.name.to_lowercase(), spec.description.to_lowercase());
        let texts: Vec<_> = specs.clone().map(lower).collect();
        let query = query.trim().to_lowercase();
        let mut found: Vec<_> = specs.map(|spec| (spec, 0.0)).collect();
        let words = query
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        for word in words.take(MAX_QUERY_WORDS) {
            let stem = word
                .strip_suffix('s')
                .filter(|stem| stem.len() > 2)
                .unwrap_or(word);
            let weight = |(name, description): &(String, String)| match name.contains(stem) {
                true => NAME_WEIGHT,
                false => f64::from(description.contains(stem)),
            };
            let weights: Vec<_> = texts.iter().map(weight).collect();
            let holders = weights.iter().filter(|weight| **weight > 0.0).count();
            let rarity = (1.0 + texts.len() as f64 / holders.max(1) as f64).ln();
            for ((_, score), weight) in found.iter_mut().zip(weights) {
                *score += weight * rarity;
            }
        }
        found.retain(|(_, score)| *score > 0.0);
        // Of two equal matches, the shorter name holds less that was not asked for.
        found.sort_by(|a, b| {
            b.1.total_cmp(&a.1)
                .then(a.0.name.len().cmp(&b.0.name.len()))
        });
        found
            .into_iter()
            .take(MAX_FOUND)
            .map(|(spec, _)| spec)
            .collect()
    }
}

#[async_trait]
impl Callable for ToolSearch {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        Effect::ReadOnly
    }

    fn timeout(&self) -> Option<Duration> {
        None
    }

    fn prepare(&self, arguments: &Arguments, _: &[String]) -> Result<Option<Question>, ToolError> {
        decode::<FindMoreTools>(arguments.value()).map(|_| None)
    }

    async fn run(&self, arguments: &Arguments) -> Result<ToolOutput, ToolError> {
        let FindMoreTools { query } = decode(arguments.value())?;
        let found = self.search(&query);
        let mut text = match found.is_empty() {
            true => "No tool matches. Try other words.".to_owned(),
            false => "You can now call these tools:".to_owned(),
        };
        for spec in &found {
            let description = shorten(&spec.description, MAX_DESCRIPTION_CHARS, "…");
            text += &format!("\n- {}: {description}", spec.name);
        }
        Ok(ToolOutput {
            found_tools: found.iter().map(|spec| spec.name.clone()).collect(),
            ..text.into()
        })
    }
}
