//! What `spec/openapi.json` says of these routes.

use schemars::JsonSchema;

use crate::protocol::OpenApi;
use crate::protocol::chat::{ChatHistory, ag_ui, ai_sdk};

pub(in crate::server) fn describe(api: &mut OpenApi) {
    dialect::<ai_sdk::Fields, ai_sdk::Chunk, ai_sdk::Message>(api, "chat", "Chat");
    dialect::<ag_ui::Fields, ag_ui::Event, ag_ui::Message>(api, "ag-ui", "Thread");
}

fn dialect<Request: JsonSchema, Event: JsonSchema, Message: JsonSchema>(
    api: &mut OpenApi,
    path: &str,
    noun: &str,
) {
    const EVENTS: &str = "The turn, until it ends or has a question for the client.";
    let route = |method, rest| format!("{method} /v1/agents/{{agent}}/{path}{rest}");
    let id = |verb| format!("{verb}{noun}");
    api.operation(
        &route("POST", ""),
        &id("sendTo"),
        "Send a message, an approval or a tool's result",
    )
    .body::<Request>()
    .streams::<Event>(EVENTS);
    api.operation(&route("GET", "/{id}"), &id("get"), "Get the history")
        .parameter::<String>("query", "cursor", "The `nextCursor` of a later page.")
        .returns::<ChatHistory<Message>>(200, "The messages. An unknown id has none.");
    api.operation(
        &route("GET", "/{id}/stream"),
        &id("resume"),
        "Follow the active turn from its start",
    )
    .parameter::<bool>(
        "query",
        "ended",
        "Gives the last turn even if it has ended.",
    )
    .streams::<Event>(EVENTS)
    .returns_nothing(204, "There is no such turn.");
    api.operation(
        &route("POST", "/{id}/stop"),
        &id("stop"),
        "Stop the active turn",
    )
    .returns_nothing(204, "No turn is active any more.");
}
