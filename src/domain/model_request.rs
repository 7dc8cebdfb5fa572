//! What is kept of a request to a model, so that the operator can see later what it was sent.

use std::sync::Arc;

use aws_lc_rs::digest;
use base64::Engine;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::encoding::BASE64;
use super::file::ImageRef;
use super::ids::Position;

#[derive(Debug, Clone)]
pub struct ModelRequest {
    /// The provider's id of the model.
    pub model: String,
    /// `None` for a summary.
    pub prompt: Option<PromptRecipe>,
    /// The texts that `prompt` names.
    pub texts: Vec<Arc<PromptText>>,
}

/// With the journal, this gives a step's prompt again. It is part of the storage format.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PromptRecipe {
    /// The hash of the instructions.
    pub system: String,
    /// The hashes of JSON lists of tools.
    pub tools: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub must_answer: bool,
    /// Where the history begins.
    #[serde(skip_serializing_if = "is_default")]
    pub from: Position,
    #[serde(flatten)]
    pub edits: HistoryEdits,
}

/// How the history of one request differs from what the journal alone says.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryEdits {
    /// Turns and summaries, by position.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<Position>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused_images: Vec<Uuid>,
    #[serde(skip_serializing_if = "is_default")]
    pub refuses_all_images: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fetched_images: Vec<ImageRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_images: Option<usize>,
    /// The tokens that results were shortened to fit in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortened_to: Option<usize>,
}

/// A part of a prompt that many requests share, and that is stored once.
#[derive(Debug)]
pub struct PromptText {
    pub hash: String,
    pub text: String,
    /// It may tell of one user, so it is kept and deleted with their conversation.
    pub is_personal: bool,
}

impl PromptText {
    pub fn new(text: String, is_personal: bool) -> Arc<Self> {
        Arc::new(Self {
            hash: short_hash(&text),
            text,
            is_personal,
        })
    }
}

/// 120 bits of SHA-256, in base64.
pub fn short_hash(text: &str) -> String {
    BASE64.encode(&digest::digest(&digest::SHA256, text.as_bytes()).as_ref()[..15])
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
