//! All that a caller can do with a conversation of theirs. Each method is safe to drop at any await.

use std::sync::Arc;

use uuid::Uuid;

use super::answer::{AnswerError, Answered, Submission};
use super::backend::Backend;
use super::error::ConversationError;
use crate::agent::AgentDefinition;
use crate::domain::{Caller, ConversationId, Feedback, Position, Progress, Record};
use crate::fairness::{CallerKey, Permit};
use crate::journal::{Conversation, Cursor, HistoryReader};
use crate::store::{ResultText, StoreError};
use crate::turn::{self, CheckedMessage, OpenQuestion, Started, TurnError, clean_title, detached};
use crate::workspace::Workspace;

const DEFAULT_PAGE: u64 = 50;
const MAX_PAGE: u64 = 100;
const MAX_COMMENT_CHARS: usize = 4000;

/// A conversation that its caller has been found to own.
#[derive(Clone)]
pub struct OpenConversation {
    pub(super) backend: Arc<Backend>,
    pub(super) conversation: Arc<Conversation>,
    caller: Caller,
}

impl OpenConversation {
    pub(super) fn new(
        backend: &Arc<Backend>,
        conversation: Arc<Conversation>,
        caller: &Caller,
    ) -> Self {
        Self {
            backend: backend.clone(),
            conversation,
            caller: caller.clone(),
        }
    }

    pub fn id(&self) -> ConversationId {
        self.conversation.id()
    }

