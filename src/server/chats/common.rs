//! What the routes of both dialects share: the agent and the chat in the path, history, and stop.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};

use crate::conversations::{ChatName, ConversationError, OpenConversation};
use crate::domain::Position;
use crate::fairness::blocking_if_large;
use crate::protocol::chat::{ChatHistory, HistoryMessage};
use crate::protocol::{ClientError, Dialect, LARGE_PAGES, View, check_id};
use crate::server::callers::Identified;
use crate::server::guard::Admitted;
use crate::server::headers::{query_flag, query_value};
use crate::server::service::Service;
use crate::store::StoreError;

#[derive(Deserialize)]
pub(super) struct ChatPath {
    pub agent: String,
    /// Empty on the routes that have it in the body.
    #[serde(default)]
    pub id: String,
}

/// The chat in the path. A client makes up the id before its first message, so there may be none yet.
pub(super) struct NamedChat {
    pub id: String,
    pub conversation: Option<OpenConversation>,
    pub admitted: Admitted,
    cursor: Option<String>,
    /// The query asks for the last turn even if it has ended.
    wants_ended: bool,
}

impl<S: Send + Sync> FromRequestParts<S> for ChatPath {
    type Rejection = ClientError;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, ClientError> {
        let path = Path::<Self>::from_request_parts(request, state).await;
        let Path(path) = path.map_err(|_| ClientError::invalid("The path must be UTF-8."))?;
        check_id("agent", Some(&path.agent))?;
        Ok(path)
    }
}

impl FromRequestParts<Arc<Service>> for NamedChat {
    type Rejection = ClientError;

    async fn from_request_parts(
        request: &mut Parts,
        service: &Arc<Service>,
    ) -> Result<Self, ClientError> {
        let Identified(admitted) = Identified::from_request_parts(request, service).await?;
        let ChatPath { agent, id } = ChatPath::from_request_parts(request, service).await?;
        let wants_ended = query_flag(request, "ended")?;
        let name = ChatName {
            agent_id: &agent,
            id: &id,
            field: "id",
        };
        let finding = service
            .conversations
            .find_chat(&admitted.identity.caller, name);
        Ok(Self {
            conversation: finding.await?,
            cursor: query_value(request, "cursor"),
            id,
            admitted,
            wants_ended,
        })
    }
}

impl NamedChat {
    pub async fn turn_to_resume(
        &self,
    ) -> Result<Option<(&OpenConversation, Position)>, ClientError> {
        let Some(conversation) = &self.conversation else {
            return Ok(None);
        };
        let turn = match self.wants_ended {
            true => conversation.latest_turn().await?,
            false => conversation.active_turn(),
        };
        Ok(turn.map(|turn| (conversation, turn)))
    }
}

pub(super) async fn history<M: HistoryMessage + Serialize + Send + 'static>(
    chat: NamedChat,
) -> Result<impl IntoResponse, ClientError> {
    let permit = LARGE_PAGES.acquire().await?;
    let history = match &chat.conversation {
        None => ChatHistory::<M>::empty(),
        Some(conversation) => {
            let unknown = ConversationError::bad_cursor;
            let before = match &chat.cursor {
                Some(cursor) => conversation.id().position_of(cursor).ok_or_else(unknown)?,
                None => Position::MAX,
            };
            let view = View {
                dialect: Dialect::V1,
                workspace: &conversation.workspace(),
                public_id: conversation.public_id(),
                origin: chat.admitted.origin.as_deref(),
            };
            ChatHistory::read(view, conversation, before).await?
        }
    };
    let writing = blocking_if_large(history.bytes(), move || serde_json::to_vec(&history));
    let json = writing.await.map_err(StoreError::failed)?;
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_TYPE, "application/json"),
    ];
    Ok((headers, permit.keep_with(json.map_err(StoreError::failed)?)))
}

pub(super) async fn stop(chat: NamedChat) -> Result<StatusCode, ClientError> {
    if let Some(conversation) = chat.conversation {
        conversation.cancel().await?;
    }
    Ok(StatusCode::NO_CONTENT)
}
