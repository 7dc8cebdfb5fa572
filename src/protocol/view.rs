//! Turns and files as one client is shown them.

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::dialect::Dialect;
use super::error::{ClientError, Code, explain};
use super::large_pages::LARGE_PAGE_BYTES;
use super::payload::{Resolution, TurnExtras, Verdict};
use super::reply::{
    CallDetail, ConversationSummary, Direction, HistoryMessage, MessageContent, MessageDetail,
    ReplyData, StepDetail,
};
use crate::domain::{
    Answer, CallProgress, Caller, ConversationId, Decision, Directive, Failure, FileHandle,
    Outcome, Progress, ToolCall, data_url,
};
use crate::fairness::{blocking, pay_for_bytes};
use crate::journal::HistoryReader;
use crate::store::{ListedConversation, StoreError};
use crate::workspace::{FileLink, Workspace};

/// As a message, and as JSON.
const LARGE_TURN_COPIES: usize = 2;

/// A page of history is cut short here, since a plain client takes only 1 MiB a frame.
const MAX_PAGE_BYTES: usize = 900 << 10;
/// What a file adds to a frame beside its name, type and bytes.
const FILE_ENTRY_BYTES: u64 = 64;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub dialect: Dialect,
    pub workspace: &'a Workspace,
    /// The conversation's id as clients know it.
    pub public_id: Uuid,
    /// The origin through which the client reached us, for the links that it is given.
    pub origin: Option<&'a str>,
}

impl View<'_> {
    pub fn conversation(self) -> ConversationId {
        self.workspace.conversation
    }

    pub(super) fn link(self, file: &FileHandle) -> String {
        self.workspace
            .shared
            .links
            .sign(self.origin, self.conversation(), file)
    }

    /// As many of the reader's messages as fit in one frame, and their size.
    pub async fn history_page(
        self,
        mut reader: HistoryReader,
    ) -> Result<(ReplyData<'static>, usize), StoreError> {
        let (mut messages, mut has_more) = (Vec::new(), reader.has_older());
        let (mut bytes, mut last_id, mut feedback) = (0, None, reader.take_feedback());
        while let Some(turn) = reader.next().await? {
            let (id, has_ended) = (turn.last().position, turn.outcome().is_some());
            let rating = has_ended.then(|| feedback.remove(&turn.first().position));
            let write = move |view: View, turn: Progress| {
                let mut message = view.message(turn);
                if let Some(detail) = &mut message.detail {
                    detail.feedback = rating.flatten();
                }
                serde_json::value::to_raw_value(&message)
            };
            let json = self.write_turn(turn, write).await?;
            if bytes + json.get().len() > MAX_PAGE_BYTES && !messages.is_empty() {
                has_more = true;
                break;
            }
            bytes += json.get().len();
            last_id = Some(self.conversation().entry_id(id));
            messages.push(json);
        }
        let page = ReplyData::Messages {
            messages,
            next_cursor: last_id.filter(|_| has_more),
            has_more,
        };
        Ok((page, bytes))
    }

    /// Runs `write`, off the runtime if the turn is large.
    pub async fn write_turn<T: Send + 'static>(
        self,
        turn: Progress<'_>,
        write: impl FnOnce(View, Progress) -> serde_json::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let bytes = turn.weight();
        if bytes < LARGE_PAGE_BYTES {
            return write(self, turn).map_err(StoreError::failed);
        }
        // The memory is paid for ahead, or all of a caller's requests would begin before the first is charged.
        pay_for_bytes(LARGE_TURN_COPIES * bytes).await;
        let (records, workspace) = (turn.records.to_vec(), self.workspace.clone());
        let (dialect, public_id) = (self.dialect, self.public_id);
        let origin = self.origin.map(str::to_owned);
        let writing = blocking(move || {
            let view = View {
                dialect,
                workspace: &workspace,
                public_id,
                origin: origin.as_deref(),
            };
            let turn = Progress::of_last(&records).ok_or(StoreError::Gone)?;
            write(view, turn).map_err(StoreError::failed)
        });
        writing.await.map_err(StoreError::failed)?
    }

    /// The user's message for a turn that has only begun, and the answer for one that has ended.
    pub fn message(self, turn: Progress<'_>) -> HistoryMessage<'_> {
        let (direction, text) = match turn.outcome() {
            None => (Direction::Inbound, Cow::Borrowed(turn.user.text.as_str())),
            Some(_) => {
                let mut parts = turn.texts();
                // A plain client has no other place to see why a turn failed.
                if let Some(failure) = self.failure(turn)
                    && (self.dialect == Dialect::Plain || parts.is_empty())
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
            detail: self.dialect.v1_only(|| self.detail(turn)),
        }
    }

    /// A turn's id is also the id of its error in the log.
    pub fn failure(self, turn: Progress) -> Option<ClientError> {
        let Some(Outcome::Failed(Failure { message, cause })) = turn.outcome() else {
            return None;
        };
        let id = self.conversation().entry_id(turn.first().position);
        let message = explain(message, cause.as_deref(), id, Some(&turn.user.caller));
        Some(ClientError::new(Code::AgentError, message))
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
                replaces: user
                    .replaces
                    .as_ref()
                    .map(|replaced| self.conversation().entry_id(replaced.turn)),
                ..MessageDetail::default()
            };
        };
        let steps = turn.accepted_steps().map(|(_, reply, calls)| StepDetail {
            text: reply.parts.text(),
            reasoning: reply.parts.reasoning(),
            tool_calls: calls.iter().map(call_detail).collect(),
        });
        MessageDetail {
            turn_id,
            steps: steps.collect(),
            outcome: Some(outcome.name()),
            stop_reason: turn
                .stop_reason()
                .filter(|_| *outcome == Outcome::Completed),
            error: self.failure(turn),
            extras: self.extras(turn, Vec::new()),
            ..MessageDetail::default()
        }
    }

    /// `inline` holds a `data:` URL for each sent file that has one; the others get links.
    pub fn extras(self, turn: Progress<'_>, inline: Vec<Option<String>>) -> TurnExtras<'_> {
        TurnExtras {
            output: self.dialect.v1_only(|| turn.output()).flatten(),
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
                size: self.dialect.v1_only(|| file.size),
                url,
            }));
        }
        fields.insert("files".to_owned(), files.into());
        fields
    }
}