    /// The id that clients know.
    pub fn public_id(&self) -> Uuid {
        self.conversation.public_id()
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn active_turn(&self) -> Option<Position> {
        self.conversation.active_turn()
    }

    /// `None` when the agent that the conversation began with is no longer open to the caller.
    pub fn agent(&self) -> Option<&AgentDefinition> {
        let agent = self
            .backend
            .agents
            .get(self.conversation.agent()?, &self.caller);
        agent.map(|agent| &**agent)
    }

    pub fn agent_id(&self) -> Option<&str> {
        self.conversation.agent()
    }

    pub fn workspace(&self) -> Workspace {
        self.backend.files.of(self.id())
    }

    /// Resolves once the message is on disk. `supports` lists the forms that the client can show.
    pub fn send(
        &self,
        message: CheckedMessage,
        supports: Vec<String>,
    ) -> impl Future<Output = Result<Started, ConversationError>> + use<> {
        let (starter, conversation) = (self.backend.starter.clone(), self.conversation.clone());
        let starting = starter.start(conversation, self.caller.clone(), supports, message);
        async { Ok(starting.await?) }
    }

    /// As [`Self::send`]. `memory` is held until the attachments are stored, even if the caller
    /// stops waiting.
    pub(super) async fn send_holding(
        &self,
        message: CheckedMessage,
        supports: Vec<String>,
        memory: Option<Permit>,
    ) -> Result<Started, ConversationError> {
        let sending = self.send(message, supports);
        match memory {
            None => sending.await,
            memory => detached(async { (sending.await, memory).0 }).await,
        }
    }

    /// Reads one turn from the entry at `from` to its end.
    pub fn follow_turn(&self, turn: Position, from: Position) -> Cursor {
        Cursor::on_turn(&self.backend.cache, &self.conversation, turn, from)
    }

    /// Reads one turn from after `seq` to its end. `None` when its end has been read already.
    pub async fn resume_turn(
        &self,
        turn: Position,
        seq: u64,
    ) -> Result<Option<Cursor>, ConversationError> {
        let resumed = Cursor::after_seq(&self.backend.cache, &self.conversation, turn, seq);
        match resumed.await?.ok_or(TurnError::NoTurn)? {
            (cursor, true) => Ok(cursor.for_one_turn()),
            (_, false) => Err(ConversationError::Invalid(
                "`Last-Event-ID` is not the id of an event of this turn.".to_owned(),
            )),
        }
    }

    /// The text that the model has streamed after these records, and that is not saved yet.
    pub fn live_text_after(&self, turn: Progress) -> String {
        let next = turn.last().position + 1;
        self.conversation.read(|tail| match turn.outcome() {
            None => tail.live_text_at(next),
            Some(_) => String::new(),
        })
    }

    /// The records of one turn so far. Empty when no turn starts there.
    pub async fn turn_records(
        &self,
        turn: Position,
        text: ResultText,
    ) -> Result<Vec<Arc<Record>>, StoreError> {
        let cache = &self.backend.cache;
        cache.turn_with(&self.conversation, turn, text).await
    }

    /// Follows the conversation from `after_seq` in the turn of `turn_id`, or else from the start
    /// of its active turn. Also says whether that leaves no gap.
    pub async fn subscribe(
        &self,
        turn_id: Option<&str>,
        after_seq: Option<u64>,
    ) -> Result<(Cursor, bool), ConversationError> {
        let (Backend { cache, relay, .. }, conversation) = (&*self.backend, &self.conversation);
        cache.catch_up(conversation).await?;
        // Tokens that are not saved yet can come from another replica only over the bus.
        let misses_tokens = relay.as_ref().is_some_and(|relay| !relay.is_connected())
            && conversation.active_turn().is_some()
            && !conversation.runs_here();
        let (cursor, is_gapless) = match turn_id {
            None => (Cursor::from_active_turn(cache, conversation), true),
            Some(turn_id) => {
                let turn = self.id().position_of(turn_id).ok_or(TurnError::NoTurn)?;
                let cursor = Cursor::after_seq(cache, conversation, turn, after_seq.unwrap_or(0));
                cursor.await?.ok_or(TurnError::NoTurn)?
            }
        };
        Ok((cursor, is_gapless && !misses_tokens))
    }

    /// Decides the question that is waiting, and continues the turn. `cursors` are those through
    /// which the answering client follows this conversation.
    pub async fn answer(
        &self,
        submission: Submission<'_>,
        cursors: &[&Cursor],
    ) -> Result<Answered, AnswerError> {
        let cache = &self.backend.cache;
        let open = OpenQuestion::find(cache, &self.conversation).await?;
        let open = open.ok_or(AnswerError::NothingWaiting)?;
        let decision = submission.decision(self.id(), &open, cursors)?;
        let OpenQuestion { turn, position, .. } = open;
        // An approval that is sent again after a reconnect must not decide a call that nobody saw.
        if submission.names_no_question()
            && !cache
                .was_question_sent(&self.conversation, position)
                .await?
        {
            return Err(AnswerError::NotShown {
                turn,
                position,
                request_id: open.request_id,
            });
        }
        let Self {
            backend,
            conversation,
            caller,
        } = self.clone();
        detached(async move {
            let deciding = turn::decide(
                &backend.runners,
                &conversation,
                &open,
                decision.clone(),
                Some(&caller),
            );
            match deciding.await? {
                true => Ok(Answered {
                    turn,
                    position,
                    question: open.question,
                    decision,
                }),
                false => Err(AnswerError::NothingWaiting),
            }
        })
        .await
    }

    /// The turn that was active and has now ended, and where its end stands.
    pub async fn cancel(&self) -> Result<Option<(Position, Position)>, StoreError> {
        self.cancel_only(None).await
    }

    /// Does nothing if this turn has ended, even if a later one is active.
    pub async fn cancel_turn(&self, turn: Position) -> Result<(), StoreError> {
        if self.active_turn() == Some(turn) {
            self.cancel_only(Some(turn)).await?;
        }
        Ok(())
    }

    async fn cancel_only(
        &self,
        only: Option<Position>,
    ) -> Result<Option<(Position, Position)>, StoreError> {
        let Self {
            backend,
            conversation,
            ..
        } = self.clone();
        detached(async move {
            let (relay, id) = (backend.relay.as_deref(), conversation.id());
            let ask_remote_runner = |turn| async move {
                match relay {
                    Some(relay) => relay.request_cancel(id, turn).await,
                    None => false,
                }
            };
            turn::cancel(&backend.cache, &conversation, only, ask_remote_runner).await
        })
        .await
    }

    /// The messages before `cursor`, newest first. An unknown cursor starts from the newest.
    pub async fn history(
        &self,
        cursor: Option<&str>,
        limit: Option<u64>,
    ) -> Result<HistoryReader, StoreError> {
        let before = cursor.and_then(|cursor| self.id().position_of(cursor));
        let limit = limit.unwrap_or(DEFAULT_PAGE).min(MAX_PAGE);
        HistoryReader::open(
            &self.backend.cache,
            self.id(),
            before.unwrap_or(Position::MAX),
            limit,
        )
        .await
    }

    /// `None` takes a rating back.
    pub async fn rate(
        &self,
        turn_id: &str,
        feedback: Option<Feedback>,
    ) -> Result<(), ConversationError> {
        let store = &self.backend.store;
        let comment = feedback
            .as_ref()
            .and_then(|feedback| feedback.comment.as_deref());
        let comment = comment.unwrap_or_default();
        if comment.chars().nth(MAX_COMMENT_CHARS).is_some() {
            let problem = format!("`comment` is over the limit of {MAX_COMMENT_CHARS} characters.");
            return Err(ConversationError::Invalid(problem));
        }
        let turn = self.id().position_of(turn_id).ok_or(TurnError::NoTurn)?;
        if !store.is_listed_turn(self.id(), turn).await? {
            return Err(TurnError::NoTurn.into());
        }
        let saving = store.set_feedback(self.conversation.subject(), turn, feedback.as_ref());
        self.save_within_quota(comment, saving).await
    }

    /// The title as it was saved.
    pub async fn rename(&self, title: &str) -> Result<String, ConversationError> {
        let blank = || ConversationError::Invalid("`title` is blank.".to_owned());
        let title = clean_title(title).ok_or_else(blank)?;
        let saving = self.backend.store.set_title(self.id(), &title);
        self.save_within_quota(&title, saving).await?;
        self.conversation.set_has_title(true);
        Ok(title)
    }

    /// Runs `saving`, which stores `text`, if the caller has room for that.
    async fn save_within_quota(
        &self,
        text: &str,
        saving: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<(), ConversationError> {
        let (quota, caller) = (self.backend.quotas.storage(), CallerKey::of(&self.caller));
        if !text.is_empty() {
            quota.check(&caller, text.len() as u64).await?;
        }
        saving.await?;
        quota.add_text(&caller, text.len() as u64);
        Ok(())
    }

    /// Ends any turn, and removes the messages and the bytes of the files.
    pub async fn delete(&self) -> Result<(), ConversationError> {
        let open = self.clone();
        detached(async move {
            let Backend {
                store,
                cache,
                files,
                ..
            } = &*open.backend;
            // A turn whose end cannot be saved, as on a full disk, stops when its rows are gone.
            let _ = open.cancel().await;
            let is_large = store.delete_conversation(open.id()).await?;
            cache.announce_deletion(open.id());
            // Housekeeping looks again within a minute, for all of that minute's deletions at once.
            files.remove_bytes(open.id()).await;
            if is_large && let Err(error) = store.remove_rest(open.id()).await {
                tracing::error!(conversation = %open.id(), %error, "could not finish a deletion; will try again");
            }
            Ok(store.scrub().await?)
        })
        .await
    }
}
