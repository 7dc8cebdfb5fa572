//! One function for each route.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;

use super::extract::{Format, NamedTurn, Sender, TurnBody};
use super::reply::{Reply, Start};
use crate::conversations::{NewConversation, NewTurn};
use crate::protocol::{AnswerRequest, ClientError};
use crate::server::body::{JsonBody, SMALL};
use crate::server::long_request::Follow;
use crate::server::service::Service;

pub(in crate::server) async fn create(
    State(service): State<Arc<Service>>,
    mut sender: Sender,
    follow: Follow,
    format: Format,
    TurnBody(mut request, share): TurnBody,
) -> Result<Response, ClientError> {
    if let Some(user) = request.user.take() {
        sender.act_as(user)?;
    }
    let new = NewTurn {
        message: request.take_message()?,
        supports: request.supports.take().unwrap_or_default(),
        conversation_id: request.conversation_id.as_deref(),
        conversation: NewConversation {
            agent_id: request.agent_id.as_deref().unwrap_or("default"),
            hidden: request.hidden == Some(true),
        },
    };
    let caller = sender.admitted.identity.caller.clone();
    let waits = request.wait != Some(false);
    let reply = Reply::admit(follow, sender.admitted, format, waits).await?;
    let starting = service.conversations.start_turn(&caller, new, share);
    let (open, is_repeat) = starting.await?;
    let start = Start {
        position: open.turn,
        may_resume: is_repeat,
        quiet: request.stream == Some(false),
    };
    reply.send(open, start).await
}

pub(in crate::server) async fn get(
    NamedTurn { open, admitted }: NamedTurn,
    follow: Follow,
    format: Format,
) -> Result<Response, ClientError> {
    let reply = Reply::admit(follow, admitted, format, false).await?;
    let start = Start::at(open.turn);
    reply.send(open, start).await
}

pub(in crate::server) async fn answer(
    NamedTurn { open, admitted }: NamedTurn,
    follow: Follow,
    format: Format,
    JsonBody { mut value, share }: JsonBody<AnswerRequest, SMALL>,
) -> Result<Response, ClientError> {
    let answer = value.take_answer()?;
    let reply = Reply::admit(follow, admitted, format, value.wait != Some(false)).await?;
    let question = open.answer(&value.call_id, &answer).await?;
    drop((answer, share));
    reply.send(open, Start::at(question + 1)).await
}

pub(in crate::server) async fn cancel(
    NamedTurn { open, admitted }: NamedTurn,
    follow: Follow,
    format: Format,
) -> Result<Response, ClientError> {
    let reply = Reply::admit(follow, admitted, format, false).await?;
    open.conversation.cancel_turn(open.turn).await?;
    let start = Start::at(open.turn);
    reply.send(open, start).await
}

#[cfg(test)]
pub(in crate::server) fn describe(api: &mut crate::protocol::OpenApi) {
    use crate::protocol::{Frame, Operation, TurnRequest, TurnState};

    fn with_turn(operation: Operation) -> Operation {
        operation
            .tokens(&["user", "admin"])
            .parameter::<u64>(
                "header",
                "Last-Event-ID",
                "A stream goes on after this event.",
            )
            .returns::<TurnState>(200, "The turn.")
            .streams::<Frame>("With `Accept: text/event-stream`, its events.")
            .returns_nothing(
                204,
                "The turn has ended, and has no event after `Last-Event-ID`.",
            )
    }
    with_turn(api.operation(
        "POST /v1/turns",
        "createTurn",
        "Send a message, as JSON or as a multipart form of the same fields",
    ))
    .body::<TurnRequest>();
    with_turn(api.operation(
        "GET /v1/turns/{turnId}",
        "getTurn",
        "Get a turn as it stands, or follow it",
    ));
    with_turn(api.operation(
        "POST /v1/turns/{turnId}/answer",
        "answerTurn",
        "Answer the question of a waiting turn",
    ))
    .body::<AnswerRequest>();
    with_turn(api.operation(
        "POST /v1/turns/{turnId}/cancel",
        "cancelTurn",
        "Stop a turn",
    ));
}
