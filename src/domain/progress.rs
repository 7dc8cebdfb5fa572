//! Where a turn stands, read from its entries alone.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Answer, CallStatus, Caller, Citation, Decision, Directive, Entry, Outcome, Question, RanCall,
    Record, Reply, Stop, ToolCall, ToolResult, Usage, UserMessage, json_in_answer, shorten,
};

const MAX_CITATIONS: usize = 8;

/// A view of one turn's records, from its user message on.
#[derive(Clone, Copy)]
pub struct Progress<'a> {
    pub user: &'a UserMessage,
    pub records: &'a [Arc<Record>],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnStatus {
    Running,
    Waiting,
    Completed,
    Cancelled,
    Failed,
}

/// What has happened to one tool call.
pub struct CallProgress<'a> {
    pub call: &'a ToolCall,
    /// The record that asked the user, and what it asked.
    pub pause: Option<(&'a Record, &'a Question)>,
    /// The approval that was granted before that, if the call has had two questions.
    pub earlier_pause: Option<(&'a Record, &'a Question)>,
    /// When the user answered, and what.
    pub answer: Option<(i64, &'a Answer)>,
    pub started: bool,
    /// The tool has taken the call, and posts its reply later.
    pub is_deferred: bool,
    /// How that wait ended.
    pub delivery: Option<&'a Decision>,
    pub result: Option<&'a ToolResult>,
}

impl<'a> Progress<'a> {
    /// The turn that the last of `records` belongs to, if they hold its start.
    pub fn of_last(records: &'a [Arc<Record>]) -> Option<Self> {
        let turn = records.last()?.turn;
        let records = &records[records.partition_point(|record| record.position < turn)..];
        match &records.first()?.entry {
            Entry::User(user) => Some(Self { user, records }),
            _ => None,
        }
    }

    /// Each turn of `records`, oldest first.
    pub fn of_each(records: &'a [Arc<Record>]) -> impl DoubleEndedIterator<Item = Self> {
        let turns = records.chunk_by(|a, b| a.turn == b.turn);
        turns.filter_map(Self::of_last)
    }

    pub fn first(self) -> &'a Record {
        &self.records[0]
    }

    pub fn last(self) -> &'a Record {
        &self.records[self.records.len() - 1]
    }

    /// About how many bytes the turn takes in the store.
    pub fn weight(self) -> usize {
        self.records.iter().map(|record| record.weight()).sum()
    }

    pub fn entries(self) -> impl DoubleEndedIterator<Item = &'a Entry> {
        self.records.iter().map(|record| &record.entry)
    }

    pub fn replies(self) -> impl DoubleEndedIterator<Item = &'a Reply> {
        self.entries().filter_map(|entry| match entry {
            Entry::Reply(reply) => Some(&**reply),
            _ => None,
        })
    }

    fn results(self) -> impl DoubleEndedIterator<Item = &'a ToolResult> {
        self.entries().filter_map(|entry| match entry {
            Entry::Result(result) => Some(&**result),
            _ => None,
        })
    }

    /// Each model step: its reply's record, and what became of its calls.
    pub fn steps(
        self,
    ) -> impl DoubleEndedIterator<Item = (&'a Record, &'a Reply, Vec<CallProgress<'a>>)> {
        let steps = self
            .records
            .chunk_by(|_, next| !matches!(next.entry, Entry::Reply(_)));
        steps.filter_map(|step| match &step[0].entry {
            Entry::Reply(reply) if reply.calls.is_empty() => {
                Some((&*step[0], &**reply, Vec::new()))
            }
            Entry::Reply(reply) => Some((&*step[0], &**reply, follow_calls(reply, step))),
            _ => None,
        })
    }

    /// The steps that clients are shown: all but answers that did not fit the output schema.
    pub fn accepted_steps(
        self,
    ) -> impl Iterator<Item = (&'a Record, &'a Reply, Vec<CallProgress<'a>>)> {
        self.steps()
            .filter(|(_, reply, _)| reply.rejection.is_none())
    }

    /// The calls of the latest reply.
    pub fn calls(self) -> Vec<CallProgress<'a>> {
        let latest = self.steps().next_back();
        latest.map(|(_, _, calls)| calls).unwrap_or_default()
    }

    pub fn outcome(self) -> Option<&'a Outcome> {
        match &self.last().entry {
            Entry::End(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub fn status(self) -> TurnStatus {
        match self.last().entry {
            Entry::End(Outcome::Completed) => TurnStatus::Completed,
            Entry::End(Outcome::Cancelled) => TurnStatus::Cancelled,
            Entry::End(Outcome::Failed(_)) => TurnStatus::Failed,
            Entry::Paused { .. } => TurnStatus::Waiting,
            _ => TurnStatus::Running,
        }
    }

    /// The call whose question is waiting for the user, and its index.
    pub fn waiting(self) -> Option<(usize, CallProgress<'a>)> {
        match self.last().entry {
            Entry::Paused { call, .. } => self.calls().into_iter().enumerate().nth(call),
            _ => None,
        }
    }

    /// The user who began the turn, as the token of their latest answer shows them.
    pub fn caller(self) -> &'a Caller {
        let mut answerers = self.entries().rev().filter_map(|entry| match entry {
            Entry::Answered(answer) => answer.by.as_ref(),
            _ => None,
        });
        let began = &self.user.caller;
        answerers
            .find(|by| by.owner() == began.owner())
            .unwrap_or(began)
    }

    /// The text of each step that had any.
    pub fn texts(self) -> Vec<Cow<'a, str>> {
        let accepted = self.replies().filter(|reply| reply.rejection.is_none());
        let texts = accepted.map(|reply| reply.parts.text());
        texts.filter(|text| !text.is_empty()).collect()
    }

    /// `length` or `refused`, when the model did not finish its last reply as it meant to.
    pub fn stop_reason(self) -> Option<&'static str> {
        match self.replies().next_back()?.stop {
            Stop::Length => Some("length"),
            Stop::Refused => Some("refused"),
            _ => None,
        }
    }

    /// The answer of a completed turn that has an output schema, as JSON on one line.
    pub fn output(self) -> Option<Box<RawValue>> {
        if self.user.output_schema.is_none() || self.outcome() != Some(&Outcome::Completed) {
            return None;
        }
        let answer = self.replies().next_back()?.parts.text();
        RawValue::from_string(json_in_answer(&answer).replace(['\n', '\r'], " ")).ok()
    }

    pub fn directive(self) -> Option<&'a Directive> {
        let mut latest_first = self.results().rev();
        latest_first.find_map(|result| result.directive.as_ref())
    }

    pub fn usage(self) -> Option<Usage> {
        let usages = self.entries().filter_map(|entry| match entry {
            Entry::Reply(reply) => reply.usage,
            Entry::Summary { usage, .. } => *usage,
            _ => None,
        });
        usages.reduce(Usage::plus)
    }

    /// One for each document, in the order they were found.
    pub fn citations(self) -> Vec<&'a Citation> {
        let found = self.results().flat_map(|result| &result.citations);
        let mut citations: Vec<&Citation> = Vec::new();
        for citation in self.user.citations.iter().chain(found) {
            if citations.len() < MAX_CITATIONS && citations.iter().all(|c| c.id != citation.id) {
                citations.push(citation);
            }
        }
        citations
    }

    /// Whether history shows an answer for this turn.
    pub fn has_answer(self) -> bool {
        matches!(self.outcome(), Some(Outcome::Failed(_)))
            || !self.texts().is_empty()
            || self.entries().any(|e| {
                matches!(
                    e,
                    Entry::Started { .. }
                        | Entry::Paused {
                            question: Question::ClientTool,
                            ..
                        }
                )
            })
    }
}

