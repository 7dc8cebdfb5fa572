//! A deferred tool's way back into its turn. The signed URL is its proof, and serves that one call.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::backend::Backend;
use super::error::ConversationError;
use crate::domain::{CallRef, ConversationId, Decision, Origin, replace_lone_surrogates};
use crate::turn::{self, Callback, detached};
use crate::workspace::FileError;

/// A longer body is never a report of progress, and needs room as a file does.
const MAX_TEXT_BYTES: usize = 64 << 10;

pub struct ToolCallback<'a, S> {
    pub conversation: ConversationId,
    pub call: CallRef,
    pub signature: &'a str,
    pub media_type: Option<&'a str>,
    /// The body is an error's text.
    pub failed: bool,
    pub body: S,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProgressReport {
    progress: String,
}

pub(super) async fn deliver<S>(
    backend: &Arc<Backend>,
    callback: ToolCallback<'_, S>,
) -> Result<(), ConversationError>
where
    S: Stream<Item = Result<Bytes, FileError>> + Send + Unpin,
{
    let ToolCallback {
        conversation: id,
        call,
        signature,
        media_type,
        failed,
        body,
    } = callback;
    if !backend.files.links.verify_callback(id, call, signature) {
        return Err(ConversationError::NoConversation);
    }
    let conversation = backend
        .cache
        .open(id)
        .await?
        .ok_or(ConversationError::CallOver)?;
    let user = turn::user_awaiting_callback(&backend.cache, &conversation, call).await?;
    // What the tool makes us store counts against the user whose turn it is.
    user.ok_or(ConversationError::CallOver)?.make_current();

    let (mut body, mut start) = (body.fuse(), Vec::new());
    while start.len() <= MAX_TEXT_BYTES
        && let Some(chunk) = body.next().await
    {
        start.extend_from_slice(&chunk?);
    }
    let text = str::from_utf8(&start).map(replace_lone_surrogates).ok();
    let object = text.filter(|text| !failed && text.trim_start().starts_with('{'));
    let object = object.as_deref().unwrap_or_default();
    // A faulty report must not pass for the reply, which would then be lost.
    let is_meant_as_report = || {
        let keys = serde_json::from_str::<HashMap<String, IgnoredAny>>(object).unwrap_or_default();
        keys.contains_key("progress") && !keys.contains_key("result")
    };
    let (workspace, mut stored) = (backend.files.of(id), Vec::new());
    let callback = match serde_json::from_str::<ProgressReport>(object).ok() {
        Some(report) => Callback::Progress(report.progress),
        None if start.is_empty() || is_meant_as_report() => {
            let advice = "Post {\"progress\": TEXT} alone, or the tool's reply in `result`.";
            return Err(ConversationError::Invalid(advice.to_owned()));
        }
        None => {
            let file = if start.len() <= MAX_TEXT_BYTES {
                workspace.add_text("reply", start.into()).await?
            } else {
                let whole = stream::iter([Ok(start.into())]).chain(body);
                let mut staged = workspace.stage("reply", None, whole.boxed()).await?;
                staged.listed = false;
                workspace.add_one(staged, Origin::Tool).await?
            };
            stored.push(file.clone());
            let media_type = media_type.unwrap_or_default().to_owned();
            Callback::Reply(Decision::Delivered {
                file,
                media_type,
                failed,
            })
        }
    };
    let runners = backend.runners.clone();
    detached(async move {
        if turn::take_callback(&runners, &conversation, call, callback).await? {
            return Ok(());
        }
        workspace.remove(&stored).await?;
        Err(ConversationError::CallOver)
    })
    .await
}
