//! What can go wrong with a model, in plain words for the end user and in detail for the operator.

use std::time::Duration;

use super::limits::{MAX_CALLS, MAX_REPLY_BYTES};
use super::provider_error::{Cause, ProviderError};
use crate::domain::{Outcome, Usage, byte_size, shorten};
use crate::redact::Redactor;

const MAX_QUOTE_CHARS: usize = 400;

const UNAVAILABLE: &str = "The assistant is not available right now. Try again later.";
const BUSY: &str = "The assistant is too busy right now. Try again later.";
const BROKE_OFF: &str = "The answer broke off before its end. Try again.";
const TOO_SLOW: &str = "The assistant took too long to answer. Try again.";
const TOO_LONG: &str =
    "This is too long for the assistant. Send less, or start a new conversation.";
const TOO_MUCH: &str = "The answer grew too large. Ask for less at a time.";
const REJECTED: &str = "The assistant could not take this message. Change it, or try again later.";
const BAD_IMAGE: &str = "The assistant could not take an image. Send the message with fewer or smaller images, or with none.";
pub(super) const RAISE_OLLAMA_CONTEXT: &str =
    "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 64000.";

/// A model setting that cannot work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidModel(pub(super) String);

/// Neither text holds a secret.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct ModelError {
    pub kind: ModelErrorKind,
    /// For the end user. It names no setting.
    pub message: String,
    /// For the operator.
    pub cause: String,
    /// What the provider reported for the failed call.
    pub usage: Option<Usage>,
    /// Set when the caller should take back the reasoning that was streamed, wait, and call again.
    pub retry_in: Option<Duration>,
    /// The prompt was not sent, or was turned away before any model read it.
    pub is_free: bool,
    /// Something in the prompt may cause this as well as an outage, as with a 500 or a firewall.
    pub may_be_prompt: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelErrorKind {
    /// The prompt does not fit the model's context.
    TooLong,
    /// The request has more bytes than the server or its proxy takes.
    TooLarge,
    /// The model takes at most this many images.
    TooManyImages(usize),
    /// The provider blames an image, without saying which.
    Image,
    /// The provider's content policy forbids something in the prompt.
    Filtered,
    /// The provider refused the request for a reason that we do not know.
    Rejected,
    Unavailable,
}

impl From<ModelError> for Outcome {
    fn from(error: ModelError) -> Self {
        Self::failed_because(error.message, error.cause)
    }
}

/// Why one attempt failed. It may hold secrets.
#[derive(Debug)]
pub(super) enum AttemptError {
    Provider(Box<ProviderError>),
    Unreachable(String),
    /// The server took the connection, and closed it without an answer.
    HungUp(String),
    /// The first event shows that the server is Ollama, which may have dropped the images.
    IsOllama,
    /// The server hung up on a large request, as proxies do past their size limit.
    UploadCut,
    NoFirstToken(Duration),
    Silent(Duration),
    /// The stream stopped without a finish reason.
    Unfinished,
    /// This finish reason is a failure, or is not known to be a success.
    EndedEarly(String),
    /// The model or its filter refused before any text, with this explanation if there is one.
    Filtered(String),
    /// The prompt was not sent, because it cannot fit.
    OverContext {
        tokens: usize,
        context: usize,
        is_ollama: bool,
    },
    /// The server dropped a part of the prompt and answered the rest.
    PromptCut {
        sent: usize,
        read: usize,
    },
    /// The server would drop the images without a word.
    NoVision,
    /// The server kept back all that the model wrote, as Ollama does with a malformed call.
    OutputWithheld,
    NotAStream,
    Unreadable,
    TooLarge,
    TooManyCalls,
}

impl From<ProviderError> for AttemptError {
    fn from(error: ProviderError) -> Self {
        Self::Provider(Box::new(error))
    }
}

