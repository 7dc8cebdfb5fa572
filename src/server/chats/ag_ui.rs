//! The runs of AG-UI.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::common::{ChatPath, NamedChat};
use crate::conversations::ChatName;
use crate::protocol::ClientError;
use crate::protocol::chat::ag_ui::{Encoder, Request, Run, empty_run};
use crate::server::body::read_chat;
use crate::server::callers::Identified;
use crate::server::long_request::Follow;
use crate::server::service::Service;

/// A run that brings nothing new replays the thread, and so resumes it.
pub(super) async fn run(
    State(service): State<Arc<Service>>,
    Identified(admitted): Identified,
    path: ChatPath,
    follow: Follow,
    body: Body,
) -> Result<Response, ClientError> {
    let (input, share) = read_chat(&service, body, Request::decode).await?;
    let Request {
        run,
        message,
        answers,
    } = input;
    let request = follow.admit(&admitted).await?;
    let (conversations, caller) = (&service.conversations, &admitted.identity.caller);
    let name = ChatName {
        agent_id: &path.agent,
        id: &run.thread_id,
        field: "threadId",
    };
    let chat = match message.is_some() && answers.is_empty() {
        true => None,
        false => conversations.find_chat(caller, name).await?,
    };
    if let Some(mut message) = message {
        // A client may leave out the messages between the user's and its `resume`.
        let is_answered = match &chat {
            Some(chat) => chat.has_message(&message).await?,
            None => false,
        };
        if !is_answered {
            message.answers.extend(answers);
            let open = conversations
                .send_to_chat(caller, name, message, share)
                .await?;
            let encoder = Encoder::new(run, &open.conversation);
            return Ok(request.stream_chat(&open.conversation, open.turn, None, encoder));
        }
    }
    if let Some(chat) = &chat {
        let answered = chat.answer_in_chat(answers).await?;
        if let Some(after) = answered.filter(|answered| !answered.is_late) {
            return Ok(request.stream_chat(chat, after.turn, Some(after), Encoder::new(run, chat)));
        }
        if let Some(turn) = chat.latest_turn().await? {
            let encoder = Encoder::new(run, chat).resuming(turn);
            return Ok(request.stream_chat(chat, turn, None, encoder));
        }
    }
    Ok((
        [(header::CONTENT_TYPE, "text/event-stream")],
        empty_run(&run),
    )
        .into_response())
}

pub(super) async fn resume(chat: NamedChat, follow: Follow) -> Result<Response, ClientError> {
    let Some((conversation, turn)) = chat.turn_to_resume().await? else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let run = Run {
        thread_id: chat.id.clone(),
        run_id: conversation.id().entry_id(turn).to_string(),
        names_version: false,
    };
    let request = follow.admit(&chat.admitted).await?;
    Ok(request.stream_chat(
        conversation,
        turn,
        None,
        Encoder::new(run, conversation).resuming(turn),
    ))
}
