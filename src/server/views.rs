//! Turns and files as one client is shown them.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use crate::domain::{
    Answer, CallProgress, Caller, ConversationId, Decision, Directive, Failure, FileHandle,
    Outcome, Progress, ToolCall, ToolResult, data_url, shorten,
};
use crate::protocol::{
    CallDetail, Code, Direction, FileLink, HistoryMessage, MessageContent, MessageDetail, Refusal,
    Resolution, StepDetail, TurnExtras, Verdict,
};
use crate::workspace::Workspace;

const RESULT_CHARS: usize = 500;
/// What a file adds to a frame beside its name, type and bytes.
const FILE_ENTRY_BYTES: u64 = 64;

#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub workspace: &'a Workspace,
    /// The client asked for `turnwire.v1`.
    pub detailed: bool,
    pub called: Option<&'a str>,
}

impl View<'_> {
    pub fn conversation(self) -> ConversationId {
        self.workspace.conversation
    }

    fn link(self, file: &FileHandle) -> String {
        self.workspace
            .shared
            .links
            .sign(self.called, self.conversation(), file)
    }

    /// The user's message for a turn that has only begun, and the answer for one that has ended.
    pub fn message(self, turn: Progress<'_>) -> HistoryMessage<'_> {
        let (direction, text) = match turn.outcome() {
            None => (Direction::Inbound, Cow::Borrowed(turn.user.text.as_str())),
            Some(_) => {
                let mut parts = turn.texts();
                // A plain client has no other place to see why a turn failed.
                if let Some(failure) = self.failure(turn)
                    && (!self.detailed || parts.is_empty())
                {
                    parts.push(failure.message.into());
                }
                (Direction::Outbound, parts.join("\n\n").into())
            }
        };
        HistoryMessage {
            id: self.conversation().entry_id(turn.last().position),
            direction,
            content: MessageContent { text },
            created_at: timestamp(turn.last().at),
            detail: self.detailed.then(|| self.detail(turn)),
        }
    }

    /// A turn's id is also the id of its error in the log.
    pub fn failure(self, turn: Progress) -> Option<Refusal> {
        let Some(Outcome::Failed(Failure { message, cause })) = turn.outcome() else {
            return None;
        };
        let id = self.conversation().entry_id(turn.first().position);
        let message = match (&turn.user.caller, cause) {
            (Caller::Local, Some(cause)) => format!("{message} {cause}"),
            (Caller::Local, None) => message.clone(),
            _ => format!("{message} (Error id: {id})"),
        };
        Some(Refusal::new(Code::AgentError, message))
    }

    fn detail(self, turn: Progress<'_>) -> MessageDetail<'_> {
        let turn_id = self.conversation().entry_id(turn.first().position);
        let (user, link) = (turn.user, |file: &FileHandle| self.link(file));
        let Some(outcome) = turn.outcome() else {
            return MessageDetail {
                turn_id,
                files: user
                    .files
                    .iter()
                    .map(|file| FileLink::of_file(file, link))
                    .collect(),
                images: user
                    .images
                    .iter()
                    .map(|image| FileLink::of_image(image, link))
                    .collect(),
                skipped: &user.skipped,
                ..MessageDetail::default()
            };
        };
        let steps = turn.steps().map(|(_, reply, calls)| StepDetail {
            text: reply.parts.text(),
            reasoning: reply.parts.reasoning(),
            tool_calls: calls.iter().map(call_detail).collect(),
        });
        MessageDetail {
            turn_id,
            steps: steps.collect(),
            outcome: Some(outcome.name()),
            error: self.failure(turn),
            extras: self.extras(turn, Vec::new()),
            ..MessageDetail::default()
        }
    }

    /// `inline` holds a `data:` URL for each sent file that has one; the others get links.
    pub fn extras(self, turn: Progress<'_>, inline: Vec<Option<String>>) -> TurnExtras<'_> {
        TurnExtras {
            usage: turn.usage().map(Into::into),
            citations: turn.citations(),
            directive: turn
                .directive()
                .map(|directive| self.directive(directive, inline)),
        }
    }

    /// A `data:` URL for each file that still fits in `room` more bytes of frame.
    pub async fn inline(self, files: &[FileHandle], mut room: u64) -> Vec<Option<String>> {
        let mut urls = Vec::new();
        for file in files {
            let bytes = file.size.div_ceil(3) * 4 + file.mime_type.len() as u64 + FILE_ENTRY_BYTES;
            let read = match room.checked_sub(bytes) {
                Some(left) => {
                    room = left;
                    self.workspace.read(file).await.ok()
                }
                None => None,
            };
            urls.push(read.map(|bytes| data_url(&file.mime_type, &bytes)));
        }
        urls
    }

    fn directive(self, directive: &Directive, inline: Vec<Option<String>>) -> Map<String, Value> {
        let mut fields = directive.fields.clone();
        if directive.files.is_empty() {
            return fields;
        }
        let mut files = fields
            .get("files")
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        let mut inline = inline.into_iter();
        for file in &directive.files {
            let url = inline.next().flatten().unwrap_or_else(|| self.link(file));
            files.push(json!(FileLink {
                name: &file.name,
                mime_type: Some(&file.mime_type),
                size: self.detailed.then_some(file.size),
                url,
            }));
        }
        fields.insert("files".to_owned(), files.into());
        fields
    }
}

fn call_detail<'a>(progress: &CallProgress<'a>) -> CallDetail<'a> {
    let call = progress.call;
    CallDetail {
        call_id: &call.id,
        name: &call.name,
        arguments: &call.arguments,
        result: progress.result.map(result_preview),
        is_error: progress.result.is_some_and(|result| result.is_error),
        resolution: progress
            .answer
            .map(|(at, answer)| resolution(call, answer, at)),
    }
}

pub(super) fn result_preview(result: &ToolResult) -> Cow<'_, str> {
    shorten(&result.content, RESULT_CHARS, "")
}

pub(super) fn resolution<'a>(call: &'a ToolCall, answer: &'a Answer, at: i64) -> Resolution<'a> {
    Resolution {
        call_id: &call.id,
        decision: match answer.decision {
            Decision::Approved => Verdict::Approved,
            Decision::Submitted(_) => Verdict::Submitted,
            Decision::Declined => Verdict::Declined,
            Decision::Expired => Verdict::Expired,
        },
        decided_by: answer.by.as_ref().map(|caller| match caller {
            Caller::User(user) => &user.id,
            Caller::Local => "local",
            Caller::Visitor { .. } => "visitor",
        }),
        decided_at: at,
    }
}

pub(super) fn timestamp(epoch_ms: i64) -> String {
    let time = chrono::DateTime::from_timestamp_millis(epoch_ms).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}
