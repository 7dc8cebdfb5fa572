//! A turn's model calls and tool calls, whole and timed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::{CallProgress, CallStatus, Entry, Position, Progress, Question, Record, Stop};
use crate::protocol::payload::{Resolution, TokenUsage};
use crate::protocol::view::{View, resolution, timestamp};
use crate::store::EntryNote;
use crate::workspace::FileLink;

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TranscriptStep<'a> {
    /// From 0.
    step: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    /// RFC 3339.
    started_at: String,
    /// Until the model's reply was whole.
    duration_ms: i64,
    text: Cow<'a, str>,
    reasoning: Cow<'a, str>,
    /// `finished`, `length`, `refused`, `continue`, or `interrupted` by a failure or a cancel.
    #[schemars(with = "String")]
    stop: Stop,
    /// Why the answer did not fit the turn's `outputSchema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    rejection: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<TokenUsage>,
    tool_calls: Vec<TranscriptCall<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TranscriptCall<'a> {
    call_id: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
    /// JSON text, as the model wrote it.
    arguments: &'a str,
    /// `waiting`, `running`, `done`, `failed`, `not_run` or `outcome_unknown`.
    #[schemars(with = "String")]
    status: CallState,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a str>,
    images: Vec<FileLink<'a>>,
    progress: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    started_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<TranscriptQuestion<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum CallState {
    Waiting,
    Running,
    #[serde(untagged)]
    Settled(CallStatus),
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TranscriptQuestion<'a> {
    /// `approval`, `form` or `client_tool`.
    r#type: &'static str,
    asked_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    /// For an approval: `user` or `backend`.
    #[serde(skip_serializing_if = "Option::is_none")]
    approver: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resolution: Option<Resolution<'a>>,
}

/// What the records after a reply say of one of its calls.
#[derive(Clone, Default)]
struct Timeline<'a> {
    started_at: Option<i64>,
    ended_at: Option<i64>,
    progress: Vec<&'a str>,
}

pub(super) fn steps<'a>(
    view: View,
    turn: Progress<'a>,
    notes: &'a BTreeMap<Position, EntryNote>,
) -> Vec<TranscriptStep<'a>> {
    let (mut steps, mut replies) = (Vec::new(), turn.steps());
    let mut started_at = turn.first().at;
    for (index, record) in turn.records.iter().enumerate() {
        let note = notes.get(&record.position);
        if EntryNote::ends_step(record, note) {
            let mut step = TranscriptStep {
                step: steps.len(),
                model: note.and_then(|note| note.model.as_deref()),
                started_at: timestamp(started_at),
                duration_ms: record.at - started_at,
                stop: Stop::Interrupted,
                ..TranscriptStep::default()
            };
            // A step without a reply ends its turn, so it finds none left.
            if let Some((_, reply, calls)) = replies.next() {
                let timelines = timelines(calls.len(), &turn.records[index + 1..]);
                let calls = calls.iter().zip(timelines);
                step = TranscriptStep {
                    text: reply.parts.text(),
                    reasoning: reply.parts.reasoning(),
                    stop: reply.stop,
                    rejection: reply.rejection.as_deref(),
                    usage: reply.usage.map(Into::into),
                    tool_calls: calls
                        .map(|(call, times)| call_of(view, turn, call, times))
                        .collect(),
                    ..step
                };
            }
            steps.push(step);
        }
        started_at = record.at;
    }
    steps
}

fn timelines(calls: usize, later: &[Arc<Record>]) -> Vec<Timeline<'_>> {
    let mut timelines = vec![Timeline::default(); calls];
    for record in later {
        let indexes = match &record.entry {
            Entry::Reply(_) => break,
            Entry::Started { calls } => calls,
            Entry::Progress { call, .. }
            | Entry::Paused {
                call,
                question: Question::ClientTool,
                ..
            } => std::slice::from_ref(call),
            Entry::Result(result) => std::slice::from_ref(&result.call),
            _ => continue,
        };
        for index in indexes {
            match (timelines.get_mut(*index), &record.entry) {
                (Some(call), Entry::Progress { message, .. }) => call.progress.push(message),
                (Some(call), Entry::Result(_)) => call.ended_at = Some(record.at),
                (Some(call), _) => call.started_at = call.started_at.or(Some(record.at)),
                (None, _) => {}
            }
        }
    }
    timelines
}

fn call_of<'a>(
    view: View,
    turn: Progress,
    progress: &CallProgress<'a>,
    timeline: Timeline<'a>,
) -> TranscriptCall<'a> {
    let (call, result) = (progress.call, progress.result);
    let images = result.iter().flat_map(|result| &result.images);
    TranscriptCall {
        call_id: &call.id,
        name: &call.name,
        title: call.title.as_deref(),
        arguments: &call.arguments,
        status: match result.is_some() || turn.outcome().is_some() {
            true => CallState::Settled(progress.status()),
            false if progress.started => CallState::Running,
            false => CallState::Waiting,
        },
        result: result.map(|result| result.content.as_str()),
        images: images
            .map(|image| FileLink::of_image(image, |file| view.link(file)))
            .collect(),
        progress: timeline.progress,
        started_at: timeline.started_at.map(timestamp),
        duration_ms: (timeline.started_at.zip(timeline.ended_at)).map(|(start, end)| end - start),
        question: question_of(progress),
    }
}

fn question_of<'a>(progress: &CallProgress<'a>) -> Option<TranscriptQuestion<'a>> {
    let (record, question) = progress.pause?;
    let (r#type, description, approver) = match question {
        Question::Approval(approval) => (
            "approval",
            approval.description.as_deref(),
            Some(approval.approver()),
        ),
        Question::Interaction(form) => ("form", Some(form.reason.as_str()), None),
        Question::ClientTool => ("client_tool", None, None),
        Question::Deferred => return None,
    };
    Some(TranscriptQuestion {
        r#type,
        asked_at: timestamp(record.at),
        description,
        approver,
        resolution: (progress.answer).map(|(at, answer)| resolution(progress.call, answer, at)),
    })
}
