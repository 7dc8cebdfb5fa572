//! One step of the model: its prompt is made to fit, and a failure is retried, worked around or
//! handed to the fallback model.

use std::sync::Arc;

use super::journal::{Journal, Superseded};
use super::model_call::ModelCaller;
use super::recovery::Recovery;
use super::sent::edited_window;
use super::step_prompt::{FittedWindow, StepPrompt};
use super::window::Window;
use super::{images, output, sizing, summary};
use crate::domain::{
    Entry, HistoryEdits, ModelRequest, PromptRecipe, PromptText, Record, Reply, Stop,
};
use crate::model::{
    Model, ModelError, ModelErrorKind, OutputFormat, Prompt, Retries, TOKENS_PER_IMAGE, TokenSink,
    ToolSpecs, estimate_tokens,
};
use crate::tools::Toolset;
use crate::workspace::Workspace;

pub(super) struct ModelStep<'a, 'm> {
    pub caller: ModelCaller<'a>,
    /// `None` once it has taken over.
    pub fallback: Option<&'m Model>,
    pub system: &'a str,
    pub has_personal_system: bool,
    pub tools: &'a ToolSpecs,
    /// All the tools, of which `tools` are offered.
    pub toolset: &'a Toolset,
    pub may_call_tools: bool,
    pub output: Option<OutputFormat<'a>>,
    pub max_history_tokens: usize,
    pub workspace: &'a Workspace,
}

/// The outer error ends the runner, and the inner one the attempt.
type Attempt<T> = Result<Result<T, ModelError>, Superseded>;

