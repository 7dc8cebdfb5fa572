//! What the server sends. Fields marked `turnwire.v1` are absent on plain sockets, whose clients
//! may drop a frame with a field that they do not know.

use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::error::ClientError;
use super::payload::{
    Addressed, Approval, Chunk, ClientToolCall, ConversationRef, Empty, ErrorData, ErrorDetails,
    Finished, InteractionErrors, InteractionPrompt, Nested, OtpInvalid, Pong, Resolution, Status,
    Token, ToolProgress,
};
use super::reply::ReplyData;
use crate::domain::now_ms;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Frame<'a> {
    #[serde(flatten)]
    pub event: Event<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<&'a str>,
    /// `turnwire.v1`: on every event of a turn.
    #[serde(flatten)]
    pub place: Option<Place>,
    /// Epoch milliseconds.
    pub timestamp: i64,
}

#[derive(Debug, Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub conversation_id: Uuid,
    pub turn_id: Uuid,
    /// Increases within a turn. It has gaps, and needs 64 bits.
    pub seq: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event<'a> {
    Pong {
        data: Pong,
    },
    ImmediateResponse {
        status: u16,
        message: &'a str,
        data: ReplyData<'a>,
    },
    StreamToken(Token<'a>),
    StreamReasoning(Token<'a>),
    /// `turnwire.v1`: the model step restarted, so discard the text since the last tool result.
    StreamReset {
        data: Addressed<'a, Empty>,
    },
    StreamChunk {
        node: &'a str,
        data: Addressed<'a, Chunk<'a>>,
    },
    WriteConfirmationRequired {
        data: Addressed<'a, Nested<Approval<'a>>>,
    },
    InteractionRequired {
        data: Addressed<'a, Nested<InteractionPrompt<'a>>>,
    },
    /// The client should run one of the `tools` of its message, and `submit_tool_result`.
    ClientToolCall {
        data: Addressed<'a, ClientToolCall<'a>>,
    },
    /// `turnwire.v1`: a running or deferred call has reported how far it is.
    ToolProgress {
        data: Addressed<'a, ToolProgress<'a>>,
    },
    InteractionInvalid {
        data: Addressed<'a, Nested<InteractionErrors>>,
    },
    /// `turnwire.v1`: an approval or a form was decided, here or in another tab.
    PauseResolved {
        data: Addressed<'a, Resolution<'a>>,
    },
    OtpInvalid {
        data: Addressed<'a, Nested<OtpInvalid>>,
    },
    EventualResponse {
        status: u16,
        data: Addressed<'a, Finished<'a>>,
    },
    Cancelled {
        status: u16,
        data: Addressed<'a, Status>,
    },
    /// `turnwire.v1`: a conversation that this socket follows was deleted.
    ConversationDeleted {
        data: ConversationRef,
    },
    Error {
        error: &'a ClientError,
        data: ErrorData<'a>,
    },
}

impl<'a> Frame<'a> {
    pub fn new(request_id: Option<&'a str>, event: Event<'a>) -> Self {
        Self {
            event,
            request_id,
            place: None,
            timestamp: now_ms(),
        }
    }

    pub fn encode(&self) -> String {
        // These types hold nothing that JSON cannot express.
        serde_json::to_string(self).unwrap_or_default()
    }
}

impl<'a> Event<'a> {
    pub fn ok(data: ReplyData<'a>) -> Self {
        Self::ImmediateResponse {
            status: 200,
            message: "OK",
            data,
        }
    }

    pub fn accepted(data: ReplyData<'a>) -> Self {
        Self::ImmediateResponse {
            status: 202,
            message: "Accepted",
            data,
        }
    }

    pub fn error(request_id: Option<&'a str>, error: &'a ClientError) -> Self {
        let details = error.retry_after.map(|wait| ErrorDetails {
            retry_after_ms: wait.as_millis() as u64,
        });
        Self::Error {
            error,
            data: ErrorData {
                request_id,
                error,
                details,
            },
        }
    }
}