impl CallProgress<'_> {
    /// False while the call only waits for those before it.
    pub fn has_begun(&self) -> bool {
        self.started || self.pause.is_some() || self.result.is_some()
    }

    /// What clients are shown for a call whose turn has ended without its result.
    pub fn missing_result(&self) -> &'static str {
        match self.started {
            true => "Outcome unknown: the turn ended while this call was running.",
            false => "Not run: the turn ended first.",
        }
    }

    /// For a call of a turn that has ended, or is about to.
    pub fn status(&self) -> CallStatus {
        match self.result {
            Some(result) => result.status(),
            None if self.started => CallStatus::OutcomeUnknown,
            None => CallStatus::NotRun,
        }
    }

    /// `None` for a call that never reached its tool.
    pub fn as_ran_call(&self) -> Option<RanCall> {
        const MAX_ARGUMENT_CHARS: usize = 1000;
        (self.started && self.status() != CallStatus::NotRun).then(|| RanCall {
            tool: self.call.name.clone(),
            arguments: shorten(&self.call.arguments, MAX_ARGUMENT_CHARS, "…").into_owned(),
            status: self.status(),
            result: self
                .result
                .map(ToolResult::preview)
                .unwrap_or_default()
                .into_owned(),
        })
    }
}

fn follow_calls<'a>(reply: &'a Reply, step: &'a [Arc<Record>]) -> Vec<CallProgress<'a>> {
    let untouched = |call| CallProgress {
        call,
        pause: None,
        earlier_pause: None,
        answer: None,
        started: false,
        is_deferred: false,
        delivery: None,
        result: None,
    };
    let mut calls: Vec<_> = reply.calls.iter().map(untouched).collect();
    for record in step {
        let mut update = |index: usize, change: &dyn Fn(&mut CallProgress<'a>)| {
            if let Some(call) = calls.get_mut(index) {
                change(call);
            }
        };
        match &record.entry {
            Entry::Paused { call, question, .. } => update(*call, &|call| match question {
                Question::Deferred => call.is_deferred = true,
                _ => {
                    call.earlier_pause = call.pause.replace((record, question));
                    call.answer = None;
                    // A client may begin its tool as soon as it is asked.
                    call.started |= *question == Question::ClientTool;
                }
            }),
            Entry::Answered(answer) => update(answer.call, &|call| match call.is_deferred {
                true => call.delivery = Some(&answer.decision),
                false => call.answer = Some((record.at, answer)),
            }),
            Entry::Started { calls } => {
                for index in calls {
                    update(*index, &|call| call.started = true);
                }
            }
            Entry::Result(result) => update(result.call, &|call| call.result = Some(result)),
            _ => {}
        }
    }
    calls
}
