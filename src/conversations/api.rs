//! Making, finding and listing a caller's sessions and conversations.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::Stream;
use uuid::Uuid;

use super::accounts::Accounts;
use super::approvals::Approvals;
use super::backend::Backend;
use super::callback::{self, ToolCallback};
use super::cursor;
use super::error::ConversationError;
use super::open::OpenConversation;
use super::transcripts::Transcripts;
use crate::domain::{Caller, ConversationId, InteractionKind, Progress, Session};
use crate::fairness::CallerKey;
use crate::intake::MessageInput;
use crate::journal::Conversation;
use crate::store::{ConversationRow, Head, ListPosition, ListedConversation, StoreError};
use crate::turn::CheckedMessage;
use crate::workspace::FileError;

const DEFAULT_PAGE: u64 = 50;
const MAX_PAGE: u64 = 200;
/// About what the rows of a session and its conversation take, with their indexes.
pub(super) const SESSION_BYTES: u64 = 512;

#[derive(Clone)]
pub struct Conversations(pub(super) Arc<Backend>);

/// A session that the caller may use, and its conversation.
pub struct OpenSession {
    pub session: Arc<Session>,
    pub conversation: OpenConversation,
}

pub struct NewSession {
    /// A conversation that is resumed keeps the agent that it began with.
    pub agent_id: String,
    /// The conversation to resume. One that is unknown starts a new one.
    pub conversation_id: Option<String>,
    /// The forms that the client can show. `None` keeps those of a resumed conversation.
    pub supports: Option<Vec<String>>,
}

pub struct ListQuery<'a> {
    /// Part of the title or of the first message. Blank matches all.
    pub text: &'a str,
    pub cursor: Option<&'a str>,
    pub limit: Option<u64>,
}

pub struct ConversationPage {
    /// Latest activity first.
    pub conversations: Vec<ListedConversation>,
    pub next_cursor: Option<String>,
}

impl Conversations {
    pub fn new(backend: Backend) -> Self {
        Self(Arc::new(backend))
    }

    pub async fn create_session(
        &self,
        caller: &Caller,
        request: NewSession,
    ) -> Result<OpenSession, ConversationError> {
        let Backend {
            store,
            cache,
            quotas,
            ..
        } = &*self.0;
        let agent = self.admit(caller, &request.agent_id).await?;
        let resumed = match &request.conversation_id {
            Some(id) => self.find(caller, id).await?,
            None => None,
        };
        let (resumed, inherited) = resumed.map(|(found, row)| (found, row.supports)).unzip();
        let listed = request.supports.or(inherited).unwrap_or_default();
        let mut session = Session {
            id: Uuid::new_v4(),
            conversation: resumed
                .as_ref()
                .map_or_else(ConversationId::random, |c| c.id()),
            agent_id: request.agent_id,
            user_participant: Uuid::new_v4(),
            agent_participant: Uuid::new_v4(),
            supports: InteractionKind::known_among(&listed),
        };
        let conversation = match resumed {
            Some(conversation) => {
                self.ensure_agent(&conversation, &session.agent_id).await?;
                // The client's own spelling of the id is kept where it names the same agent.
                if let Some(kept) = conversation.agent().filter(|kept| *kept != agent) {
                    session.agent_id = kept.to_owned();
                }
                store.resume_conversation(&session).await?;
                conversation
            }
            None => {
                let row = new_row(
                    caller,
                    agent,
                    session.conversation,
                    session.supports.clone(),
                );
                store.start_conversation(&row, &session).await?;
                cache.insert(row)
            }
        };
        let bytes = SESSION_BYTES + session.agent_id.len() as u64;
        quotas.storage().add_text(&CallerKey::of(caller), bytes);
        Ok(OpenSession {
            session: Arc::new(session),
            conversation: OpenConversation::new(&self.0, conversation, caller),
        })
    }

    /// `known` spares a read when it is the session that is asked for, since sessions never change.
    /// A deletion on another replica then shows only when something is written.
    pub async fn open_session(
        &self,
        caller: &Caller,
        id: &str,
        known: Option<&Arc<Session>>,
    ) -> Result<OpenSession, ConversationError> {
        let id = Uuid::try_parse(id).or(Err(ConversationError::NoSession))?;
        let session = match known.filter(|known| known.id == id) {
            Some(known) => known.clone(),
            None => Arc::new(
                self.0
                    .store
                    .session(id)
                    .await?
                    .ok_or(ConversationError::NoSession)?,
            ),
        };
        let conversation = self.open_if_owner(caller, session.conversation).await?;
        let conversation = conversation.ok_or(ConversationError::NoSession)?;
        self.ensure_agent(&conversation, &session.agent_id).await?;
        Ok(OpenSession {
            session,
            conversation: OpenConversation::new(&self.0, conversation, caller),
        })
    }

