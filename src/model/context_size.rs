//! How large a model's context is. Some servers, Ollama above all, drop what does not fit and still
//! answer 200, so their reports are compared with what was sent.

use parking_lot::Mutex;

use super::endpoint::Endpoint;
use super::error::{AttemptError, RAISE_OLLAMA_CONTEXT};
use super::ollama::OllamaModel;
use super::prompt::{Prompt, PromptSource};
use super::tokens::least_tokens;
use super::vendor::Vendor;

/// No server's context is smaller.
const MIN_TOKENS: usize = 2048;
/// The default contexts of self-hosted servers are no larger.
const MAX_DEFAULT_TOKENS: usize = 32 << 10;
/// Less text than this is hardly ever twice the smallest context.
const MIN_BYTES_TO_CHECK: usize = 16 << 10;
/// Below this, the tools and one page of a file fill the context.
const SMALL_TOKENS: usize = 16 << 10;

pub struct ContextSize {
    configured: Option<usize>,
    /// What Ollama says.
    reported: Mutex<Option<usize>>,
    /// What a cut prompt suggests.
    guessed: Mutex<Option<usize>>,
}

/// The size of a prompt's text.
#[derive(Clone, Copy)]
pub struct PromptSize {
    bytes: usize,
    /// Zero unless the server may cut the prompt.
    least_tokens: usize,
}

impl PromptSize {
    /// Hosted vendors refuse a prompt that is too long, so their token counts are never questioned.
    pub fn of(prompt: &Prompt, vendor: Vendor, endpoint: &Endpoint) -> Self {
        let bytes = prompt.count_text(str::len);
        let may_be_cut = match vendor {
            Vendor::Ollama => bytes > MIN_TOKENS,
            Vendor::Unknown => endpoint.url.scheme() == "http" && bytes > MIN_BYTES_TO_CHECK,
            _ => false,
        };
        let least_tokens = match may_be_cut {
            true => prompt.count_text(least_tokens),
            false => 0,
        };
        Self {
            bytes,
            least_tokens,
        }
    }
}

impl ContextSize {
    pub fn new(configured: Option<usize>) -> Self {
        Self {
            configured,
            reported: Mutex::default(),
            guessed: Mutex::default(),
        }
    }

    pub fn tokens(&self) -> Option<usize> {
        let found = self.reported().or(*self.guessed.lock());
        found.into_iter().chain(self.configured).min()
    }

    fn reported(&self) -> Option<usize> {
        *self.reported.lock()
    }

    /// Refuses a prompt that cannot fit. A guess is no ground for that.
    pub async fn check_fit(
        &self,
        source: &impl PromptSource,
        ollama: Option<OllamaModel<'_>>,
    ) -> Result<(), AttemptError> {
        if self.configured.or(self.reported()).is_none() {
            return Ok(());
        }
        let tokens = source.with_prompt(|prompt| prompt.estimated_tokens());
        if let Some(ollama) = ollama
            && self.reported().is_some_and(|context| tokens > context)
        {
            // The operator may have restarted Ollama with more.
            let context = ollama.context_tokens().await;
            *self.reported.lock() = context;
        }
        for (context, is_ollama) in [(self.reported(), true), (self.configured, false)] {
            if let Some(context) = context.filter(|context| tokens > *context) {
                return Err(AttemptError::OverContext {
                    tokens,
                    context,
                    is_ollama,
                });
            }
        }
        Ok(())
    }

    /// Fails if a server that reports `read` prompt tokens cannot have read all that was sent.
    pub async fn check_not_cut(
        &self,
        sent: PromptSize,
        read: usize,
        ollama: Option<OllamaModel<'_>>,
    ) -> Result<(), AttemptError> {
        let least = sent.least_tokens;
        let was_cut = match ollama {
            Some(ollama) => {
                let context = self.ask(ollama).await;
                context.is_none_or(|tokens| sent.bytes >= tokens)
                    && (1..least - least / 10).contains(&read)
            }
            // An unknown server may count in its own way, so it must be far off, at a likely size.
            None => read < least / 2 && (MIN_TOKENS - 1..=MAX_DEFAULT_TOKENS).contains(&read),
        };
        if !was_cut {
            return Ok(());
        }
        *self.guessed.lock() = Some(read.max(MIN_TOKENS).next_power_of_two());
        Err(AttemptError::PromptCut { sent: least, read })
    }

    async fn ask(&self, ollama: OllamaModel<'_>) -> Option<usize> {
        let tokens = ollama.context_tokens().await?;
        if self.reported.lock().replace(tokens) != Some(tokens) && tokens < SMALL_TOKENS {
            tracing::warn!(
                model = ollama.id,
                "Ollama's context holds only {tokens} tokens, so history and files are shortened to fit. {RAISE_OLLAMA_CONTEXT}"
            );
        }
        Some(tokens)
    }
}
