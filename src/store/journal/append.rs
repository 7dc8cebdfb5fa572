//! Adding to a journal, with all that belongs in the same commit.

use std::ops::Range;
use std::sync::Arc;

use uuid::Uuid;

use super::head::Head;
use crate::domain::{
    ConversationId, Entry, ModelRequest, ModelUse, Position, Progress, Question, Record,
    ToolResult, Usage, UserMessage, WebhookDetail, shorten,
};
use crate::store::files::{StoredFile, insert_files};
use crate::store::json::to_json;
use crate::store::listing::searched_text;
use crate::store::sql::{Statement, sql};
use crate::store::subject::Subject;
use crate::store::usage::{self, Spent};
use crate::store::{Store, StoreError, catalog, prompts};

const PREVIEW_CHARS: usize = 60;
/// A shorter tool result is not worth a second copy.
const ABRIDGED_FROM_BYTES: usize = 4 << 10;

pub struct Append<'a> {
    pub subject: Subject<'a>,
    /// Ends with the new records, and holds the whole of each turn that ends among them.
    pub records: &'a [Arc<Record>],
    pub new: usize,
    /// The model calls that led to new records, by the position of each.
    pub requests: &'a [(Position, ModelRequest)],
    /// What the model calls since the last commit used, whether or not they led to a record.
    pub uses: &'a [ModelUse],
    /// The new attachments of the one user's message among the new records.
    pub files: &'a [StoredFile],
    /// With the new records counted.
    pub head: Head,
    pub runner: Uuid,
}

impl Append<'_> {
    /// The new records, each with its index in `records`.
    fn new_records(&self) -> impl Iterator<Item = (usize, &Arc<Record>)> {
        let all = self.records.iter().enumerate();
        all.skip(self.records.len() - self.new)
    }

    fn request_of(&self, record: &Record) -> Option<&ModelRequest> {
        let found = self.requests.iter().find(|(at, _)| *at == record.position);
        found.map(|(_, request)| request)
    }

    /// A turn's end mostly comes with its last model call, and then shares that call's row.
    fn spent(&self) -> Vec<Spent<'_>> {
        let mut all: Vec<_> = self.uses.iter().map(Spent::from).collect();
        let records = self.new_records().map(|(_, record)| record);
        for end in records.filter(|record| matches!(record.entry, Entry::End(_))) {
            let model = self.request_of(end).map(|request| &*request.model);
            let is_shared = |last: &&mut Spent| {
                last.ended_turn.is_none() && (model.is_none() || model == last.model)
            };
            match all.last_mut().filter(is_shared) {
                Some(last) => last.ended_turn = Some(end.turn),
                None => all.push(Spent {
                    model,
                    ended_turn: Some(end.turn),
                    usage: Usage::default(),
                }),
            }
        }
        all
    }

    fn webhook_of(&self, index: usize) -> Option<WebhookDetail> {
        let record = &self.records[index];
        match &record.entry {
            Entry::End(outcome) => Some(WebhookDetail::TurnEnded {
                outcome: outcome.name().to_owned(),
                usage: Progress::of_last(&self.records[..=index]).and_then(Progress::usage),
            }),
            Entry::Paused {
                question: Question::Approval(_),
                ..
            } => Some(WebhookDetail::ApprovalRequested {
                position: record.position,
            }),
            _ => None,
        }
    }
}

