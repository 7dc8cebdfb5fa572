//! A message as any transport hands it over, and the checks that need nothing but the message.

use std::collections::HashSet;

use serde_json::value::RawValue;

use crate::config::Limits;
use crate::domain::{Attachments, ClientTools, Decision, ToolSpec, byte_size};

const MAX_CONTEXT_BYTES: usize = 16 << 10;
const MAX_CLIENT_TOOLS: usize = 32;
pub const MAX_CLIENT_TOOLS_BYTES: usize = 128 << 10;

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
    /// The JSON Schema that the answer must fit.
    pub output_schema: Option<Box<RawValue>>,
    /// A JSON object, such as the open page.
    pub context: Option<Box<RawValue>>,
    /// Tools that the client runs, for this turn alone.
    pub tools: Option<ClientTools>,
    /// The id of a turn that leaves the conversation, with all later ones.
    pub replaces: Option<String>,
    /// What the client's tools gave before this message, by the calls' part ids. Only that of a call
    /// which is still waiting counts.
    pub results: Vec<(String, Decision)>,
}

impl MessageInput {
    /// Whether the message of the replaced turn is to be used again.
    pub fn regenerates(&self) -> bool {
        self.replaces.is_some() && self.is_blank()
    }

    /// Gives the names of the client's tools. The error names the field.
    pub(super) fn check(&self, limits: &Limits) -> Result<Vec<String>, String> {
        let (text, limit) = (&self.text, limits.max_message_chars);
        if text.len() > limit && text.chars().nth(limit).is_some() {
            return Err(format!(
                "`message` is over the limit of {limit} characters (--max-message-chars). Attach it as a file."
            ));
        }
        let (attachments, limit) = (self.images.count + self.files.count, limits.max_attachments);
        if attachments > limit {
            return Err(format!(
                "{attachments} images and files are over the limit of {limit} attachments a message (--max-attachments)."
            ));
        }
        // A key that an unset variable left blank would give every request the same answer.
        let key = self.idempotency_key.as_deref();
        if key.is_some_and(|key| key.trim().is_empty()) {
            return Err("`idempotencyKey` is blank.".to_owned());
        }
        if self.is_blank() && self.replaces.is_none() {
            return Err("`message` is blank, and nothing is attached.".to_owned());
        }
        match self.context.as_deref().map(RawValue::get) {
            Some(json) if !json.starts_with('{') => Err("`context` must be an object.".to_owned()),
            Some(json) if json.len() > MAX_CONTEXT_BYTES => Err(format!(
                "`context` is over the limit of {}.",
                byte_size(MAX_CONTEXT_BYTES as u64)
            )),
            _ => self.check_tools(),
        }
    }

    fn is_blank(&self) -> bool {
        self.images.count + self.files.count == 0 && self.text.trim().is_empty()
    }

    fn check_tools(&self) -> Result<Vec<String>, String> {
        let tools: Vec<_> = self.tools.iter().flat_map(ClientTools::specs).collect();
        if tools.len() > MAX_CLIENT_TOOLS {
            return Err(format!(
                "`tools` is over the limit of {MAX_CLIENT_TOOLS} tools."
            ));
        }
        let (mut names, mut bytes) = (HashSet::new(), 0);
        for (index, tool) in tools.iter().enumerate() {
            if !ToolSpec::is_valid_name(&tool.name) {
                return Err(format!(
                    "`tools[{index}].name` must be 1 to 64 letters, digits, `_` or `-`."
                ));
            }
            if !names.insert(&tool.name) {
                return Err(format!("`tools[{index}].name` is used twice."));
            }
            let kind = tool.parameters.get("type");
            if !tool.parameters.is_object() || kind.is_some_and(|kind| kind != "object") {
                return Err(format!(
                    "`tools[{index}].parameters` must be the JSON Schema of an object."
                ));
            }
            bytes += tool.weight();
        }
        match bytes > MAX_CLIENT_TOOLS_BYTES {
            true => Err(format!(
                "`tools` is over the limit of {}.",
                byte_size(MAX_CLIENT_TOOLS_BYTES as u64)
            )),
            false => Ok(tools.into_iter().map(|tool| tool.name).collect()),
        }
    }
}
