//! Titles from `--title-model`, and the form that every title is given.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::agent::ModelCaller;
use crate::domain::{Meter, Progress, shorten};
use crate::fairness::CallerKey;
use crate::journal::Conversation;
use crate::model::{Model, Retries, TextPrompt};
use crate::quotas::TokenBudget;
use crate::store::Store;
use crate::telemetry::Span;

const MAX_CHARS: usize = 60;
const INSTRUCTIONS: &str = "Give this conversation a title of 3 to 6 words, in its own language. Answer with the title alone.";

pub struct Titles {
    model: Model,
    store: Store,
    draining: CancellationToken,
}

impl Titles {
    pub fn new(model: Model, store: Store, draining: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            model,
            store,
            draining,
        })
    }

    /// Titles the conversation in the background, unless it has a title.
    pub(super) fn start(
        self: &Arc<Self>,
        conversation: &Arc<Conversation>,
        turn: Progress,
        budget: TokenBudget,
    ) {
        if conversation.set_has_title(true) {
            return;
        }
        let text = format!(
            "User: {}\nAssistant: {}",
            shorten(&turn.user.text, 1000, "…"),
            shorten(&turn.texts().join("\n"), 1000, "…")
        );
        let (titles, conversation) = (self.clone(), conversation.clone());
        tokio::spawn(CallerKey::current().scope(async move {
            let titled = titles.draining.run_until_cancelled(async {
                let meter = Meter::default();
                let title = titles.suggest(&budget, &meter, &text).await;
                let (store, uses) = (&titles.store, meter.take());
                let saved =
                    store.set_suggested_title(conversation.subject(), title.as_deref(), &uses);
                saved.await.ok().and(title)
            });
            conversation.set_has_title(titled.await.flatten().is_some());
        }));
    }

    async fn suggest(&self, budget: &TokenBudget, meter: &Meter, text: &str) -> Option<String> {
        let prompt = TextPrompt {
            instructions: INSTRUCTIONS,
            text,
        };
        let caller = ModelCaller {
            model: &self.model,
            budget,
            meter,
            parent: &Span::default(),
        };
        let (title, _) = caller.complete(&prompt, &mut Retries::few()).await.ok()?;
        clean_title(&title?)
    }
}

/// `None` when nothing is left of it.
pub fn clean_title(title: &str) -> Option<String> {
    let words: Vec<_> = title
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|w| !w.is_empty())
        .collect();
    let spaced = words.join(" ");
    let bare = spaced.trim_matches(|c| "\"'“”‘’*#` ".contains(c));
    Some(shorten(bare, MAX_CHARS, "").trim_end().to_owned()).filter(|title| !title.is_empty())
}