impl<'a, 'm: 'a> ModelStep<'a, 'm> {
    /// Appends a reply, or the turn's failure. Gives the fallback model if that took over.
    pub async fn run(
        mut self,
        journal: &mut impl Journal,
    ) -> Result<Option<&'m Model>, Superseded> {
        let Err(mut error) = self.ask_until_answered(journal).await? else {
            return Ok(None);
        };
        if let Some(fallback) = self.fallback.take().filter(|_| !has_text(journal)) {
            restart(journal).await?;
            self.caller.model = fallback;
            let Err(second) = Box::pin(self.ask_until_answered(journal)).await? else {
                return Ok(Some(fallback));
            };
            let cause = format!("{error} The fallback model failed too: {second}");
            // A refusal is what the user can act on.
            if error.kind != ModelErrorKind::Filtered {
                error = second;
            }
            error.cause = cause;
        }
        // A refused reply is what takes its turn out of later prompts.
        let (parts, is_refused) = (journal.streamed(), error.kind == ModelErrorKind::Filtered);
        if is_refused || !parts.is_empty() {
            journal.append(Entry::Reply(Box::new(Reply {
                parts,
                usage: error.usage,
                stop: if is_refused {
                    Stop::Refused
                } else {
                    Stop::Interrupted
                },
                ..Reply::default()
            })));
        }
        journal.append(Entry::End(error.into()));
        Ok(None)
    }

    async fn ask_until_answered(&self, journal: &mut impl Journal) -> Attempt<()> {
        let mut recovery = Recovery::default();
        let mut retries = match self.fallback {
            Some(_) => Retries::few(),
            None => Retries::patient(),
        };
        loop {
            let prompt = match self.fitted_window(journal, &recovery, &mut retries).await? {
                Ok(fitted) => {
                    let prompt = self.prompt_for(&fitted.window);
                    StepPrompt::new(prompt, journal, self.workspace, fitted)
                }
                Err(error) => return Ok(Err(error)),
            };
            let sink = TokenSink::new(journal.token_stream());
            let error = match self.caller.call(&prompt, &mut retries, &sink).await {
                Ok(mut reply) => {
                    if !reply.calls.is_empty() {
                        make_ids_unique(&mut reply, &journal.history().await?);
                    }
                    for call in &mut reply.calls {
                        call.title = self.toolset.title_of(&call.name).map(str::to_owned);
                    }
                    recovery.keep(&mut reply, self.caller.model);
                    reply.parts = journal.streamed();
                    if let Some(output) = self.output {
                        reply.rejection = Box::pin(output::problems(output.schema, &reply)).await;
                    }
                    let is_rejected = reply.rejection.is_some();
                    journal.append(Entry::Reply(Box::new(reply)));
                    if is_rejected {
                        journal.append(Entry::Retried);
                    }
                    return Ok(Ok(()));
                }
                Err(error) => error,
            };
            // Plain clients cannot take text back, and would show the answer twice.
            if has_text(journal) {
                return Ok(Err(error));
            }
            let may_go_on = error.retry_in.is_some() || {
                let window = Box::pin(prompt.window()).await?;
                Box::pin(recovery.try_next(&error, &window, self.workspace)).await
            };
            if !may_go_on {
                return Ok(Err(error));
            }
            restart(journal).await?;
            if let Some(wait) = error.retry_in {
                tokio::time::sleep(wait).await;
            }
        }
    }

    /// Saves what is waiting, and reads the history, made to fit the model.
    async fn fitted_window(
        &self,
        journal: &mut impl Journal,
        recovery: &Recovery,
        retries: &mut Retries,
    ) -> Attempt<FittedWindow> {
        // The first request need not wait until the user's message is on disk.
        if journal.records().len() > 1 {
            journal.save().await?;
        }
        let budget = self.history_budget(recovery);
        let mut window = self.window(journal, recovery).await?;
        let mut tokens = sizing::tokens(&window);
        let shortened_to = (tokens > budget).then_some(budget);
        let cut = match shortened_to {
            // Half is kept, so that the prompt's prefix then stays the same for many turns.
            Some(_) => sizing::cut(&window, budget / 2),
            None if sizing::is_bloated(&window, budget) => {
                sizing::cut_by_bytes(&window, &journal.history().await?, budget)
            }
            None => None,
        };
        let is_changed = cut.is_some() || shortened_to.is_some();
        if let Some(cut) = cut {
            journal.begin_request(ModelRequest {
                model: self.caller.model.id().to_owned(),
                prompt: None,
                texts: Vec::new(),
            });
            let summary = summary::summarize(self.caller, retries, &window, cut, budget);
            match Box::pin(summary).await {
                Ok(summary) => journal.append(summary),
                Err(error) => return Ok(Err(error)),
            }
            journal.save().await?;
            window = self.window(journal, recovery).await?;
        }
        if shortened_to.is_some() {
            sizing::shorten_results(&mut window, budget);
        }
        if is_changed {
            tokens = sizing::tokens(&window);
        }
        let edits = HistoryEdits {
            shortened_to,
            ..self.edits(recovery)
        };
        journal.begin_request(self.request(edits.clone()));
        images::load(&mut window, self.workspace).await;
        Ok(Ok(FittedWindow {
            window,
            edits,
            tokens,
        }))
    }

    /// All but the messages.
    fn prompt_for(&self, window: &Window) -> Prompt<'a> {
        Prompt {
            system: self.system,
            messages: &[],
            tools: self.tools,
            may_call_tools: self.may_call_tools,
            output: self.output.map(|output| OutputFormat {
                expects_tools: output.expects_tools || window.has_files(),
                ..output
            }),
        }
    }

    async fn window(
        &self,
        journal: &impl Journal,
        recovery: &Recovery,
    ) -> Result<Window, Superseded> {
        Ok(edited_window(
            journal.history().await?,
            &self.edits(recovery),
        ))
    }

    fn edits(&self, recovery: &Recovery) -> HistoryEdits {
        let by_tokens = (self.history_budget(recovery) / 2 / TOKENS_PER_IMAGE).max(1);
        let by_provider = recovery
            .max_images
            .unwrap_or(self.caller.model.max_images());
        HistoryEdits {
            left_out: recovery.omission.history.clone(),
            refused_images: recovery.images.refused.clone(),
            refuses_all_images: recovery.omission.all_images,
            fetched_images: recovery.images.fetched.clone(),
            max_images: Some(by_tokens.min(by_provider)),
            shortened_to: None,
        }
    }

    fn request(&self, edits: HistoryEdits) -> ModelRequest {
        let system = PromptText::new(self.system.to_owned(), self.has_personal_system);
        let tools = self.tools.texts();
        ModelRequest {
            model: self.caller.model.id().to_owned(),
            prompt: Some(PromptRecipe {
                system: system.hash.clone(),
                tools: tools.iter().map(|text| text.hash.clone()).collect(),
                must_answer: !self.may_call_tools,
                from: 0,
                edits,
            }),
            texts: tools.iter().cloned().chain([system]).collect(),
        }
    }

    /// The tokens that are left for messages. `max_history_tokens` is a wish, and the context a fact.
    fn history_budget(&self, recovery: &Recovery) -> usize {
        let fixed = estimate_tokens(self.system) + self.tools.tokens();
        let wished = self
            .max_history_tokens
            .saturating_sub(fixed)
            .max(self.max_history_tokens / 2);
        let context = self.caller.model.max_prompt_tokens();
        let limits = context
            .map(|tokens| tokens.saturating_sub(fixed))
            .into_iter()
            .chain(recovery.max_tokens);
        limits.fold(wished, usize::min)
    }
}

fn has_text(journal: &impl Journal) -> bool {
    !journal.streamed().text().trim().is_empty()
}

/// Tells clients to discard what the step has streamed.
async fn restart(journal: &mut impl Journal) -> Result<(), Superseded> {
    if !journal.streamed().is_empty() {
        journal.append(Entry::Retried);
    }
    journal.save().await
}

/// Some servers number their calls anew in every reply, and an approval must name only one call.
fn make_ids_unique(reply: &mut Reply, history: &[Arc<Record>]) {
    for call in &mut reply.calls {
        let taken = history.iter().any(|record| {
            matches!(&record.entry, Entry::Reply(earlier) if earlier.calls.iter().any(|c| c.id == call.id))
        });
        if taken {
            call.id = crate::model::new_call_id();
        }
    }
}
