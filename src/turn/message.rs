//! What a `send_message` becomes in the journal: its text, its attachments, and what the knowledge
//! base has on it.

use super::{TurnError, Turns};
use crate::attachments::{Intake, take_in};
use crate::domain::{Caller, ConversationId, FileHandle, Session, UserMessage};
use crate::knowledge::Hit;
use crate::protocol::{Attachments, SendMessage};
use crate::tools::Toolset;

const PASSAGES_PER_MESSAGE: usize = 3;

impl Turns {
    /// Checks what can be checked without the session.
    pub async fn check_message(&self, send: &SendMessage) -> Result<(), TurnError> {
        let text = send.message.as_deref().unwrap_or_default();
        let limit = self.limits.max_message_chars;
        if text.len() > limit && text.chars().nth(limit).is_some() {
            return Err(TurnError::Invalid(format!(
                "`message` is over the limit of {limit} characters (--max-message-chars). Attach it as a file."
            )));
        }
        let attachments = send.images.count + send.files.count;
        let limit = self.limits.max_attachments;
        if attachments > limit {
            return Err(TurnError::Invalid(format!(
                "{attachments} images and files are over the limit of {limit} attachments a message (--max-attachments)."
            )));
        }
        if attachments == 0 && text.trim().is_empty() {
            let blank = "`message` is blank, and nothing is attached.";
            return Err(TurnError::Invalid(blank.to_owned()));
        }
        if let Some(skill) = &send.skill {
            self.skills.body(skill).await?;
        }
        Ok(())
    }

    /// The message, and the files that it has added to the workspace.
    pub(super) async fn compose(
        &self,
        caller: &Caller,
        session: &Session,
        tools: &Toolset,
        send: SendMessage,
    ) -> Result<(UserMessage, Vec<FileHandle>), TurnError> {
        let intake = self
            .take_attachments(caller, session.conversation, send.images, send.files)
            .await?;
        let mut message = UserMessage {
            request_id: send.request_id,
            agent_id: session.agent_id.clone(),
            caller: caller.clone(),
            text: send.message.unwrap_or_default(),
            images: intake.images,
            files: intake.files,
            skipped: intake.skipped,
            note: intake.note,
            citations: Vec::new(),
            supports: session.supports.clone(),
            model: send.model,
            skill: send.skill,
            idempotency_key: send.idempotency_key,
        };
        self.add_knowledge(&mut message, tools).await;
        Ok((message, intake.added))
    }

    /// Inline bytes are charged before they are stored, and fetched ones once their size is known.
    async fn take_attachments(
        &self,
        caller: &Caller,
        conversation: ConversationId,
        images: Attachments,
        files: Attachments,
    ) -> Result<Intake, TurnError> {
        if images.count + files.count == 0 {
            return Ok(Intake::default());
        }
        let inline = images.inline_bytes() + files.inline_bytes();
        self.quotas.spend_upload(caller, inline).await?;
        let workspace = self.files.of(conversation);
        let intake = Box::pin(take_in(&workspace, images, files)).await?;
        let added: u64 = intake.added.iter().map(|file| file.size).sum();
        let fetched = added.saturating_sub(inline);
        if let Err(over) = self.quotas.spend_upload(caller, fetched).await {
            workspace.remove(&intake.added).await?;
            return Err(over.into());
        }
        Ok(intake)
    }

    async fn add_knowledge(&self, message: &mut UserMessage, tools: &Toolset) {
        let Some(knowledge) = self
            .knowledge
            .as_ref()
            .filter(|_| tools.searches_knowledge())
        else {
            return;
        };
        let hits = knowledge.search(&message.text, PASSAGES_PER_MESSAGE).await;
        if !hits.is_empty() {
            message.citations = hits.iter().map(Hit::citation).collect();
            let passages = Hit::passages(&hits);
            let note = format!(
                "{}\n[From the knowledge base; use it if it helps]\n{passages}",
                message.note
            );
            message.note = note.trim_start().to_owned();
        }
    }
}
