//! Everybody's conversations as the operator sees them. They are read from the store alone, so
//! that browsing them pushes nobody's history out of the cache.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use uuid::Uuid;

use super::backend::Backend;
use super::cursor;
use super::error::ConversationError;
use crate::agent::SentHistory;
use crate::domain::{ConversationId, Feedback, Position, Progress, PromptRecipe, Record, ToolSpec};
use crate::store::{
    CatalogEntry, CatalogFilter, EntryNote, ResultText, StoreError, StoredFile, from_json,
};
use crate::turn::TurnError;
use crate::workspace::Workspace;

const PAGE_TURNS: usize = 20;
/// A page ends with the turn that takes it past this.
const PAGE_BYTES: usize = 2 << 20;

/// For the admin alone, since it opens anybody's conversation.
pub struct Transcripts(pub(super) Arc<Backend>);

pub struct TranscriptPage {
    pub conversation: CatalogEntry,
    pub workspace: Workspace,
    pub files: Vec<StoredFile>,
    /// Whole turns, oldest first.
    pub records: Vec<Arc<Record>>,
    pub notes: BTreeMap<Position, EntryNote>,
    pub feedback: HashMap<Position, Feedback>,
    pub next_cursor: Option<String>,
}

/// What a model was sent for one step.
pub struct SentPrompt {
    pub turn_id: Uuid,
    pub step: usize,
    pub steps: usize,
    pub model: Option<String>,
    /// This and `tools` are `None` for a step of a format that did not keep them.
    pub system: Option<String>,
    pub tools: Option<Vec<ToolSpec>>,
    pub may_call_tools: bool,
    pub output_schema: Option<String>,
    pub history: SentHistory,
}

impl Transcripts {
    /// One page, newest first, and the cursor of the next.
    pub async fn list(
        &self,
        filter: &CatalogFilter<'_>,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<(Vec<CatalogEntry>, Option<String>), ConversationError> {
        let before = cursor.map(cursor::decode).transpose()?;
        let mut entries = self.0.store.catalog(filter, before, limit + 1).await?;
        let has_more = entries.len() > limit as usize;
        entries.truncate(limit as usize);
        let last = entries.last().filter(|_| has_more);
        let next = last.map(|last| cursor::encode(&(last.started_at, last.id)));
        Ok((entries, next))
    }

    /// `id` is the conversation's own, the one that its client knows, or that of the turn to begin at.
    pub async fn page(
        &self,
        id: &str,
        cursor: Option<&str>,
    ) -> Result<TranscriptPage, ConversationError> {
        let store = &self.0.store;
        let (conversation, start) = self
            .find(id)
            .await?
            .ok_or(ConversationError::NoConversation)?;
        let (id, first) = (conversation.id, cursor.map_or(Ok(start), cursor::decode)?);
        let (mut records, mut next, mut bytes) = (Vec::new(), first, 0);
        for _ in 0..PAGE_TURNS {
            let turn = store.turn_records(id, next, ResultText::Whole).await?;
            let Some(last) = turn.last() else { break };
            next = last.position + 1;
            bytes += Progress::of_last(&turn).map_or(0, Progress::weight);
            records.extend(turn);
            if bytes > PAGE_BYTES {
                break;
            }
        }
        if records.is_empty() {
            return Err(match cursor {
                Some(_) => ConversationError::bad_cursor(),
                None => ConversationError::NoConversation,
            });
        }
        // The notes of one more entry tell whether a turn follows.
        let notes = store.entry_notes(id, first..next + 1).await?;
        let has_ended = Progress::of_last(&records).is_some_and(|turn| turn.outcome().is_some());
        let mut files = store.files(id).await?;
        files.retain(|file| file.listed);
        Ok(TranscriptPage {
            conversation,
            workspace: self.0.files.of(id),
            files,
            feedback: store.feedback(id, first..=next).await?,
            next_cursor: (has_ended && notes.contains_key(&next)).then(|| cursor::encode(&next)),
            records,
            notes,
        })
    }

    /// `step` counts from 0. Without it, the last that has ended.
    pub async fn prompt(
        &self,
        turn_id: &str,
        step: Option<usize>,
    ) -> Result<SentPrompt, ConversationError> {
        let store = &self.0.store;
        let (id, position) = store
            .locate_entry(turn_id)
            .await?
            .ok_or(TurnError::NoTurn)?;
        let records = store
            .turn_records(id, position, ResultText::Abridged)
            .await?;
        let turn = Progress::of_last(&records).ok_or(TurnError::NoTurn)?;
        let mut notes = store
            .entry_notes(id, position..turn.last().position + 1)
            .await?;
        let ends: Vec<_> = (records.iter())
            .filter(|record| EntryNote::ends_step(record, notes.get(&record.position)))
            .collect();
        let step = step.unwrap_or(ends.len().saturating_sub(1));
        let end = ends
            .get(step)
            .ok_or(ConversationError::NoStep(ends.len()))?;
        let note = notes.remove(&end.position);
        let (model, recipe) = note.map_or((None, None), |note| (note.model, note.prompt));
        let (system, tools) = match &recipe {
            Some(recipe) => Some(self.texts_of(id, recipe).await?),
            None => None,
        }
        .unzip();
        let recipe = recipe.unwrap_or_default();
        let history = store.records(id, recipe.from..end.position, ResultText::Whole);
        let history = history.await?;
        let rebuilt = tokio::task::spawn_blocking(move || SentHistory::new(history, &recipe.edits));
        Ok(SentPrompt {
            turn_id: id.entry_id(position),
            step,
            steps: ends.len(),
            model,
            system,
            tools,
            may_call_tools: !recipe.must_answer,
            output_schema: turn.user.output_schema.clone(),
            history: rebuilt.await.map_err(StoreError::failed)?,
        })
    }

    async fn find(&self, id: &str) -> Result<Option<(CatalogEntry, Position)>, StoreError> {
        let (store, Ok(uuid)) = (&self.0.store, Uuid::try_parse(id)) else {
            return Ok(None);
        };
        let turn = store.locate_entry(id).await?;
        let (uuid, start) = turn.map_or((uuid, 0), |(id, turn)| (id.0, turn));
        Ok(store.catalog_entry(uuid).await?.map(|entry| (entry, start)))
    }

    /// The instructions and the tools.
    async fn texts_of(
        &self,
        id: ConversationId,
        recipe: &PromptRecipe,
    ) -> Result<(String, Vec<ToolSpec>), StoreError> {
        let (store, mut tools) = (&self.0.store, Vec::new());
        for hash in &recipe.tools {
            tools.extend(from_json::<Vec<_>>(&store.prompt_text(id, hash).await?)?);
        }
        Ok((store.prompt_text(id, &recipe.system).await?, tools))
    }
}
