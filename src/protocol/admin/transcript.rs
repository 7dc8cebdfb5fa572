//! A conversation with all that its turns stored.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::catalog::ConversationOverview;
use super::steps::{TranscriptStep, steps};
use crate::conversations::TranscriptPage;
use crate::domain::{
    Entry, Failure, Feedback, FileHandle, Origin, Outcome, Progress, Record, Skipped, TurnStatus,
    User,
};
use crate::protocol::dialect::Dialect;
use crate::protocol::payload::{TokenUsage, TurnExtras};
use crate::protocol::view::{View, timestamp};
use crate::workspace::FileLink;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Transcript<'a> {
    #[serde(flatten)]
    conversation: ConversationOverview,
    files: Vec<TranscriptFile<'a>>,
    turns: Vec<TranscriptTurn<'a>>,
    next_cursor: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct TranscriptFile<'a> {
    #[serde(flatten)]
    link: FileLink<'a>,
    /// `upload` or `tool`.
    origin: &'static str,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TranscriptTurn<'a> {
    turn_id: Uuid,
    status: TurnStatus,
    /// An edit or a regeneration has taken it out of the history.
    replaced: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    replaces: Option<Uuid>,
    /// RFC 3339.
    started_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    ended_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ms: Option<i64>,
    /// `null` for a visitor.
    #[schemars(with = "Option<Map<String, Value>>")]
    user: Option<User>,
    message: TranscriptMessage<'a>,
    steps: Vec<TranscriptStep<'a>>,
    /// Of older history, made during this turn.
    summaries: Vec<TranscriptSummary<'a>>,
    interruptions: Vec<Interruption>,
    #[serde(flatten)]
    extras: TurnExtras<'a>,
    /// `{message, cause?}`: what the user was told, and what went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Map<String, Value>>")]
    error: Option<&'a Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    feedback: Option<&'a Feedback>,
}

#[derive(Serialize, JsonSchema)]
struct TranscriptMessage<'a> {
    text: &'a str,
    files: Vec<FileLink<'a>>,
    images: Vec<FileLink<'a>>,
    skipped: &'a [Skipped],
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Value>")]
    context: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skill: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct TranscriptSummary<'a> {
    text: &'a str,
    at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<TokenUsage>,
}

#[derive(Serialize, JsonSchema)]
struct Interruption {
    at: String,
    /// `crash` or `handover` when another process took the turn, `retry` when a step began anew.
    kind: &'static str,
}

impl<'a> Transcript<'a> {
    /// `origin` is where the operator reached us, for the links to files.
    pub fn new(page: &'a TranscriptPage, origin: Option<&'a str>) -> Self {
        let view = View {
            dialect: Dialect::V1,
            workspace: &page.workspace,
            public_id: page.conversation.id.0,
            origin,
        };
        let files = page.files.iter().map(|file| TranscriptFile {
            link: FileLink::of_file(&file.handle, |file| view.link(file)),
            origin: match file.origin {
                Origin::Tool => "tool",
                Origin::Upload => "upload",
            },
        });
        let turns = Progress::of_each(&page.records).map(|turn| turn_of(view, page, turn));
        Self {
            conversation: (&page.conversation).into(),
            files: files.collect(),
            turns: turns.collect(),
            next_cursor: page.next_cursor.as_deref(),
        }
    }
}

fn turn_of<'a>(view: View, page: &'a TranscriptPage, turn: Progress<'a>) -> TranscriptTurn<'a> {
    let (id, user, first) = (view.conversation(), turn.user, turn.first());
    let ended_at = turn.outcome().map(|_| turn.last().at);
    let link = |file: &FileHandle| view.link(file);
    let records = turn.records.iter().map(|record| &**record);
    TranscriptTurn {
        turn_id: id.entry_id(first.position),
        status: turn.status(),
        replaced: (page.notes.get(&first.position)).is_some_and(|note| !note.is_listed),
        replaces: (user.replaces.as_ref()).map(|replaced| id.entry_id(replaced.turn)),
        started_at: timestamp(first.at),
        ended_at: ended_at.map(timestamp),
        duration_ms: ended_at.map(|at| at - first.at),
        user: user.caller.as_user(),
        message: TranscriptMessage {
            text: &user.text,
            files: (user.files.iter())
                .map(|file| FileLink::of_file(file, link))
                .collect(),
            images: (user.images.iter())
                .map(|image| FileLink::of_image(image, link))
                .collect(),
            skipped: &user.skipped,
            context: (user.context.as_deref()).and_then(|json| serde_json::from_str(json).ok()),
            skill: user.skill.as_deref(),
        },
        steps: steps(view, turn, &page.notes),
        summaries: records
            .clone()
            .filter_map(|record| summary(page, record))
            .collect(),
        interruptions: records.filter_map(interruption).collect(),
        extras: view.extras(turn, Vec::new()),
        error: match turn.outcome() {
            Some(Outcome::Failed(failure)) => Some(failure),
            _ => None,
        },
        feedback: page.feedback.get(&first.position),
    }
}

fn summary<'a>(page: &'a TranscriptPage, record: &'a Record) -> Option<TranscriptSummary<'a>> {
    let Entry::Summary { text, usage, .. } = &record.entry else {
        return None;
    };
    Some(TranscriptSummary {
        text,
        at: timestamp(record.at),
        model: (page.notes.get(&record.position)).and_then(|note| note.model.as_deref()),
        usage: usage.map(Into::into),
    })
}

fn interruption(record: &Record) -> Option<Interruption> {
    let kind = match record.entry {
        Entry::Resumed { crashed: true } => "crash",
        Entry::Resumed { crashed: false } => "handover",
        Entry::Retried => "retry",
        _ => return None,
    };
    let at = timestamp(record.at);
    Some(Interruption { at, kind })
}
