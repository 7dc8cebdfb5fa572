//! The requests that turns have open on one connection, and what reaches them past the library:
//! progress, and results.
//!
//! The library would parse a result in a task that all users share, into many times its size. So
//! it gets an empty result instead, and the real one waits here for the turn that asked.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    ClientRequest, ProgressNotificationParam, ProgressToken, RequestId, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{Peer, RoleClient, ServiceError};

use super::result_message::ResultMessage;
use super::wire::{self, text_of};
use crate::context::TurnContext;
use crate::fairness::{CallerKey, blocking_for_nobody, pay_for_bytes};
use crate::tools::spool::Spool;

/// Reading a result of this size takes about a millisecond.
pub const LARGE_MESSAGE_BYTES: usize = 64 << 10;

/// See [`wire::number_of`].
type Id = Option<i64>;

/// An id or a token means nothing on another connection.
#[derive(Clone)]
pub struct OpenCalls {
    state: Arc<Mutex<State>>,
    spool_dir: Arc<Path>,
}

#[derive(Default)]
struct State {
    turns: HashMap<ProgressToken, TurnContext>,
    callers: HashMap<Id, CallerKey>,
    /// The calls whose id is not known yet. Their result may come first.
    being_sent: usize,
    results: HashMap<Id, ResultMessage>,
}

pub enum Answer {
    Result(ResultMessage),
    /// It holds nothing that a tool or a resource gave.
    Other(Box<ServerResult>),
}

/// Dropping this before the answer has come tells the server to stop.
struct OpenCall<'a> {
    calls: &'a OpenCalls,
    sent_as: Option<(Id, ProgressToken)>,
    unanswered: Option<RequestHandle<RoleClient>>,
}

impl OpenCalls {
    pub fn new(spool_dir: Arc<Path>) -> Self {
        let state = Arc::default();
        Self { state, spool_dir }
    }

    pub async fn send(
        &self,
        peer: &Peer<RoleClient>,
        request: ClientRequest,
        turn: &TurnContext,
    ) -> Result<Answer, ServiceError> {
        let mut call = OpenCall::new(self);
        let sending = peer.send_request_with_option(request, PeerRequestOptions::no_options());
        let handle = sending.await?;
        let id = call.register(&handle, turn);
        let answer = (&mut call.unanswered.insert(handle).rx).await;
        call.unanswered = None;
        let parsed = answer.unwrap_or(Err(ServiceError::TransportClosed))?;
        let kept = self.state.lock().results.remove(&id);
        // Only now is it known for whom the message was received.
        pay_for_bytes(kept.as_ref().map_or(0, ResultMessage::len)).await;
        Ok(match (kept, parsed) {
            (Some(message), _) => Answer::Result(message),
            // The library takes a few forms that we do not look into.
            (None, ServerResult::CallToolResult(result)) => Answer::of(result),
            (None, ServerResult::ReadResourceResult(result)) => Answer::of(result),
            (None, other) => Answer::Other(Box::new(other)),
        })
    }

    /// `Server` for a request that no turn waits for, such as a list of tools.
    pub fn caller_of(&self, request: &RequestId) -> CallerKey {
        let caller = self
            .state
            .lock()
            .callers
            .get(&wire::number_of(request))
            .cloned();
        caller.unwrap_or(CallerKey::Server)
    }

    /// Takes a message of the server, and gives what the library is to see of it.
    pub async fn receive(&self, message: Vec<u8>) -> String {
        if message.len() <= LARGE_MESSAGE_BYTES {
            return self.keep_result(message, ResultMessage::InMemory);
        }
        let calls = self.clone();
        let work = move || {
            calls.keep_result(message, |text| {
                let spool = Spool::create(&calls.spool_dir, text.as_bytes());
                spool.map_or(ResultMessage::InMemory(text), ResultMessage::Spooled)
            })
        };
        blocking_for_nobody(work).await.unwrap_or_default()
    }

    fn keep_result(&self, message: Vec<u8>, keep: impl FnOnce(String) -> ResultMessage) -> String {
        let message = text_of(message);
        let Some(id) = wire::id_of_content(&message) else {
            return wire::for_library(message);
        };
        let kept = keep(message);
        let mut state = self.state.lock();
        state.results.insert(wire::number_of(&id), kept);
        state.drop_unclaimed();
        wire::empty_result(id)
    }

    pub fn report(&self, progress: ProgressNotificationParam) {
        if let Some(turn) = self.state.lock().turns.get(&progress.progress_token) {
            let done = progress.progress;
            turn.report_progress(match (progress.message, progress.total) {
                (Some(message), _) => message,
                (None, Some(total)) => format!("{done} of {total}"),
                (None, None) => done.to_string(),
            });
        }
    }
}

impl Answer {
    fn of(result: impl serde::Serialize) -> Self {
        let message = serde_json::json!({"result": result});
        Self::Result(ResultMessage::InMemory(message.to_string()))
    }
}

impl State {
    fn drop_unclaimed(&mut self) {
        if self.being_sent == 0 {
            self.results.retain(|id, _| self.callers.contains_key(id));
        }
    }
}

impl<'a> OpenCall<'a> {
    fn new(calls: &'a OpenCalls) -> Self {
        calls.state.lock().being_sent += 1;
        Self {
            calls,
            sent_as: None,
            unanswered: None,
        }
    }

    /// Gives the request's id.
    fn register(&mut self, handle: &RequestHandle<RoleClient>, turn: &TurnContext) -> Id {
        let (id, token) = (wire::number_of(&handle.id), handle.progress_token.clone());
        let mut state = self.calls.state.lock();
        state.being_sent -= 1;
        state.callers.insert(id, CallerKey::current());
        state.turns.insert(token.clone(), turn.clone());
        self.sent_as = Some((id, token));
        id
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        let mut state = self.calls.state.lock();
        match &self.sent_as {
            Some((id, token)) => {
                state.callers.remove(id);
                state.turns.remove(token);
            }
            None => state.being_sent -= 1,
        }
        state.drop_unclaimed();
        drop(state);
        if let Some(handle) = self.unanswered.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(handle.cancel(None));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_result_is_kept_only_while_a_call_may_claim_it() {
        let folder = tempfile::tempdir().unwrap();
        let calls = OpenCalls::new(folder.path().into());
        let text = "a".repeat(LARGE_MESSAGE_BYTES);
        let message = format!(r#"{{"result":{{"structuredContent":"{text}"}},"id":7}}"#);
        let kept = || calls.state.lock().results.len();

        let being_sent = OpenCall::new(&calls);
        assert!(calls.receive(message.clone().into()).await.len() < 100);
        assert_eq!(kept(), 1);
        drop(being_sent);
        assert_eq!(kept(), 0);
        assert!(calls.receive(message.into()).await.len() < 100);
        assert_eq!(kept(), 0);

        let list = format!(r#"{{"id":8,"result":{{"tools":[{{"name":"{text}"}}]}}}}"#);
        assert!(calls.receive(list.clone().into()).await == list);
    }
}
