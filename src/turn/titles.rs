//! Titles: the user's own, or one from `--title-model`.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Conversation, TurnError, Turns};
use crate::agent::ModelCaller;
use crate::domain::{Progress, shorten};
use crate::model::{Retries, TextPrompt};
use crate::quotas::TokenBudget;
use crate::telemetry::Span;

const MAX_CHARS: usize = 60;
const INSTRUCTIONS: &str = "Give this conversation a title of 3 to 6 words, in its own language. Answer with the title alone.";

impl Turns {
    /// The title as it was saved.
    pub async fn rename(
        &self,
        conversation: &Conversation,
        title: &str,
    ) -> Result<String, TurnError> {
        let title =
            clean(title).ok_or_else(|| TurnError::Invalid("`title` is blank.".to_owned()))?;
        self.store.set_title(conversation.id, &title, true).await?;
        conversation.has_title.store(true, Ordering::Relaxed);
        Ok(title)
    }
}

pub(super) fn title_in_background(
    turns: &Arc<Turns>,
    conversation: &Arc<Conversation>,
    turn: Progress,
) {
    if turns.title_model.is_none() || conversation.has_title.swap(true, Ordering::Relaxed) {
        return;
    }
    let answer = turn.texts().join("\n");
    let text = format!(
        "User: {}\nAssistant: {}",
        shorten(&turn.user.text, 1000, "…"),
        shorten(&answer, 1000, "…")
    );
    let budget = turns.quotas.token_budget(&turn.user.caller);
    let (turns, conversation) = (turns.clone(), conversation.clone());
    tokio::spawn(async move {
        let titled = turns.draining.run_until_cancelled(async {
            let title = suggest(&turns, &budget, &text).await?;
            turns
                .store
                .set_title(conversation.id, &title, false)
                .await
                .ok()
        });
        conversation
            .has_title
            .store(titled.await.flatten().is_some(), Ordering::Relaxed);
    });
}

async fn suggest(turns: &Turns, budget: &TokenBudget, text: &str) -> Option<String> {
    let prompt = TextPrompt {
        instructions: INSTRUCTIONS,
        text,
    };
    let caller = ModelCaller {
        model: turns.title_model.as_ref()?,
        budget,
        parent: &Span::default(),
    };
    let (title, _) = caller.complete(&prompt, &mut Retries::few()).await.ok()?;
    clean(&title?)
}

fn clean(title: &str) -> Option<String> {
    let words: Vec<_> = title
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|w| !w.is_empty())
        .collect();
    let spaced = words.join(" ");
    let bare = spaced.trim_matches(|c| "\"'“”‘’*#` ".contains(c));
    Some(shorten(bare, MAX_CHARS, "").trim_end().to_owned()).filter(|title| !title.is_empty())
}
