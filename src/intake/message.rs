//! What a message becomes in the journal: its text, its attachments, what the knowledge base has on
//! it, and what the model is told with it.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use super::attachments::StagedAttachments;
use super::backend_context::{BackendContext, ContextClient, ContextRequest};
use super::input::MessageInput;
use super::message_info::{MessageInfo, escape_info_tag, on_one_line, render_instructions};
use crate::config::{AgentConfig, Limits};
use crate::domain::{Caller, ClientTools, Origin, Outcome, Replacement, UserMessage};
use crate::knowledge::{Hit, Knowledge};
use crate::store::StoredFile;
use crate::workspace::{FileError, StagedFile, Workspace};

const PASSAGES_PER_MESSAGE: usize = 3;
const PASSAGES_HEADING: &str = "[From the knowledge base; use it if it helps]";
const SEARCH_FAILED: &str = "[The knowledge base could not be searched for this message]";

/// What the server knows of a message beside what the client says.
pub struct Sender<'a> {
    pub caller: Caller,
    pub agent_id: &'a str,
    pub agent: &'a AgentConfig,
    /// The forms that the client can show.
    pub supports: Vec<String>,
    /// Whether the agent may draw on the knowledge base.
    pub uses_knowledge: bool,
    /// With the message of the first turn that is replaced.
    pub replaces: Option<(Replacement, UserMessage)>,
}

/// A message that is ready to be saved, but for the names of its attachments.
pub struct TakenMessage {
    message: UserMessage,
    attachments: StagedAttachments,
    /// Set when the turn must end at once, because its backend gave no context.
    pub outcome: Option<Outcome>,
}

impl TakenMessage {
    /// The message, with names that are free now, and the rows to save with it.
    pub async fn with_attachments(
        &mut self,
        workspace: &Workspace,
    ) -> Result<(UserMessage, Vec<StoredFile>), IntakeError> {
        let mut message = self.message.clone();
        if self.attachments.is_empty() {
            return Ok((message, Vec::new()));
        }
        let mut plan = Box::pin(workspace.plan(Origin::Upload)).await?;
        let named = self.attachments.name(&mut plan);
        let note = format!("{}\n{}", escape_info_tag(&named.note), message.note);
        message.note = note.trim().to_owned();
        (message.images, message.files) = (named.images, named.files);
        message.skipped = named.skipped;
        Ok((message, plan.rows))
    }

