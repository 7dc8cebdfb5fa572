//! What a message becomes in the journal: its text, its attachments, and what the knowledge base
//! has on it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::attachments::{self, StoredAttachments};
use crate::domain::{Attachments, Caller, FileHandle, UserMessage};
use crate::knowledge::{Hit, Knowledge};
use crate::workspace::{FileError, Workspace};

const PASSAGES_PER_MESSAGE: usize = 3;

/// A message as any transport hands it over.
#[derive(Default)]
pub struct MessageInput {
    /// The client's own name for the request, which the turn's events repeat.
    pub request_id: String,
    pub text: String,
    pub images: Attachments,
    pub files: Attachments,
    pub model: Option<String>,
    pub skill: Option<String>,
    /// A repeat joins the first turn and starts none.
    pub idempotency_key: Option<String>,
}

/// What the server knows of a message beside what the client says.
pub struct Sender {
    pub caller: Caller,
    pub agent_id: String,
    /// The forms that the client can show.
    pub supports: Vec<String>,
    /// Whether the agent may draw on the knowledge base.
    pub uses_knowledge: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum IntakeError {
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    File(#[from] FileError),
}

pub struct Intake {
    knowledge: Option<Arc<Knowledge>>,
    max_message_chars: usize,
    max_attachments: usize,
}

impl Intake {
    pub fn new(limits: &crate::config::Limits, knowledge: Option<Arc<Knowledge>>) -> Self {
        Self {
            knowledge,
            max_message_chars: limits.max_message_chars,
            max_attachments: limits.max_attachments,
        }
    }

    /// Checks what can be checked without the conversation.
    pub fn check(&self, input: &MessageInput) -> Result<(), IntakeError> {
        let (text, limit) = (&input.text, self.max_message_chars);
        if text.len() > limit && text.chars().nth(limit).is_some() {
            return Err(IntakeError::Invalid(format!(
                "`message` is over the limit of {limit} characters (--max-message-chars). Attach it as a file."
            )));
        }
        let (attachments, limit) = (input.images.count + input.files.count, self.max_attachments);
        if attachments > limit {
            return Err(IntakeError::Invalid(format!(
                "{attachments} images and files are over the limit of {limit} attachments a message (--max-attachments)."
            )));
        }
        if attachments == 0 && text.trim().is_empty() {
            let blank = "`message` is blank, and nothing is attached.";
            return Err(IntakeError::Invalid(blank.to_owned()));
        }
        Ok(())
    }

    /// The message, and the files that it has added to the workspace. Once `hurry` fires, whatever
    /// is slow is left out.
    pub async fn take_in(
        &self,
        workspace: &Workspace,
        sender: &Sender,
        input: MessageInput,
        hurry: &CancellationToken,
    ) -> Result<(UserMessage, Vec<FileHandle>), IntakeError> {
        let stored = match input.images.count + input.files.count {
            0 => StoredAttachments::default(),
            _ => {
                let storing = attachments::store(workspace, input.images, input.files, hurry);
                Box::pin(storing).await?
            }
        };
        let mut message = UserMessage {
            request_id: input.request_id,
            agent_id: sender.agent_id.clone(),
            caller: sender.caller.clone(),
            text: input.text,
            images: stored.images,
            files: stored.files,
            skipped: stored.skipped,
            note: stored.note,
            citations: Vec::new(),
            supports: sender.supports.clone(),
            model: input.model,
            skill: input.skill,
            idempotency_key: input.idempotency_key,
        };
        if let Some(knowledge) = self.knowledge.as_ref().filter(|_| sender.uses_knowledge) {
            hurry
                .run_until_cancelled(add_passages(knowledge, &mut message))
                .await;
        }
        Ok((message, stored.added))
    }
}

async fn add_passages(knowledge: &Knowledge, message: &mut UserMessage) {
    let hits = knowledge.search(&message.text, PASSAGES_PER_MESSAGE).await;
    if !hits.is_empty() {
        message.citations = hits.iter().map(Hit::citation).collect();
        let (note, passages) = (&message.note, Hit::passages(&hits));
        let note = format!("{note}\n[From the knowledge base; use it if it helps]\n{passages}");
        message.note = note.trim_start().to_owned();
    }
}
