//! The streams of the AI SDK's `useChat`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::common::{ChatPath, NamedChat};
use crate::conversations::{AnswerError, ChatName, Continuation, OpenConversation};
use crate::domain::Position;
use crate::protocol::ClientError;
use crate::protocol::chat::ai_sdk::{Action, Encoder, Request, STREAM_HEADER};
use crate::server::body::read_chat;
use crate::server::callers::Identified;
use crate::server::long_request::{Follow, LongRequest};
use crate::server::service::Service;

pub(super) async fn submit(
    State(service): State<Arc<Service>>,
    Identified(admitted): Identified,
    path: ChatPath,
    follow: Follow,
    body: Body,
) -> Result<Response, ClientError> {
    let (Request { chat_id, action }, share) = read_chat(&service, body, Request::decode).await?;
    let request = follow.admit(&admitted).await?;
    let (conversations, caller) = (&service.conversations, &admitted.identity.caller);
    let name = ChatName {
        agent_id: &path.agent,
        id: &chat_id,
        field: "id",
    };
    match action {
        Action::Send(message) => {
            let open = conversations
                .send_to_chat(caller, name, *message, share)
                .await?;
            Ok(stream(request, &open.conversation, open.turn, None))
        }
        Action::Answer(answer) => {
            let chat = conversations.find_chat(caller, name).await?;
            let chat = chat.ok_or(AnswerError::NothingWaiting)?;
            let answered = chat.answer_in_chat(vec![answer]).await?;
            let answered = answered.ok_or(AnswerError::NothingWaiting)?;
            Ok(stream(request, &chat, answered.turn, Some(answered)))
        }
    }
}

pub(super) async fn resume(chat: NamedChat, follow: Follow) -> Result<Response, ClientError> {
    let Some((conversation, turn)) = chat.turn_to_resume().await? else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    Ok(stream(
        follow.admit(&chat.admitted).await?,
        conversation,
        turn,
        None,
    ))
}

fn stream(
    request: LongRequest,
    conversation: &OpenConversation,
    turn: Position,
    after: Option<Continuation>,
) -> Response {
    let events = request.stream_chat(conversation, turn, after, Encoder::new(conversation, turn));
    ([STREAM_HEADER], events).into_response()
}
