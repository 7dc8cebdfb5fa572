//! What is kept beside the journal of each request to a model.

use std::collections::BTreeMap;
use std::ops::Range;

use super::json::from_json;
use super::sql::{Statement, sql};
use super::{Store, StoreError};
use crate::domain::{ConversationId, Entry, Position, PromptRecipe, PromptText, Record};

/// Past this, the memory of stored texts starts over. That costs one needless insert for each.
const MAX_KNOWN_TEXTS: usize = 8192;

/// What the store knows of an entry beside its body.
pub struct EntryNote {
    /// For a user's message: no later one has replaced it.
    pub is_listed: bool,
    pub model: Option<String>,
    pub prompt: Option<PromptRecipe>,
}

impl EntryNote {
    /// Whether the record is a model's reply, or the end of a turn whose model gave none.
    pub fn ends_step(record: &Record, note: Option<&Self>) -> bool {
        matches!(record.entry, Entry::Reply(_)) || note.is_some_and(|note| note.prompt.is_some())
    }
}

impl Store {
    /// Of the users' messages in `range`, and of the entries that model calls led to.
    pub async fn entry_notes(
        &self,
        conversation: ConversationId,
        range: Range<Position>,
    ) -> Result<BTreeMap<Position, EntryNote>, StoreError> {
        let list = sql!(
            "SELECT position, listed, model, prompt FROM entries WHERE conversation = $1
               AND position >= $2 AND position < $3 AND (position = turn OR model IS NOT NULL)",
            conversation,
            range.start,
            range.end
        );
        let notes = self.read(list, |row| {
            let (position, is_listed, model) = (row.take()?, row.take()?, row.take()?);
            let prompt = row.take::<Option<String>>()?;
            let note = EntryNote {
                is_listed,
                model,
                prompt: prompt.as_deref().map(from_json).transpose()?,
            };
            Ok((position, note))
        });
        Ok(notes.await?.into_iter().collect())
    }

    pub async fn prompt_text(
        &self,
        conversation: ConversationId,
        hash: &str,
    ) -> Result<String, StoreError> {
        let find = sql!(
            "SELECT text FROM prompt_texts WHERE hash = $2
             UNION ALL SELECT text FROM personal_prompt_texts WHERE conversation = $1 AND hash = $2",
            conversation,
            hash
        );
        let text = self.read_one(find, |row| row.take()).await?;
        text.ok_or(StoreError::Gone)
    }

    /// Whether this process has stored the text for this conversation, or for all.
    pub fn has_prompt_text(&self, conversation: ConversationId, text: &PromptText) -> bool {
        self.known_texts.lock().contains(&key(conversation, text))
    }

    pub(super) fn remember_prompt_text(&self, conversation: ConversationId, text: &PromptText) {
        let mut known = self.known_texts.lock();
        if known.len() >= MAX_KNOWN_TEXTS {
            known.clear();
        }
        known.insert(key(conversation, text));
    }
}

fn key(conversation: ConversationId, text: &PromptText) -> (Option<ConversationId>, String) {
    (text.is_personal.then_some(conversation), text.hash.clone())
}

pub(super) fn insert_text(conversation: ConversationId, text: &PromptText) -> Statement {
    let (hash, content) = (text.hash.as_str(), text.text.as_str());
    match text.is_personal {
        true => sql!(
            "INSERT INTO personal_prompt_texts (conversation, hash, text) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            conversation,
            hash,
            content
        ),
        false => sql!(
            "INSERT INTO prompt_texts (hash, text) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            hash,
            content
        ),
    }
}
