//! The HTTP side of an MCP connection.
//!
//! The library's own client sends everything but tool lists, calls and reads of resources. Those are
//! sent here, where their text can be reached (see `wire`) and a proxy's failure can be told from the
//! server's.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{BoxStream, try_unfold};
use futures_util::{StreamExt, TryStreamExt};
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, RequestId};
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::transport::streamable_http_client::{
    HttpStatusError, SseError, StreamableHttpClient, StreamableHttpError,
    StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use sse_stream::{Sse, SseStream};
use tokio::sync::Notify;

use super::calls::OpenCalls;
use super::wire::outgoing;
use crate::auth::{Delegation, DelegationError};
use crate::domain::Caller;
use crate::fairness::{Permit, Pool, pay_for_bytes};
use crate::tools::remote::is_gateway_failure;

const LARGE_REPLY_BYTES: usize = 1 << 20;
/// A message is whole in memory until it has been spooled.
const LARGE_REPLIES_AT_ONCE: u64 = 2;
const LARGE_REPLY_WAIT: Duration = Duration::from_secs(120);

pub type HttpError = StreamableHttpError<reqwest::Error>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

/// The user for whom a connection speaks. Each request gets their token as it then stands.
#[derive(Clone)]
pub struct Bearer(Arc<(Arc<Delegation>, Caller)>);

impl Bearer {
    pub fn new(delegation: Arc<Delegation>, caller: Caller) -> Self {
        Self(Arc::new((delegation, caller)))
    }

    pub fn token(&self) -> Result<String, DelegationError> {
        let (delegation, caller) = &*self.0;
        delegation.token_for(caller)
    }
}

/// What all connections to one server share.
#[derive(Clone)]
pub struct SharedClient {
    client: reqwest::Client,
    max_message: usize,
    large_replies: Pool,
}

#[derive(Clone)]
pub struct McpHttpClient {
    pub shared: SharedClient,
    pub bearer: Option<Bearer>,
    pub calls: OpenCalls,
    /// Notified when a session expires, since the server that forgot it may have other tools now.
    pub list_again: Arc<Notify>,
}

impl SharedClient {
    pub fn new(client: reqwest::Client, max_message: usize) -> Self {
        Self {
            client,
            max_message,
            large_replies: Pool::new("large MCP replies", LARGE_REPLIES_AT_ONCE, LARGE_REPLY_WAIT),
        }
    }

    pub fn get(&self, url: url::Url) -> reqwest::RequestBuilder {
        self.client.get(url)
    }
}

/// A response's body, up to the size limit. Once it proves large, it is read on only with a permit,
/// which it keeps until it is dropped. The rest waits at the server meanwhile.
struct MeteredBody {
    response: reqwest::Response,
    client: McpHttpClient,
    request: RequestId,
    size: usize,
    permit: Option<Permit>,
}

impl MeteredBody {
    async fn next(&mut self) -> Result<Option<Bytes>, HttpError> {
        let Some(chunk) = self.response.chunk().await? else {
            return Ok(None);
        };
        self.size += chunk.len();
        let max_size = self.client.shared.max_message;
        if self.size > max_size {
            return Err(HttpError::ResponseBodyTooLarge { max_size });
        }
        if self.size > LARGE_REPLY_BYTES {
            // This runs in the library's task, which knows no caller.
            let caller = self.client.calls.caller_of(&self.request);
            caller.scope(self.take_turn(chunk.len())).await?;
        }
        Ok(Some(chunk))
    }

    async fn take_turn(&mut self, bytes: usize) -> std::io::Result<()> {
        if self.permit.is_none() {
            let permit = self.client.shared.large_replies.acquire().await;
            self.permit = Some(permit.map_err(std::io::Error::other)?);
        }
        pay_for_bytes(bytes).await;
        Ok(())
    }
}

impl McpHttpClient {
    /// A user's request never goes out without their token.
    fn token(&self) -> Result<Option<String>, HttpError> {
        let token = self.bearer.as_ref().map(Bearer::token).transpose();
        token.map_err(|_| HttpStatusError::new(StatusCode::UNAUTHORIZED.as_u16(), None).into())
    }

    async fn post_and_repair(
        &self,
        uri: &str,
        id: RequestId,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let mut request = (self.shared.client.post(uri))
            .headers(headers.into_iter().collect())
            .header(ACCEPT, "text/event-stream, application/json")
            .header(CONTENT_TYPE, "application/json")
            .body(outgoing(message).await?);
        if let Some(session) = &session {
            request = request.header(HEADER_SESSION_ID, &**session);
        }
        if let Some(token) = self.token()? {
            request = request.bearer_auth(token);
        }
        let response = request.send().await?;
        let status = response.status();
        let status_error = || HttpStatusError::new(status.as_u16(), None).into();
        let media_type = response.headers().get(CONTENT_TYPE);
        let has_type = |wanted: &str| {
            media_type.is_some_and(|value| {
                value
                    .as_bytes()
                    .to_ascii_lowercase()
                    .starts_with(wanted.as_bytes())
            })
        };
        let (is_stream, is_json) = (has_type("text/event-stream"), has_type("application/json"));
        match status {
            StatusCode::ACCEPTED => return Ok(StreamableHttpPostResponse::Accepted),
            StatusCode::NOT_FOUND if session.is_some() => return Err(HttpError::SessionExpired),
            _ if is_gateway_failure(status) || !(is_stream || is_json) => {
                return Err(status_error());
            }
            _ => {}
        }
        let mut body = MeteredBody {
            response,
            client: self.clone(),
            request: id,
            size: 0,
            permit: None,
        };
        if is_stream && status.is_success() {
            let chunks = try_unfold(body, |mut body| async {
                Ok::<_, HttpError>(body.next().await?.map(|chunk| (chunk, body)))
            });
            let events = SseStream::from_bytes_stream(chunks).boxed();
            return Ok(StreamableHttpPostResponse::Sse(self.received(events), None));
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = body.next().await? {
            bytes.extend_from_slice(&chunk);
        }
        let message = self.calls.receive(bytes).await;
        let parse = move || serde_json::from_str(&message);
        match tokio::task::spawn_blocking(parse).await? {
            Ok(error @ JsonRpcMessage::Error(_)) => {
                Ok(StreamableHttpPostResponse::Json(error, None))
            }
            _ if !status.is_success() => Err(status_error()),
            parsed => Ok(StreamableHttpPostResponse::Json(parsed?, None)),
        }
    }

    fn received(&self, events: Events) -> Events {
        let calls = self.calls.clone();
        let receive = move |mut event: Sse| {
            let calls = calls.clone();
            async move {
                if let Some(data) = event.data.take() {
                    event.data = Some(calls.receive(data.into()).await);
                }
                Ok(event)
            }
        };
        events.and_then(receive).boxed()
    }

    fn notice_expiry(&self, error: &HttpError) {
        if let HttpError::SessionExpired = error {
            self.list_again.notify_one();
        }
    }
}

/// The library's `auth` is fixed for a connection's life, so ours takes its place.
impl StreamableHttpClient for McpHttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let response = if let JsonRpcMessage::Request(sent) = &message
            && let ClientRequest::CallToolRequest(_)
            | ClientRequest::ListToolsRequest(_)
            | ClientRequest::ReadResourceRequest(_) = sent.request
        {
            let id = sent.id.clone();
            self.post_and_repair(&uri, id, message, session, headers)
                .await
        } else {
            let mut limits = StreamableHttpResponseLimits::default();
            limits.max_sse_event_size = self.shared.max_message;
            limits.max_json_response_size = self.shared.max_message;
            let (client, auth) = (&self.shared.client, self.token()?);
            let posted = client
                .post_message_with_response_limits(uri, message, session, auth, headers, limits);
            posted.await.map(|response| match response {
                StreamableHttpPostResponse::Sse(events, session) => {
                    StreamableHttpPostResponse::Sse(self.received(events), session)
                }
                other => other,
            })
        };
        response.inspect_err(|error| self.notice_expiry(error))
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let (client, limit, auth) = (&self.shared.client, self.shared.max_message, self.token()?);
        let events = client
            .get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, limit);
        events
            .await
            .map(|events| self.received(events))
            .inspect_err(|error| self.notice_expiry(error))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.shared
            .client
            .delete_session(uri, session, self.token()?, headers)
            .await
    }
}