impl Store {
    /// Fails with [`StoreError::Conflict`] if the journal has grown since the caller read it, or if
    /// a file's name is taken.
    pub async fn append(&self, append: Append<'_>) -> Result<(), StoreError> {
        let Append {
            subject,
            records,
            head,
            ..
        } = append;
        let conversation = subject.conversation;
        let mut statements = Vec::with_capacity(append.new + 2);
        let mut messages = 0u32;
        for (index, record) in append.new_records() {
            let (listed, key) = match &record.entry {
                Entry::User(user) => (true, user.idempotency_key.as_deref()),
                Entry::End(_) => {
                    let turn = Progress::of_last(&records[..=index]);
                    (turn.is_some_and(Progress::has_answer), None)
                }
                _ => (false, None),
            };
            messages += u32::from(listed);
            let request = append.request_of(record);
            statements.push(sql!(
                "INSERT INTO entries (conversation, position, turn, at, listed, idempotency_key, body, abridged, model, prompt)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
                conversation, record.position, record.turn, record.at, listed, key,
                to_json(&record.entry)?, abridged(&record.entry).as_ref().map(to_json).transpose()?,
                request.map(|request| &*request.model),
                request.and_then(|request| request.prompt.as_ref()).map(to_json).transpose()?
            ));
            if let Entry::User(user) = &record.entry {
                // New entries and files come before the conversation's row in every write, against deadlocks.
                statements.extend(insert_files(conversation, append.files));
                if let Some(replaced) = &user.replaces {
                    statements.extend(unlist(conversation, replaced.turn..record.position));
                }
                if record.position == 0 || user.replaces.is_some() {
                    statements.extend(name_after(conversation, record.position, user));
                }
            }
        }
        let (runner, due_at) = match records.last().map(|record| &record.entry) {
            Some(Entry::End(_)) => (None, None),
            Some(Entry::Paused { expires_at, .. }) => (None, Some(*expires_at)),
            _ => (Some(append.runner), Some(0)),
        };
        statements.push(sql!(
            "UPDATE conversations SET length = $2, window_start = $3, active_turn = $4,
                 updated_at = CASE WHEN owner <> '' THEN $5 END,
                 runner = $6, due_at = $7, message_count = message_count + $8 WHERE id = $1",
            conversation,
            head.length,
            head.window_start,
            head.active_turn,
            head.last_at,
            runner,
            due_at,
            messages
        ));
        let has_webhook = self.add_for_operator(&mut statements, &append)?;
        let texts = append
            .requests
            .iter()
            .flat_map(|(_, request)| &request.texts);
        statements.extend(
            texts
                .clone()
                .map(|text| prompts::insert_text(conversation, text)),
        );
        self.write(statements).await?;
        texts.for_each(|text| self.remember_prompt_text(conversation, text));
        if has_webhook {
            self.announce_webhooks();
        }
        Ok(())
    }

    /// Adds to the commit what the new records mean for the catalog, for usage and for webhooks.
    /// Says whether there is a webhook.
    fn add_for_operator(
        &self,
        statements: &mut Vec<Statement>,
        append: &Append,
    ) -> Result<bool, StoreError> {
        let (subject, mut has_webhook) = (append.subject, false);
        for (index, record) in append.new_records() {
            statements.extend(match &record.entry {
                Entry::User(_) if record.position == 0 => Some(catalog::add(subject, record.at)),
                Entry::End(outcome) => catalog::mark_outcome(subject.conversation, outcome),
                _ => None,
            });
            if let Some(detail) = append.webhook_of(index) {
                has_webhook |= self.add_webhook(statements, subject, record.turn, detail)?;
            }
        }
        let log = |spent| usage::log(subject, append.head.last_at, spent);
        statements.extend(append.spent().into_iter().map(log));
        Ok(has_webhook)
    }
}

/// Takes these messages out of history. Their entries stay, for the operator.
fn unlist(conversation: ConversationId, range: Range<Position>) -> [Statement; 2] {
    [
        sql!(
            "UPDATE conversations SET message_count = message_count - (SELECT COUNT(*) FROM entries
                 WHERE conversation = $1 AND position >= $2 AND position < $3 AND listed = 1) WHERE id = $1",
            conversation,
            range.start,
            range.end
        ),
        sql!(
            "UPDATE entries SET listed = 0
             WHERE conversation = $1 AND position >= $2 AND position < $3 AND listed = 1",
            conversation,
            range.start,
            range.end
        ),
    ]
}

/// Has lists show and search the message at `position`, if no message is listed before it.
fn name_after(
    conversation: ConversationId,
    position: Position,
    user: &UserMessage,
) -> [Statement; 2] {
    [
        sql!(
            "INSERT INTO first_messages (conversation, folded) SELECT $1, $3 WHERE NOT EXISTS (
                 SELECT 1 FROM entries WHERE conversation = $1 AND position < $2 AND listed = 1)
             ON CONFLICT (conversation) DO UPDATE SET folded = $3",
            conversation,
            position,
            searched_text(&user.text)
        ),
        sql!(
            "UPDATE conversations SET preview = $3 WHERE id = $1 AND NOT EXISTS (
                 SELECT 1 FROM entries WHERE conversation = $1 AND position < $2 AND listed = 1)",
            conversation,
            position,
            preview(user)
        ),
    ]
}

fn abridged(entry: &Entry) -> Option<Entry> {
    match entry {
        Entry::Result(result) if result.content.len() >= ABRIDGED_FROM_BYTES => {
            Some(Entry::Result(Box::new(ToolResult {
                content: result.preview().into_owned(),
                ..(**result).clone()
            })))
        }
        _ => None,
    }
}

/// The title of a conversation that has none.
fn preview(first: &UserMessage) -> String {
    let file = first.files.first().map(|file| file.name.as_str());
    let attachment = file.or(first.images.first().map(|image| image.name()));
    let text = match first.text.trim() {
        "" => attachment.unwrap_or("Conversation"),
        text => text,
    };
    let words: Vec<_> = text.split_whitespace().take(PREVIEW_CHARS).collect();
    shorten(&words.join(" "), PREVIEW_CHARS, "…").into_owned()
}