    /// `id` is the one that clients know.
    pub async fn open(
        &self,
        caller: &Caller,
        id: &str,
    ) -> Result<OpenConversation, ConversationError> {
        let (conversation, _) = self
            .find(caller, id)
            .await?
            .ok_or(ConversationError::NoConversation)?;
        Ok(OpenConversation::new(&self.0, conversation, caller))
    }

    /// Checks what can be checked without the conversation.
    pub async fn check_message(
        &self,
        input: MessageInput,
    ) -> Result<CheckedMessage, ConversationError> {
        Ok(self.0.starter.check(input).await?)
    }

    pub async fn list(
        &self,
        caller: &Caller,
        query: ListQuery<'_>,
    ) -> Result<ConversationPage, ConversationError> {
        let given = query.cursor.filter(|given| !given.is_empty());
        let after = given.map(cursor::decode).transpose()?;
        let after = after.map(|(updated_at, id)| ListPosition { updated_at, id });
        let limit = query.limit.unwrap_or(DEFAULT_PAGE).min(MAX_PAGE);
        let (store, owner) = (&self.0.store, caller.owner());
        let listing = store.list_conversations(&owner, query.text.trim(), after, limit + 1);
        let mut conversations = listing.await?;
        let has_more = conversations.len() as u64 > limit;
        conversations.truncate(limit as usize);
        let last = conversations.last().filter(|_| has_more);
        Ok(ConversationPage {
            next_cursor: last
                .map(|last| cursor::encode(&(last.position.updated_at, last.position.id))),
            conversations,
        })
    }

    /// Counts one more session or conversation, and gives the id of the agent that will serve it.
    pub(super) async fn admit(
        &self,
        caller: &Caller,
        agent_id: &str,
    ) -> Result<String, ConversationError> {
        let Backend { agents, quotas, .. } = &*self.0;
        if agent_id.trim().is_empty() {
            return Err(ConversationError::Invalid("`agentId` is blank.".to_owned()));
        }
        let agent = agents.resolve(agent_id);
        agents
            .get(agent, caller)
            .ok_or(ConversationError::NoAgent)?;
        quotas.create_session(caller).await?;
        Ok(agent.to_owned())
    }

    /// Only for a request that came from the admin.
    pub fn approvals(&self) -> Approvals {
        Approvals(self.0.clone())
    }

    /// Only for a request that came from the admin.
    pub fn transcripts(&self) -> Transcripts {
        Transcripts(self.0.clone())
    }

    /// Only for a request that came from the admin.
    pub fn accounts(&self) -> Accounts {
        Accounts(self.0.clone())
    }

    /// Takes what a deferred tool posts to its `callbackUrl`.
    pub async fn deliver_callback<S>(
        &self,
        callback: ToolCallback<'_, S>,
    ) -> Result<(), ConversationError>
    where
        S: Stream<Item = Result<Bytes, FileError>> + Send + Unpin,
    {
        callback::deliver(&self.0, callback).await
    }

    /// The one access check.
    async fn open_if_owner(
        &self,
        caller: &Caller,
        id: ConversationId,
    ) -> Result<Option<Arc<Conversation>>, StoreError> {
        let conversation = self.0.cache.open(id).await?;
        Ok(conversation.filter(|conversation| caller.may_open(conversation.owner())))
    }

    /// The row is read anew, so that a deletion on another replica is never missed.
    pub(super) async fn find(
        &self,
        caller: &Caller,
        public_id: &str,
    ) -> Result<Option<(Arc<Conversation>, ConversationRow)>, StoreError> {
        let Ok(public_id) = Uuid::try_parse(public_id) else {
            return Ok(None);
        };
        let Some(row) = self.0.store.conversation_by_public_id(public_id).await? else {
            return Ok(None);
        };
        Ok(self.open_if_owner(caller, row.id).await?.zip(Some(row)))
    }

    /// Format 1 stored no agent with a conversation, so it gets the one of its first message.
    pub(super) async fn ensure_agent(
        &self,
        conversation: &Conversation,
        agent_id: &str,
    ) -> Result<(), StoreError> {
        if conversation.agent().is_some() {
            return Ok(());
        }
        let first = Box::pin(self.0.cache.turn(conversation, 0)).await?;
        let asked = Progress::of_last(&first).map_or(agent_id, |turn| &turn.user.agent_id);
        Box::pin(
            self.0
                .cache
                .set_agent(conversation, self.0.agents.resolve(asked)),
        )
        .await
    }
}

pub(super) fn new_row(
    caller: &Caller,
    agent: String,
    id: ConversationId,
    supports: Vec<String>,
) -> ConversationRow {
    ConversationRow {
        id,
        // A visitor proves ownership by this id, so it must differ from the one in links and logs.
        public_id: match caller.is_visitor() {
            true => Uuid::new_v4(),
            false => id.0,
        },
        owner: caller.owner(),
        agent: Some(agent),
        supports,
        has_title: false,
        question_sent: None,
        head: Head::default(),
    }
}
