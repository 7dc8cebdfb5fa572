//! An error as an HTTP response.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::protocol::{ClientError, Code, Event, Frame};

/// The body is an `error` event, as on the socket.
impl IntoResponse for ClientError {
    fn into_response(self) -> Response {
        let error = self.for_reader(None);
        let status = match error.code {
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::Forbidden | Code::OriginNotAllowed | Code::AgentNotAuthorized => {
                StatusCode::FORBIDDEN
            }
            Code::SessionNotFound
            | Code::ConversationNotFound
            | Code::TurnNotFound
            | Code::FileNotFound => StatusCode::NOT_FOUND,
            Code::TurnInProgress
            | Code::NoPendingConfirmation
            | Code::NoPendingInteraction
            | Code::InteractionMismatch => StatusCode::CONFLICT,
            Code::LinkExpired | Code::NoPendingCall => StatusCode::GONE,
            Code::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Code::ShuttingDown | Code::StorageError | Code::LlmUnavailable => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            _ => StatusCode::BAD_REQUEST,
        };
        let mut response = (
            status,
            axum::Json(Frame::new(None, Event::error(None, &error))),
        )
            .into_response();
        let headers = response.headers_mut();
        if let Some(wait) = error.retry_after {
            headers.insert(
                header::RETRY_AFTER,
                (wait.as_secs_f64().ceil() as u64).into(),
            );
        }
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
