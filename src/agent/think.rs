//! One model step, and the ways out when the provider refuses it.

use std::sync::Arc;

use super::history::Window;
use super::image_recovery::ImageChanges;
use super::material::{Material, Past};
use super::model_call::{BYTES_PER_TOKEN, call_model};
use super::{Agent, Journal, Superseded};
use crate::domain::{Channel, Entry, Outcome, Record, Reply};
use crate::model::{ModelError, ModelErrorKind, PromptSource};

const MAX_SHRINKS: usize = 6;

impl Agent<'_> {
    /// Notes a reply, or the turn's failure.
    pub(super) async fn think(
        &mut self,
        journal: &mut impl Journal,
        may_call_tools: bool,
    ) -> Result<(), Superseded> {
        let fixed = (self.system.len() + self.tools.specs.weight()) / BYTES_PER_TOKEN;
        let limit = self.profile.config.max_history_tokens;
        let mut budget = limit.saturating_sub(fixed).max(limit / 2);
        let (mut images, mut shrinks) = (ImageChanges::default(), 0);
        let error = loop {
            let past = self.recall(journal, budget, &images).await?;
            let material = Material {
                system: self.system,
                tools: &self.tools.specs,
                may_call_tools,
                past: Some(Arc::new(past)).into(),
            };
            let mut held = Some(&material);
            let mut stream = |channel, token: &str| {
                journal.stream(channel, token);
                if let Some(material) = held.take() {
                    material.let_go();
                }
            };
            let outcome = self.call_model(&material, &mut stream).await;
            let parts = journal.streamed();
            let error = match outcome {
                Ok(mut reply) => {
                    if !reply.calls.is_empty() {
                        make_ids_unique(&mut reply, &journal.history().await?);
                    }
                    (reply.refused_images, reply.fetched_images) = (images.refused, images.fetched);
                    journal.note(Entry::Reply(Box::new(Reply { parts, ..reply })));
                    return Ok(());
                }
                // Tokens that have gone out cannot be taken back, so this step is not tried again.
                Err(error) if !parts.is_empty() => {
                    journal.note(Entry::interrupted(parts));
                    break error;
                }
                Err(error) => error,
            };
            let past = material.past();
            let (window, workspace) = (Window::of(&past.records), self.context.workspace());
            if error.kind == ModelErrorKind::TooLong
                && shrinks < MAX_SHRINKS
                && window.cut(0).is_some()
            {
                (budget, shrinks) = (window.tokens().saturating_sub(1), shrinks + 1);
            } else if error.kind == ModelErrorKind::Unavailable
                || !Box::pin(images.try_next(window, &past.pictures, workspace)).await
            {
                match &self.profile.fallback {
                    Some(fallback) if !std::ptr::eq(fallback, self.model) => {
                        (self.model, images) = (fallback, ImageChanges::default());
                    }
                    _ => break error,
                }
            }
        };
        journal.note(Entry::End(Outcome::failed(error)));
        Ok(())
    }

    /// Saves what is waiting, and reads the history, summarized to fit `budget`.
    async fn recall(
        &self,
        journal: &mut impl Journal,
        budget: usize,
        images: &ImageChanges,
    ) -> Result<Past, Superseded> {
        journal.save().await?;
        let mut records = journal.history().await?;
        if let Some(summary) = Box::pin(self.compact(Window::of(&records), budget)).await {
            journal.note(summary);
            journal.save().await?;
            records = journal.history().await?;
        }
        let pictures = Window::of(&records)
            .pictures(self.context.workspace(), images)
            .await;
        Ok(Past { records, pictures })
    }

    pub(super) async fn call_model(
        &self,
        prompt: &impl PromptSource,
        tokens: &mut (dyn FnMut(Channel, &str) + Send),
    ) -> Result<Reply, ModelError> {
        call_model(self.model, self.budget, self.context.span(), prompt, tokens).await
    }
}

/// Some servers number their calls anew in every reply, and an approval must name only one call.
fn make_ids_unique(reply: &mut Reply, history: &[Arc<Record>]) {
    for call in &mut reply.calls {
        let taken = history.iter().any(|record| {
            matches!(&record.entry, Entry::Reply(earlier) if earlier.calls.iter().any(|c| c.id == call.id))
        });
        if taken {
            call.id = format!("call_{}", uuid::Uuid::new_v4().simple());
        }
    }
}
