//! The turn's directive: what a tool may write, and the sink in which the last write wins.

use serde_json::{Map, Value};

use crate::domain::{Directive, FileHandle, byte_size, first_long_number, shorten};

const SEND_FILE: &str = "send_file";
/// Far below the depth at which parsers give up, since entries and frames wrap a directive.
const MAX_DEPTH: usize = 64;
const MAX_BYTES: usize = 1 << 20;
/// In a larger `send_file` directive, the `data:` URLs move to the workspace.
const MAX_INLINE_BYTES: usize = 64 << 10;

/// A call on [`TurnContext`](crate::TurnContext) that cannot be met.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ContextError {
    /// The code does not run in a turn's task.
    #[error("no turn is running in this task; clone the TurnContext before spawning")]
    NoTurn,
    /// The protocol allows only an object as a directive.
    #[error("a directive must be a JSON object")]
    NotAnObject,
    /// The directive has too many levels to be stored and read back.
    #[error("a directive may be nested at most {MAX_DEPTH} deep")]
    TooDeep,
    /// The directive is too large, not counting the files that it sends.
    #[error("a directive may hold at most {}; send more as a file", byte_size(MAX_BYTES as u64))]
    TooLarge,
    /// The directive holds a number that neither a 64-bit integer nor a double can hold.
    #[error("the number {0} would be rounded on its way to the client; write it as a string")]
    LongNumber(String),
}

/// A directive that can be stored, and the inline files that were taken out of it.
pub struct CheckedDirective {
    pub directive: Directive,
    pub inline_files: Vec<InlineFile>,
}

pub struct InlineFile {
    pub name: String,
    pub mime_type: Option<String>,
    pub data_url: String,
}

impl CheckedDirective {
    pub fn parse(json: &str) -> Result<Self, ContextError> {
        if !json.starts_with('{') {
            return Err(ContextError::NotAnObject);
        }
        if let Some(number) = first_long_number(json) {
            return Err(ContextError::LongNumber(shorten(number, 60, "…").into()));
        }
        let fields: Map<_, _> = serde_json::from_str(json).or(Err(ContextError::TooDeep))?;
        if fields.values().any(|value| depth(value) >= MAX_DEPTH) {
            return Err(ContextError::TooDeep);
        }
        let mut directive = Directive {
            fields,
            files: Vec::new(),
        };
        let mut inline_files = Vec::new();
        if json.len() > MAX_INLINE_BYTES
            && sends_files(&directive)
            && let Some(Value::Array(files)) = directive.fields.get_mut("files")
        {
            let is_inline = |file: &mut Value| {
                file["url"]
                    .as_str()
                    .is_some_and(|url| url.starts_with("data:"))
            };
            inline_files.extend(files.extract_if(.., is_inline).map(InlineFile::from));
        }
        if directive.weight() > MAX_BYTES {
            return Err(ContextError::TooLarge);
        }
        Ok(Self {
            directive,
            inline_files,
        })
    }
}

impl From<Value> for InlineFile {
    fn from(mut entry: Value) -> Self {
        let mut text = |key| match entry.get_mut(key).map(Value::take) {
            Some(Value::String(text)) => Some(text),
            _ => None,
        };
        Self {
            name: text("name").unwrap_or_else(|| "file".to_owned()),
            mime_type: text("mimeType"),
            data_url: text("url").unwrap_or_default(),
        }
    }
}

pub struct DirectiveSink {
    directive: Option<Directive>,
    /// Counts the calls of [`Self::replace`].
    version: u64,
    unsaved: bool,
}

impl DirectiveSink {
    pub fn new(directive: Option<Directive>) -> Self {
        Self {
            directive,
            version: 0,
            unsaved: false,
        }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// Returns the names of the files that the earlier directive would have delivered.
    pub fn replace(&mut self, directive: Directive) -> Vec<String> {
        (self.version, self.unsaved) = (self.version + 1, true);
        let Some(earlier) = self.directive.replace(directive).filter(sends_files) else {
            return Vec::new();
        };
        let listed = earlier.fields.get("files").and_then(Value::as_array);
        let listed = listed
            .into_iter()
            .flatten()
            .filter_map(|file| file["name"].as_str());
        let stored = earlier.files.iter().map(|file| &*file.name);
        listed.chain(stored).map(str::to_owned).collect()
    }

    pub fn add_file(&mut self, file: FileHandle) {
        let sending = self.directive.take().filter(sends_files);
        let mut directive = sending.unwrap_or_else(|| Directive {
            fields: Map::from_iter([("type".to_owned(), SEND_FILE.into())]),
            files: Vec::new(),
        });
        directive.files.retain(|sent| sent.name != file.name);
        directive.files.push(file);
        (self.directive, self.unsaved) = (Some(directive), true);
    }

    /// The directive, if it was written since this was last called.
    pub fn take_unsaved(&mut self) -> Option<Directive> {
        std::mem::take(&mut self.unsaved).then(|| self.directive.clone())?
    }
}

fn sends_files(directive: &Directive) -> bool {
    directive
        .fields
        .get("type")
        .is_some_and(|kind| kind == SEND_FILE)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
