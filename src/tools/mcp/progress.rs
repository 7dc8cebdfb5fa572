//! Sends one `tools/call`, and passes the server's progress notifications on to that call's turn.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientRequest, ProgressNotificationParam,
    ProgressToken, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{Peer, RoleClient, ServiceError};

use crate::context::TurnContext;

/// The calls that are waiting on one connection. A token means nothing on another.
#[derive(Clone, Default)]
pub struct OpenCalls(Arc<Mutex<HashMap<ProgressToken, TurnContext>>>);

/// Dropping this before the answer has come tells the server to stop.
struct OpenCall<'a> {
    calls: &'a OpenCalls,
    token: ProgressToken,
    unanswered: Option<RequestHandle<RoleClient>>,
}

impl OpenCalls {
    pub async fn send(
        &self,
        peer: &Peer<RoleClient>,
        params: CallToolRequestParams,
        turn: &TurnContext,
    ) -> Result<ServerResult, ServiceError> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        let sending = peer.send_request_with_option(request, PeerRequestOptions::no_options());
        let handle = sending.await?;
        let mut call = OpenCall {
            calls: self,
            token: handle.progress_token.clone(),
            unanswered: None,
        };
        self.0.lock().insert(call.token.clone(), turn.clone());
        let answer = (&mut call.unanswered.insert(handle).rx).await;
        call.unanswered = None;
        answer.unwrap_or(Err(ServiceError::TransportClosed))
    }

    pub fn report(&self, progress: ProgressNotificationParam) {
        if let Some(turn) = self.0.lock().get(&progress.progress_token) {
            let done = progress.progress;
            turn.report_progress(match (progress.message, progress.total) {
                (Some(message), _) => message,
                (None, Some(total)) => format!("{done} of {total}"),
                (None, None) => done.to_string(),
            });
        }
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        self.calls.0.lock().remove(&self.token);
        if let Some(handle) = self.unanswered.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(handle.cancel(None));
        }
    }
}
