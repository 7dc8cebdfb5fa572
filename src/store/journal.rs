//! Adding to a conversation's journal, and reading it back.

use std::ops::Range;
use std::sync::Arc;

use uuid::Uuid;

use super::files::{StoredFile, insert_files};
use super::json::{take_json, to_json};
use super::listing::searched_text;
use super::sql::{Row, Statement, Workload, sql};
use super::subject::Subject;
use super::usage::{self, Spent};
use super::{Store, StoreError, catalog, prompts};
use crate::domain::{
    ConversationId, Entry, ModelRequest, ModelUse, Position, Progress, Question, Record,
    ToolResult, Usage, UserMessage, WebhookDetail, shorten,
};
use crate::fairness::blocking_if_large;

const PREVIEW_CHARS: usize = 60;
/// A shorter tool result is not worth a second copy.
const ABRIDGED_FROM_BYTES: usize = 4 << 10;
/// What an entry costs beside its body.
const ROW_BYTES: u64 = 256;

/// How much of each tool result's text a read needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ResultText {
    Whole,
    /// At least the start that clients are shown.
    Abridged,
}

/// What a journal adds up to.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Head {
    pub length: Position,
    /// The model needs nothing before this.
    pub window_start: Position,
    pub active_turn: Option<Position>,
    pub last_at: i64,
}

impl Head {
    /// The latest summary may tell of the replaced turns, and an earlier one must then be found again.
    pub fn window_start_if_replaced(&self, turn: Position) -> Position {
        match turn <= self.window_start {
            true => 0,
            false => self.window_start,
        }
    }

    pub fn advance(&mut self, record: &Record) {
        self.length = record.position + 1;
        self.last_at = record.at;
        self.active_turn = Some(record.turn);
        match &record.entry {
            Entry::Summary { covers_turn, .. } => self.window_start = *covers_turn,
            Entry::User(user) => {
                if let Some(replaced) = &user.replaces {
                    self.window_start = self.window_start_if_replaced(replaced.turn);
                }
            }
            Entry::End(_) => self.active_turn = None,
            _ => {}
        }
    }
}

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

    pub async fn records(
        &self,
        conversation: ConversationId,
        range: Range<Position>,
        text: ResultText,
    ) -> Result<Vec<Arc<Record>>, StoreError> {
        let read = sql!(
            "SELECT position, turn, at,
                 CASE WHEN CAST($4 AS BIGINT) = 1 THEN body ELSE COALESCE(abridged, body) END
             FROM entries
             WHERE conversation = $1 AND position >= $2 AND position < $3
                 AND EXISTS (SELECT 1 FROM conversations WHERE id = $1 AND owner <> '')
             ORDER BY position",
            conversation,
            range.start,
            range.end,
            text == ResultText::Whole
        );
        self.read_records(read).await
    }

    /// Empty when no turn starts at `turn`.
    pub async fn turn_records(
        &self,
        conversation: ConversationId,
        turn: Position,
        text: ResultText,
    ) -> Result<Vec<Arc<Record>>, StoreError> {
        let read = sql!(
            "SELECT position, turn, at,
                 CASE WHEN CAST($3 AS BIGINT) = 1 THEN body ELSE COALESCE(abridged, body) END
             FROM entries
             WHERE conversation = $1 AND turn = $2 AND position >= $2 AND position < COALESCE(
                 (SELECT position FROM entries WHERE conversation = $1 AND position > $2
                  AND position = turn ORDER BY position LIMIT 1), 4294967296)
                 AND EXISTS (SELECT 1 FROM conversations WHERE id = $1 AND owner <> '')
             ORDER BY position",
            conversation,
            turn,
            text == ResultText::Whole
        );
        self.read_records(read).await
    }

    async fn read_records(&self, read: Statement) -> Result<Vec<Arc<Record>>, StoreError> {
        let mut rows = self.database.read(read, Workload::Query).await?;
        let bytes = rows.iter().map(Row::text_bytes).sum();
        let decoding = blocking_if_large(bytes, move || rows.iter_mut().map(record).collect());
        decoding.await.map_err(StoreError::failed)?
    }

    /// The position of the entry with which those from `from` on pass `bytes`, if they do.
    pub async fn entry_past(
        &self,
        conversation: ConversationId,
        from: Position,
        bytes: u64,
    ) -> Result<Option<Position>, StoreError> {
        let rows = Position::try_from(bytes / ROW_BYTES + 1).unwrap_or(Position::MAX);
        let range = from..from.saturating_add(rows);
        let sizes = self.entry_sizes(conversation, range, ResultText::Whole);
        Ok(first_past(sizes.await?, bytes))
    }

    /// As [`Self::entry_past`], but counted back from the end of `range`.
    pub async fn entry_past_from_end(
        &self,
        conversation: ConversationId,
        range: Range<Position>,
        text: ResultText,
        bytes: u64,
    ) -> Result<Option<Position>, StoreError> {
        let sizes = self.entry_sizes(conversation, range, text).await?;
        Ok(first_past(sizes.into_iter().rev(), bytes))
    }

    /// Neither database reads a long text to tell its length.
    async fn entry_sizes(
        &self,
        conversation: ConversationId,
        range: Range<Position>,
        text: ResultText,
    ) -> Result<Vec<(Position, u64)>, StoreError> {
        let list = sql!(
            "SELECT position, CAST(COALESCE(
                 CASE WHEN CAST($4 AS BIGINT) = 0 THEN octet_length(abridged) END, octet_length(body)) AS BIGINT)
             FROM entries WHERE conversation = $1 AND position >= $2 AND position < $3 ORDER BY position",
            conversation,
            range.start,
            range.end,
            text == ResultText::Whole
        );
        self.read(list, |row| Ok((row.take()?, row.take()?))).await
    }

    /// Whether a turn starts at `turn` that no later message has replaced.
    pub async fn is_listed_turn(
        &self,
        conversation: ConversationId,
        turn: Position,
    ) -> Result<bool, StoreError> {
        let find = sql!(
            "SELECT position FROM entries WHERE conversation = $1 AND position = $2 AND turn = $2 AND listed = 1",
            conversation,
            turn
        );
        Ok(self.read_one(find, |_| Ok(())).await?.is_some())
    }

    pub async fn turn_with_key(
        &self,
        conversation: ConversationId,
        idempotency_key: &str,
    ) -> Result<Option<Position>, StoreError> {
        let find = sql!(
            "SELECT position FROM entries WHERE conversation = $1 AND idempotency_key = $2",
            conversation,
            idempotency_key
        );
        self.read_one(find, |row| row.take()).await
    }

    /// The position and the turn of the latest entries before `before` that history shows.
    pub async fn listed_entries(
        &self,
        conversation: ConversationId,
        before: Position,
        limit: u64,
    ) -> Result<Vec<(Position, Position)>, StoreError> {
        let list = sql!(
            "SELECT position, turn FROM entries WHERE conversation = $1 AND position < $2 AND listed = 1
             ORDER BY position DESC LIMIT $3",
            conversation, before, limit
        );
        self.read(list, |row| Ok((row.take()?, row.take()?))).await
    }
}

fn first_past(sizes: impl IntoIterator<Item = (Position, u64)>, bytes: u64) -> Option<Position> {
    let mut sum = 0;
    sizes.into_iter().find_map(|(position, size)| {
        sum += ROW_BYTES + size;
        (sum > bytes).then_some(position)
    })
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

fn record(row: &mut Row) -> Result<Arc<Record>, StoreError> {
    Ok(Arc::new(Record {
        position: row.take()?,
        turn: row.take()?,
        at: row.take()?,
        entry: take_json(row)?,
    }))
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