    pub fn staged_files(&mut self) -> Vec<&mut StagedFile> {
        self.attachments.staged_files()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum IntakeError {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    File(#[from] FileError),
}

pub struct Intake {
    limits: Limits,
    knowledge: Arc<Knowledge>,
    contexts: ContextClient,
}

impl Intake {
    pub fn new(limits: &Limits, knowledge: Arc<Knowledge>, contexts: ContextClient) -> Self {
        Self {
            limits: limits.clone(),
            knowledge,
            contexts,
        }
    }

    /// Checks what can be checked without the conversation, and gives the names of the client's tools.
    pub fn check(&self, input: &MessageInput) -> Result<Vec<String>, IntakeError> {
        input.check(&self.limits).map_err(IntakeError::Invalid)
    }

    /// Once `hurry` fires, whatever is slow is left out.
    pub async fn take_in(
        &self,
        workspace: &Workspace,
        sender: Sender<'_>,
        input: MessageInput,
        hurry: &CancellationToken,
    ) -> Result<TakenMessage, IntakeError> {
        let (replaces, original) = sender.replaces.unzip();
        let original = original.filter(|_| input.regenerates());
        let earlier = original.unwrap_or_else(|| UserMessage::new(Caller::Local, input.text));
        let mut message = UserMessage {
            request_id: input.request_id,
            agent_id: sender.agent_id.to_owned(),
            caller: sender.caller,
            supports: sender.supports,
            model: input.model.or(earlier.model),
            skill: input.skill.or(earlier.skill),
            idempotency_key: input.idempotency_key,
            context: input
                .context
                .map(|json| on_one_line(json.get()))
                .or(earlier.context),
            client_tools: input.tools.and_then(without_info_tags),
            output_schema: input
                .output_schema
                .map(|json| json.get().to_owned())
                .or(earlier.output_schema),
            replaces,
            ..earlier
        };
        remove_passages(&mut message);
        let mut attachments = StagedAttachments::default();
        if input.images.count + input.files.count > 0 {
            let staging = StagedAttachments::stage(workspace, input.images, input.files, hurry);
            attachments = Box::pin(staging).await?;
        }
        if sender.uses_knowledge && self.knowledge.is_in_use().await {
            let searching = Box::pin(add_passages(&self.knowledge, &mut message));
            hurry.run_until_cancelled(searching).await;
        }
        let backend = self
            .ask_backend(workspace, sender.agent, &message, hurry)
            .await;
        add_info(&mut message, sender.agent, backend.as_ref().ok());
        Ok(TakenMessage {
            message,
            attachments,
            outcome: backend.err(),
        })
    }

    async fn ask_backend(
        &self,
        workspace: &Workspace,
        agent: &AgentConfig,
        message: &UserMessage,
        hurry: &CancellationToken,
    ) -> Result<BackendContext, Outcome> {
        let Some(url) = &agent.context_url else {
            return Ok(BackendContext::default());
        };
        let request = ContextRequest {
            agent_id: &message.agent_id,
            conversation_id: workspace.conversation.0,
            user: message.caller.with_claims(&agent.claims).as_user(),
            context: message
                .context
                .as_deref()
                .and_then(|json| serde_json::from_str(json).ok()),
        };
        let fetching = hurry.run_until_cancelled(Box::pin(self.contexts.fetch(url, &request)));
        fetching.await.ok_or(Outcome::Cancelled)?.map_err(|cause| {
            let cause = format!("agents.{}.context_url failed: {cause}", message.agent_id);
            Outcome::failed_because(
                "The assistant could not load your settings. Try again.",
                cause,
            )
        })
    }
}

fn add_info(message: &mut UserMessage, agent: &AgentConfig, backend: Option<&BackendContext>) {
    let backend_context = backend.and_then(|backend| backend.context.as_deref());
    let backend_context = backend_context.map(RawValue::get).map(on_one_line);
    let info = MessageInfo {
        now: jiff::Timestamp::now(),
        caller: &message.caller,
        claims: &agent.claims,
        backend_context: backend_context.as_deref(),
        client_context: message.context.as_deref(),
        replaced_writes: message
            .replaces
            .as_ref()
            .map_or(&[], |replaced| &replaced.writes),
    };
    message.info = info.render();
    let instructions = backend.and_then(|backend| backend.instructions.as_deref());
    let instructions = instructions.filter(|text| !text.trim().is_empty());
    message.instructions = instructions.map(render_instructions).unwrap_or_default();
    if let Cow::Owned(escaped) = escape_info_tag(&message.text) {
        message.escaped_text = Some(escaped);
    }
    if let Cow::Owned(escaped) = escape_info_tag(&message.note) {
        message.note = escaped;
    }
}

fn without_info_tags(tools: ClientTools) -> Option<ClientTools> {
    if !tools.json().contains('<') {
        return Some(tools);
    }
    let mut tools = tools.specs();
    for tool in &mut tools {
        tool.description = escape_info_tag(&tool.description).into_owned();
        if let Cow::Owned(escaped) = escape_info_tag(&tool.parameters.to_string()) {
            tool.parameters = serde_json::from_str(&escaped).unwrap_or_default();
        }
    }
    ClientTools::new(&tools)
}

/// A search that fails is told to the model, which would otherwise answer as if nothing were known.
async fn add_passages(knowledge: &Knowledge, message: &mut UserMessage) {
    let found = match knowledge
        .search(message.caller.org(), &message.text, PASSAGES_PER_MESSAGE)
        .await
    {
        Ok(hits) if hits.is_empty() => return,
        Ok(hits) => {
            message.citations = hits.iter().map(Hit::citation).collect();
            format!("{PASSAGES_HEADING}\n{}", Hit::passages(&hits))
        }
        Err(_) => SEARCH_FAILED.to_owned(),
    };
    message.note = format!("{}\n{found}", message.note).trim_start().to_owned();
}

/// A message that is answered again gets today's passages, since a document may have changed.
fn remove_passages(message: &mut UserMessage) {
    let starts = [PASSAGES_HEADING, SEARCH_FAILED].map(|mark| message.note.find(mark));
    if let Some(start) = starts.into_iter().flatten().min() {
        message
            .note
            .truncate(message.note[..start].trim_end().len());
    }
    message.citations.clear();
}
