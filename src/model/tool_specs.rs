//! The tools that a model is offered, serialized once for each API.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::renames::Renames;
use super::schema;
use super::tokens::estimate_tokens;
use crate::config::Provider;
use crate::domain::{PromptText, ToolSpec};

#[derive(Debug, Default)]
pub struct ToolSpecs {
    /// With the names and schemas that are sent.
    specs: Vec<ToolSpec>,
    /// How many of the last `specs` may tell of one user.
    personal: usize,
    is_partly_from_client: bool,
    texts: OnceLock<Vec<Arc<PromptText>>>,
    renames: Arc<Renames>,
    tokens: OnceLock<usize>,
    chat: OnceLock<String>,
    responses: OnceLock<String>,
    anthropic: OnceLock<String>,
}

/// What is done about a tool whose definition a provider refuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ToolFix {
    MinimalSchema,
    LeftOut,
}

/// Which of the tools one request holds, and in what form.
#[derive(Clone, Copy)]
pub(super) struct ToolOffer<'a> {
    pub fixes: &'a BTreeMap<String, ToolFix>,
    pub minimal_schemas: bool,
    pub limit: usize,
}

impl ToolSpecs {
    pub fn new(mut specs: Vec<ToolSpec>) -> Self {
        let names: HashSet<_> = specs.iter().map(|spec| spec.name.clone()).collect();
        let mut renames = Renames::default();
        for spec in &mut specs {
            spec.parameters = schema::portable(&spec.parameters);
            spec.name = renames.add(&spec.name, &mut spec.parameters, |name| {
                names.contains(name)
            });
        }
        Self {
            specs,
            renames: Arc::new(renames),
            ..Self::default()
        }
    }

    /// Says that the tools from this index on may tell of one user.
    pub fn personal_from(self, index: usize) -> Self {
        Self {
            personal: self.specs.len().saturating_sub(index),
            ..self
        }
    }

    /// Says whether a client wrote any of the definitions.
    pub fn partly_from_client(self, is_partly_from_client: bool) -> Self {
        Self {
            is_partly_from_client,
            ..self
        }
    }

    pub fn is_partly_from_client(&self) -> bool {
        self.is_partly_from_client
    }

    /// The tools as JSON lists, to be kept with a request.
    pub fn texts(&self) -> &[Arc<PromptText>] {
        self.texts.get_or_init(|| {
            let (shared, personal) = self.specs.split_at(self.specs.len() - self.personal);
            let lists = [(shared, false), (personal, true)].into_iter();
            lists
                .filter(|(specs, _)| !specs.is_empty())
                .map(|(specs, is_personal)| {
                    PromptText::new(
                        serde_json::to_string(specs).unwrap_or_default(),
                        is_personal,
                    )
                })
                .collect()
        })
    }

    /// About the tokens that they add to a request.
    pub fn tokens(&self) -> usize {
        match self.specs.is_empty() {
            true => 0,
            false => *self
                .tokens
                .get_or_init(|| estimate_tokens(self.json(Provider::Openai))),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.specs.iter().map(|spec| spec.name.as_str())
    }

    pub(super) fn renames(&self) -> &Arc<Renames> {
        &self.renames
    }

    /// The definitions of all the tools, separated by commas.
    pub(super) fn json(&self, provider: Provider) -> &str {
        let cache = match provider {
            Provider::Openai => &self.chat,
            Provider::OpenaiResponses => &self.responses,
            Provider::Anthropic => &self.anthropic,
        };
        let definitions = self
            .specs
            .iter()
            .map(|spec| define(spec, &spec.parameters, provider));
        cache.get_or_init(|| definitions.collect::<Vec<_>>().join(","))
    }

    /// In the order in which they are sent.
    pub(super) fn offered(&self, offer: ToolOffer) -> impl Iterator<Item = &ToolSpec> {
        let is_kept =
            move |spec: &&ToolSpec| offer.fixes.get(&spec.name) != Some(&ToolFix::LeftOut);
        self.specs.iter().filter(is_kept).take(offer.limit)
    }

    /// The definitions of the offered tools, separated by commas.
    pub(super) fn offered_json(&self, offer: ToolOffer, provider: Provider) -> Cow<'_, str> {
        if offer.fixes.is_empty() && !offer.minimal_schemas && self.specs.len() <= offer.limit {
            return self.json(provider).into();
        }
        let definitions = self.offered(offer).map(|spec| {
            match offer.minimal_schemas || offer.fixes.contains_key(&spec.name) {
                true => define(spec, &schema::minimal(&spec.parameters), provider),
                false => define(spec, &spec.parameters, provider),
            }
        });
        definitions.collect::<Vec<_>>().join(",").into()
    }
}

fn define(spec: &ToolSpec, parameters: &Value, provider: Provider) -> String {
    let (name, description) = (&spec.name, &spec.description);
    let definition = match provider {
        Provider::Openai => json!({
            "type": "function",
            "function": {"name": name, "description": description, "parameters": parameters},
        }),
        // This API is strict by default, which makes every optional argument required.
        Provider::OpenaiResponses => json!({
            "type": "function",
            "name": name,
            "description": description,
            "parameters": parameters,
            "strict": false,
        }),
        Provider::Anthropic => {
            json!({"name": name, "description": description, "input_schema": parameters})
        }
    };
    definition.to_string()
}