fn call_detail<'a>(progress: &CallProgress<'a>) -> CallDetail<'a> {
    let call = progress.call;
    let result = match progress.result {
        Some(result) => result.preview(),
        None => progress.missing_result().into(),
    };
    CallDetail {
        call_id: &call.id,
        name: &call.name,
        title: call.title.as_deref(),
        arguments: &call.arguments,
        result,
        is_error: progress.result.is_none_or(|result| result.is_error),
        status: progress.status(),
        resolution: progress
            .answer
            .map(|(at, answer)| resolution(call, answer, at)),
    }
}

pub(super) fn resolution<'a>(call: &'a ToolCall, answer: &'a Answer, at: i64) -> Resolution<'a> {
    Resolution {
        call_id: &call.id,
        decision: match answer.decision {
            Decision::Approved => Verdict::Approved,
            Decision::Submitted(_) | Decision::Returned { .. } | Decision::Delivered { .. } => {
                Verdict::Submitted
            }
            Decision::Declined | Decision::DeclinedBecause(_) => Verdict::Declined,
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

pub fn conversation_summary(dialect: Dialect, listed: ListedConversation) -> ConversationSummary {
    ConversationSummary {
        conversation_id: listed.public_id,
        title: listed.title,
        updated_at: timestamp(listed.position.updated_at),
        message_count: listed.message_count,
        agent_id: dialect.v1_only(|| listed.agent).flatten(),
    }
}

pub fn timestamp(epoch_ms: i64) -> String {
    let time = chrono::DateTime::from_timestamp_millis(epoch_ms).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}
