//! A turn as it stands, which is the JSON reply of every route under `/v1/turns`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use uuid::Uuid;

use super::encoder::action_description;
use super::error::ClientError;
use super::payload::{PauseDetail, TurnExtras};
use super::view::View;
use crate::domain::{Entry, InteractionKind, Progress, Question, Skipped, TurnStatus};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Turn")]
pub struct TurnState<'a> {
    conversation_id: Uuid,
    turn_id: Uuid,
    status: TurnStatus,
    /// What the assistant has said so far.
    text: String,
    /// `length` or `refused`: the model was stopped, so `text` is not the whole answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    stop_reason: Option<&'static str>,
    #[serde(flatten)]
    extras: TurnExtras<'a>,
    /// What a turn that is `waiting` waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<TurnQuestion<'a>>,
    /// Why the turn has `failed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ClientError>,
    /// The attachments that were left out.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    skipped: &'a [Skipped],
}

#[derive(Serialize, JsonSchema)]
struct TurnQuestion<'a> {
    #[serde(flatten)]
    kind: QuestionKind<'a>,
    /// The tool's name.
    name: &'a str,
    #[serde(flatten)]
    detail: PauseDetail<'a>,
}

#[derive(Serialize, JsonSchema)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum QuestionKind<'a> {
    /// Answer with `approved`.
    Approval {
        action_description: String,
        /// `backend` when only the admin API can decide.
        #[serde(skip_serializing_if = "Option::is_none")]
        approver: Option<&'static str>,
    },
    /// Answer with `values`, or decline with `approved: false`.
    Form {
        kind: InteractionKind,
        spec: &'a Value,
        reason: &'a str,
    },
    /// Run the call, and answer with `result`.
    ClientTool,
    /// The tool replies later, and needs no answer.
    Deferred,
}

impl<'a> TurnState<'a> {
    /// `live_text` is what the model has said of a reply that is not saved yet.
    pub fn new(view: View<'_>, turn: Progress<'a>, live_text: &str) -> Self {
        let question = question(turn);
        let mut texts = turn.texts();
        texts.extend((!live_text.is_empty()).then(|| live_text.to_owned().into()));
        Self {
            conversation_id: view.public_id,
            turn_id: view.conversation().entry_id(turn.first().position),
            status: turn.status(),
            text: texts.join("\n\n"),
            stop_reason: turn.stop_reason(),
            extras: view.extras(turn, Vec::new()),
            question,
            error: view.failure(turn),
            skipped: &turn.user.skipped,
        }
    }
}

fn question(turn: Progress<'_>) -> Option<TurnQuestion<'_>> {
    let (_, progress) = turn.waiting()?;
    let call = progress.call;
    let (question, expires_at) = turn.entries().rev().find_map(|entry| match entry {
        Entry::Paused {
            question,
            expires_at,
            ..
        } => Some((question, *expires_at)),
        _ => None,
    })?;
    let kind = match question {
        Question::Approval(approval) => QuestionKind::Approval {
            action_description: action_description(call, approval),
            approver: approval.by_backend.then_some("backend"),
        },
        Question::Interaction(form) => QuestionKind::Form {
            kind: form.kind,
            spec: &form.spec,
            reason: &form.reason,
        },
        Question::ClientTool => QuestionKind::ClientTool,
        Question::Deferred => QuestionKind::Deferred,
    };
    Some(TurnQuestion {
        kind,
        name: &call.name,
        detail: PauseDetail {
            call_id: &call.id,
            arguments: &call.arguments,
            expires_at,
        },
    })
}
