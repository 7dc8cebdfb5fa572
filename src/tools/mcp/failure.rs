//! What the model is told when an MCP call gives no result, and what that means for a write.

use reqwest::StatusCode;
use rmcp::ServiceError;
use rmcp::model::{ErrorCode, ErrorData};

use super::http::HttpError;
use super::server::Server;
use crate::domain::{CallStatus, unquote_long_numbers};
use crate::tools::callable::Effect;
use crate::tools::output::ToolError;

/// The official SDKs give these for a closed connection and a timeout, so an MCP proxy passes them on.
const UNANSWERED_CODES: [ErrorCode; 2] = [ErrorCode(-32000), ErrorCode(-32001)];

pub fn explain(error: ServiceError, server: &Server, tool: &str, effect: Effect) -> ToolError {
    if let ServiceError::McpError(error) = error {
        return rpc_error(error, server, effect);
    }
    let (name, cause) = (&server.name, server.connector.explain(&error));
    let http = http_error(&error);
    let is_too_large = matches!(error, ServiceError::ResponseTooLarge { .. })
        || matches!(http, Some(HttpError::ResponseBodyTooLarge { .. }));
    let limit = is_too_large.then_some("--max-fetch");
    tracing::warn!(server = name, tool, cause, limit, "an MCP call failed");
    if http.is_some_and(never_arrived) {
        let message = format!("The MCP server {name:?} did not take the call, so it did not run.");
        return ToolError::new(message).not_run();
    }
    let problem = match error {
        _ if is_too_large => "sent a reply over the size limit",
        ServiceError::TransportSend(_) | ServiceError::TransportClosed => "did not answer",
        _ => "sent a reply that could not be used",
    };
    effect.unanswered(format!("The MCP server {name:?} {problem}."))
}

/// Whether the server is alive and has only turned this one request down.
pub fn is_refusal(error: &ServiceError) -> bool {
    match (error, http_error(error)) {
        (ServiceError::McpError(error), _) => !UNANSWERED_CODES.contains(&error.code),
        (_, Some(HttpError::HttpStatus(error))) => error.status == StatusCode::TOO_MANY_REQUESTS,
        _ => false,
    }
}

fn http_error(error: &ServiceError) -> Option<&HttpError> {
    match error {
        ServiceError::TransportSend(sending) => sending.error.downcast_ref(),
        _ => None,
    }
}

fn never_arrived(error: &HttpError) -> bool {
    match error {
        HttpError::Client(error) => error.is_connect(),
        HttpError::HttpStatus(error) => {
            StatusCode::from_u16(error.status).is_ok_and(|status| status.is_client_error())
        }
        HttpError::SessionExpired | HttpError::ReinitializationFailed(_) => true,
        _ => false,
    }
}

fn rpc_error(error: ErrorData, server: &Server, effect: Effect) -> ToolError {
    let mut text = format!("The tool gave an error: {}", error.message);
    if let Some(data) = error.data.filter(|data| !data.is_null()) {
        text = format!("{text}\n{}", unquote_long_numbers(data.to_string()));
    }
    let text = server.connector.redact(&text);
    let was_not_taken =
        [ErrorCode::INVALID_REQUEST, ErrorCode::METHOD_NOT_FOUND].contains(&error.code);
    match error.code {
        _ if was_not_taken => ToolError::with_status(CallStatus::NotRun, text),
        code if UNANSWERED_CODES.contains(&code) => effect.unanswered(text),
        _ => ToolError::new(text),
    }
}