impl AttemptError {
    /// A missed deadline is final: another try would double a wait that was already too long.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Provider(error) => error.is_transient(),
            Self::Unreachable(_)
            | Self::HungUp(_)
            | Self::UploadCut
            | Self::Unfinished
            | Self::OutputWithheld
            | Self::EndedEarly(_) => true,
            _ => false,
        }
    }

    pub fn explain(&self, redactor: &Redactor) -> ModelError {
        let (is_free, may_be_prompt) = match self {
            Self::Provider(error) => (error.http_status.is_some(), error.may_be_prompt()),
            Self::Unreachable(_) | Self::UploadCut | Self::OverContext { .. } | Self::NoVision => {
                (true, false)
            }
            Self::HungUp(_) => (true, true),
            Self::Unfinished | Self::EndedEarly(_) => (false, true),
            _ => (false, false),
        };
        ModelError {
            is_free,
            may_be_prompt,
            ..self.in_words(redactor)
        }
    }

    fn in_words(&self, redactor: &Redactor) -> ModelError {
        use ModelErrorKind::*;
        let quote = |text: &str| shorten(&redactor.clean(text), MAX_QUOTE_CHARS, "…").into_owned();
        let (kind, message, cause) = match self {
            Self::Provider(error) => return explain_provider_error(error, &quote(&error.message)),
            Self::Filtered(explanation) => return filtered(&quote(explanation), ""),
            Self::Unreachable(cause) | Self::HungUp(cause) => (Unavailable, UNAVAILABLE, format!(
                "The model server could not be reached: {}. Check that it is running, and check --model-url.",
                quote(cause)
            )),
            Self::UploadCut => (TooLarge, BAD_IMAGE,
                "The model server hung up on a large request. Raise the body limit of the proxy in front of it.".into()),
            Self::NoFirstToken(limit) => (Unavailable, TOO_SLOW, format!(
                "The model did not start to answer within {limit:?} (--model-first-byte-secs)."
            )),
            Self::Silent(limit) => (Unavailable, TOO_SLOW, format!(
                "The model went silent for {limit:?} in mid-answer (--model-silence-secs)."
            )),
            Self::Unfinished => (Unavailable, BROKE_OFF, "The model's stream broke off before its end.".into()),
            Self::EndedEarly(reason) => (Unavailable, BROKE_OFF, format!(
                "The model's answer ended with the finish reason \"{}\".", quote(reason)
            )),
            Self::OverContext { tokens, context, is_ollama } => (TooLong, TOO_LONG, format!(
                "The instructions, the tools and the message need about {tokens} tokens, and the model's context holds {context}. {}",
                if *is_ollama { RAISE_OLLAMA_CONTEXT } else { "Check `context_tokens`, or offer fewer tools." }
            )),
            Self::PromptCut { sent, read } => (TooLong, TOO_LONG, format!(
                "The model server cut the prompt: it read {read} tokens of more than {sent}. {RAISE_OLLAMA_CONTEXT} For another server, set `context_tokens` to the size of its context."
            )),
            Self::NoVision | Self::IsOllama => (TooManyImages(0), BAD_IMAGE, "The model reads no images. Choose a --model that does.".into()),
            Self::OutputWithheld => (Unavailable, BROKE_OFF, "The model wrote a tool call that its server could not read.".into()),
            Self::NotAStream => (Unavailable, UNAVAILABLE,
                "The model server did not answer with an event stream. Check --model-url and --provider.".into()),
            Self::Unreadable => (Unavailable, BROKE_OFF,
                "The model server sent an event that could not be read. Check --provider.".into()),
            Self::TooLarge => (Unavailable, TOO_MUCH, format!(
                "The model's answer passed the limit of {}.", byte_size(MAX_REPLY_BYTES as u64)
            )),
            Self::TooManyCalls => (Unavailable, TOO_MUCH, format!(
                "The model asked for more than {MAX_CALLS} tool calls at once."
            )),
        };
        ModelError::new(kind, message.to_owned(), cause)
    }
}

impl ModelError {
    fn new(kind: ModelErrorKind, message: String, cause: String) -> Self {
        Self {
            kind,
            message,
            cause,
            usage: None,
            retry_in: None,
            is_free: false,
            may_be_prompt: false,
        }
    }
}

/// The explanation is about what the user wrote, so it is the one quote that end users get.
fn filtered(explanation: &str, status: &str) -> ModelError {
    let because = match explanation.is_empty() {
        true => ".".to_owned(),
        false => format!(": \"{explanation}\"."),
    };
    ModelError::new(
        ModelErrorKind::Filtered,
        format!("The assistant refused this message{because} You can go on with another."),
        format!("The model or its content filter refused the prompt{status}{because}"),
    )
}

fn explain_provider_error(error: &ProviderError, quote: &str) -> ModelError {
    use ModelErrorKind::*;
    let status = (error.http_status).map_or(String::new(), |status| format!(" (HTTP {status})"));
    let cause = error.cause();
    let (kind, message, what, advice) = match cause {
        Cause::Filtered => return filtered(quote, &status),
        Cause::Key => (
            Unavailable,
            UNAVAILABLE,
            "The model server did not accept the API key",
            " Set TURNWIRE_API_KEY to a valid key.",
        ),
        Cause::Forbidden => (
            Unavailable,
            UNAVAILABLE,
            "The model server denied access",
            " Check that TURNWIRE_API_KEY may use this --model.",
        ),
        Cause::Billing => (
            Unavailable,
            UNAVAILABLE,
            "The model account is out of credit",
            " Add credit, or set TURNWIRE_API_KEY to another account's key.",
        ),
        Cause::NotFound => (
            Unavailable,
            UNAVAILABLE,
            "The model server does not know this model or address",
            " Check --model, --provider and --model-url, which usually ends in /v1.",
        ),
        Cause::Redirect => (
            Unavailable,
            UNAVAILABLE,
            "The model server answered with a redirect",
            " Set --model-url to the final address.",
        ),
        Cause::TooLong => (
            TooLong,
            TOO_LONG,
            "The prompt is too long for the model",
            " Set `context_tokens` to the size of its context.",
        ),
        Cause::TooLarge => (
            TooLarge,
            TOO_LONG,
            "The request is too large for the model server",
            " Raise the body limit of the proxy in front of it.",
        ),
        Cause::TooManyImages(limit) => (
            TooManyImages(limit),
            BAD_IMAGE,
            "The model takes fewer images",
            "",
        ),
        Cause::Image => (
            Image,
            BAD_IMAGE,
            "The model refused an image",
            " Choose a --model that reads images.",
        ),
        Cause::Request => (
            Rejected,
            REJECTED,
            "The model server refused the request",
            " Check --provider and the settings of this --model.",
        ),
        Cause::RateLimit => (Unavailable, BUSY, "The model's rate limit is used up", ""),
        Cause::BadOutput => (
            Unavailable,
            BROKE_OFF,
            "The model wrote a tool call that its server could not read",
            "",
        ),
        Cause::Other => (Unavailable, UNAVAILABLE, "The model server failed", ""),
    };
    // Providers echo a wrong key in too many forms to find them all.
    let cause = match cause == Cause::Key || quote.is_empty() {
        true => format!("{what}{status}.{advice}"),
        false => format!("{what}{status}: \"{quote}\".{advice}"),
    };
    ModelError::new(kind, message.to_owned(), cause)
}
