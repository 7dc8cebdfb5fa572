//! What a model says in one step, in no vendor's terms.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use smallvec::SmallVec;
use uuid::Uuid;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub parts: Parts,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    pub stop: Stop,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_data: Option<ProviderData>,
    /// Images that the provider refused on the way to this reply. Later steps leave them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused_images: Vec<Uuid>,
    /// Earlier turns and summaries, by position, without which the provider took the prompt.
    /// Later steps leave them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused_history: Vec<super::Position>,
    /// Linked images that the provider took only as bytes, and the copies that we made of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fetched_images: Vec<super::ImageRef>,
    /// Why this answer does not fit the turn's output schema. Only the model is shown it again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<String>,
}

/// The JSON of an answer, without the code fence that models like to put around it.
pub fn json_in_answer(answer: &str) -> &str {
    let fenced = answer
        .trim()
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    let code = fenced.and_then(|fenced| fenced.split_once('\n'));
    code.map_or(answer, |(_language, code)| code).trim()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Text,
    Reasoning,
}

/// A step's tokens in the order they came, with neighbours of one channel joined.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<(Channel, String)>")]
pub struct Parts(SmallVec<[Run; 1]>);

#[derive(Debug, Clone, PartialEq)]
struct Run {
    /// The bytes before this run, so that a reader finds its place without counting them again.
    start: usize,
    channel: Channel,
    text: String,
}

impl From<Vec<(Channel, String)>> for Parts {
    fn from(runs: Vec<(Channel, String)>) -> Self {
        let mut parts = Self::default();
        for (channel, text) in runs {
            let start = parts.len();
            parts.0.push(Run {
                start,
                channel,
                text,
            });
        }
        parts
    }
}

impl Serialize for Parts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.runs())
    }
}

impl Parts {
    pub fn push(&mut self, channel: Channel, token: &str) {
        let start = self.len();
        match self.0.last_mut() {
            Some(last) if last.channel == channel => last.text.push_str(token),
            _ if token.is_empty() => {}
            _ => self.0.push(Run {
                start,
                channel,
                text: token.to_owned(),
            }),
        }
    }

    /// Bytes in both channels.
    pub fn len(&self) -> usize {
        self.0.last().map_or(0, Run::end)
    }

    /// The memory beside the text, which is most of it where the channel changes with each token.
    pub fn overhead(&self) -> usize {
        const SMALLEST_ALLOCATION: usize = 16;
        self.0.capacity() * (size_of::<Run>() + SMALLEST_ALLOCATION)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn text(&self) -> Cow<'_, str> {
        match self.0.as_slice() {
            // The usual reply, which each step reads several times for the whole history.
            [run] if run.channel == Channel::Text => Cow::Borrowed(&run.text),
            _ => self.channel(Channel::Text),
        }
    }

    pub fn reasoning(&self) -> Cow<'_, str> {
        self.channel(Channel::Reasoning)
    }

    pub fn runs(&self) -> impl Iterator<Item = (Channel, &str)> {
        self.0.iter().map(|run| (run.channel, run.text.as_str()))
    }

    /// The rest of the run that holds byte `offset`. An offset inside a character gives that whole
    /// character, so the result also says where it starts.
    pub fn run_at(&self, offset: usize) -> Option<(usize, Channel, &str)> {
        let run = self
            .0
            .get(self.0.partition_point(|run| run.end() <= offset))?;
        let within = run.text.floor_char_boundary(offset - run.start);
        Some((run.start + within, run.channel, &run.text[within..]))
    }

    fn channel(&self, wanted: Channel) -> Cow<'_, str> {
        let mut runs = self.0.iter().filter(|run| run.channel == wanted);
        let first = runs.next().map_or("", |run| &run.text);
        runs.fold(Cow::Borrowed(first), |text, run| text + run.text.as_str())
    }
}

impl Run {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Never empty, and unique within its reply.
    pub id: String,
    pub name: String,
    /// JSON text as the model wrote it, so it may be broken. Never empty.
    pub arguments: String,
    /// What people call the tool. It is stored so that history outlasts the tool's settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

/// What is known of a call's effect.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    #[default]
    Done,
    /// The tool ran, and reported an error.
    Failed,
    /// The call never reached the tool.
    NotRun,
    /// A write was started and gave no answer, so it may have taken effect.
    OutcomeUnknown,
}

/// Why a step ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Finished,
    /// The output limit cut it short.
    Length,
    /// The provider's filter or the model refused.
    Refused,
    /// The provider paused a long step, and goes on when it is asked again.
    Continue,
    /// A cancel or a failure cut it short.
    Interrupted,
}

/// What a provider wants back with a reply, such as signed thinking. Other providers ignore it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProviderData {
    /// Who can read `data`.
    pub format: String,
    pub data: Value,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Cached tokens included.
    pub prompt_tokens: u64,
    pub completion_tokens: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn plus(self, other: Self) -> Self {
        Self {
            prompt_tokens: self.prompt_tokens.saturating_add(other.prompt_tokens),
            completion_tokens: self
                .completion_tokens
                .saturating_add(other.completion_tokens),
            cost_usd: self
                .cost_usd
                .into_iter()
                .chain(other.cost_usd)
                .reduce(|a, b| a + b),
        }
    }

    pub fn tokens(self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

/// How a tool is described to a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    /// Letters, digits, `_` and `-`; at most 64.
    pub name: String,
    /// What the model reads to decide when to call it.
    pub description: String,
    /// The JSON Schema of the arguments.
    pub parameters: Value,
}

impl ToolSpec {
    pub(crate) fn is_valid_name(name: &str) -> bool {
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        (1..=64).contains(&name.len()) && name.chars().all(allowed)
    }

    /// About how many bytes of text this holds.
    pub(crate) fn weight(&self) -> usize {
        self.name.len() + self.description.len() + self.parameters.to_string().len()
    }
}
