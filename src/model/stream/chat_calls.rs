//! Puts tool calls together from Chat Completions deltas. Servers leave out, repeat and reuse both
//! `index` and `id`, so neither alone says which call a delta belongs to.

use serde::Deserialize;

use super::builder::ReplyBuilder;
use super::fields::{Raw, Text};
use super::reader::EventError;
use crate::domain::ToolCall;
use crate::model::replay::{ReplayKind, ReplyOffset};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct CallDelta<'a> {
    index: Option<i64>,
    id: Text<'a>,
    function: Option<Function<'a>>,
    extra_content: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Function<'a> {
    name: Text<'a>,
    arguments: Raw<'a>,
}

struct Fragment<'a> {
    index: Option<i64>,
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
}

/// What we know of each of the builder's calls beyond its fields.
#[derive(Default)]
struct CallState {
    index: Option<i64>,
    nesting: Nesting,
    signature: Option<String>,
}

#[derive(Default)]
pub struct Calls {
    states: Vec<CallState>,
    /// A signature that came before its call.
    early_signature: Option<String>,
}

impl Calls {
    pub fn read(
        &mut self,
        deltas: Raw,
        signature: Raw,
        builder: &mut ReplyBuilder,
    ) -> Result<(), EventError> {
        let deltas: Vec<Option<CallDelta>> =
            deltas.json().map_or(Ok(Vec::new()), serde_json::from_str)?;
        for delta in deltas.into_iter().flatten() {
            let function = delta.function.unwrap_or_default();
            let arguments = function.arguments.text_or_json()?;
            let fragment = Fragment {
                index: delta.index,
                id: &delta.id,
                name: &function.name,
                arguments: &arguments,
            };
            let at = self.add(&fragment, builder)?;
            self.sign(at, delta.extra_content, builder)?;
        }
        self.sign(self.states.len().checked_sub(1), signature, builder)
    }

    pub fn finish(&mut self, builder: &mut ReplyBuilder) {
        let mut all: Vec<_> = self.states.drain(..).zip(builder.calls.drain(..)).collect();
        // A call whose first delta was empty may have been overtaken by the next.
        if all.iter().all(|(state, _)| state.index.is_some()) {
            all.sort_by_key(|(state, _)| state.index);
        }
        for (calls, (state, call)) in all.into_iter().enumerate() {
            builder.calls.push(call);
            if let Some(signature) = state.signature {
                builder.add_replay_item(
                    ReplayKind::Signature,
                    ReplyOffset {
                        text_bytes: 0,
                        calls,
                    },
                    signature,
                );
            }
        }
    }

    /// Gives the position of the fragment's call, if it has one.
    fn add(
        &mut self,
        fragment: &Fragment,
        builder: &mut ReplyBuilder,
    ) -> Result<Option<usize>, EventError> {
        let Fragment {
            index,
            id,
            name,
            mut arguments,
        } = *fragment;
        let at = match self.find(fragment, &builder.calls) {
            Some(at) => at,
            None if id.is_empty() && name.is_empty() && arguments.is_empty() => return Ok(None),
            None => {
                let signature = self.early_signature.take();
                self.states.push(CallState {
                    signature,
                    ..CallState::default()
                });
                builder.open_call()?
            }
        };
        let (state, call) = (&mut self.states[at], &builder.calls[at]);
        let id = if call.id.is_empty() { id } else { "" };
        state.index = state.index.or(index);
        if state.nesting.is_closed() && arguments.starts_with('{') {
            // Whole arguments come again, or take the place of an empty `{}`.
            if arguments == call.arguments || arguments == "{}" {
                arguments = "";
            } else if call.arguments == "{}" {
                builder.clear_arguments(at);
            }
        }
        state.nesting.follow(arguments);
        builder.extend_call(at, id, name, arguments)?;
        Ok(Some(at))
    }

    /// The call that the fragment continues.
    fn find(&self, fragment: &Fragment, calls: &[ToolCall]) -> Option<usize> {
        let Fragment {
            index,
            id,
            name,
            arguments,
        } = *fragment;
        let fits = |at: &usize| {
            index.is_none() || self.states[*at].index.is_none_or(|own| Some(own) == index)
        };
        let mut candidates = (0..calls.len()).rev().filter(fits);
        let by_id = candidates
            .clone()
            .find(|at| !id.is_empty() && calls[*at].id == id);
        let at = by_id.or(candidates.next())?;
        let (call, is_whole) = (&calls[at], self.states[at].nesting.is_closed());

        let has_other_id = by_id.is_none() && !id.is_empty() && !call.id.is_empty();
        // Some servers make up a new id for each piece of the arguments.
        let only_goes_on = name.is_empty() && !arguments.is_empty() && !is_whole;
        let is_named_again = !name.is_empty() && !call.name.is_empty();
        let has_other_name = is_named_again && name != call.name && by_id.is_none();
        let is_repeat =
            !call.id.is_empty() && (arguments == call.arguments || call.arguments == "{}");
        let starts_over = is_named_again && is_whole && arguments.starts_with('{') && !is_repeat;
        let is_new = has_other_id && !only_goes_on || has_other_name || starts_over;
        (!is_new).then_some(at)
    }

    fn sign(
        &mut self,
        at: Option<usize>,
        extra_content: Raw,
        builder: &mut ReplyBuilder,
    ) -> Result<(), EventError> {
        let Some(json) = extra_content
            .json()
            .filter(|json| json.contains("thought_signature"))
        else {
            return Ok(());
        };
        builder.reserve(json.len())?;
        match at.map(|at| &mut self.states[at].signature) {
            Some(Some(known)) if known == json => {}
            Some(unsigned @ None) => *unsigned = Some(json.to_owned()),
            _ => self.early_signature = Some(json.to_owned()),
        }
        Ok(())
    }
}

/// Follows JSON text piece by piece, to tell when its outer object has closed.
#[derive(Default)]
struct Nesting {
    depth: usize,
    has_opened: bool,
    in_string: bool,
    after_backslash: bool,
}

impl Nesting {
    fn follow(&mut self, json: &str) {
        for byte in json.bytes() {
            match (self.in_string, byte) {
                _ if self.after_backslash => self.after_backslash = false,
                (true, b'\\') => self.after_backslash = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'{') => (self.depth, self.has_opened) = (self.depth + 1, true),
                (false, b'}') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn is_closed(&self) -> bool {
        self.has_opened && self.depth == 0
    }
}
