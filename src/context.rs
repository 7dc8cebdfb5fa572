//! The task-local [`TurnContext`]: what a tool can see of its turn, and the turn's directive sink.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Map, Value};
use uuid::Uuid;

use crate::domain::{Caller, Directive, FileHandle, ImageRef, Interaction, Origin, UserMessage};
use crate::telemetry::Span;
use crate::workspace::{FileError, Workspace, whole};

const SEND_FILE: &str = "send_file";

tokio::task_local! {
    static CURRENT: TurnContext;
}

/// The turn that a tool runs in: its attachments, its conversation's files, and its directive.
///
/// A spawned task does not inherit it. Clone it and move the clone in.
#[derive(Clone)]
pub struct TurnContext {
    turn: Arc<Turn>,
    call: Arc<Call>,
}

struct Turn {
    workspace: Workspace,
    caller: Caller,
    images: Vec<ImageRef>,
    files: Vec<FileHandle>,
    sink: Mutex<Sink>,
    asked_in_words: Mutex<Vec<Interaction>>,
}

struct Sink {
    directive: Option<Directive>,
    unsaved: bool,
}

#[derive(Default)]
struct Call {
    id: String,
    idempotency_key: String,
    span: Span,
    additions: Mutex<Additions>,
}

/// What embedded tools and hooks, which return only text, add to their call's output through
/// [`TurnContext::show_image`] and [`TurnContext::set_directive`].
#[derive(Default)]
pub(crate) struct Additions {
    pub notes: Vec<String>,
    pub images: Vec<ImageRef>,
}

/// A call on [`TurnContext`] that cannot be met.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ContextError {
    /// The code does not run in a turn's task.
    #[error("no turn is running in this task; clone the TurnContext before spawning")]
    NoTurn,
    /// The protocol allows only an object as a directive.
    #[error("a directive must be a JSON object")]
    NotAnObject,
}

impl TurnContext {
    /// The context of the turn that is running this code.
    pub fn current() -> Result<Self, ContextError> {
        CURRENT.try_with(Self::clone).or(Err(ContextError::NoTurn))
    }

    /// The images that came with this turn's message.
    pub fn images(&self) -> &[ImageRef] {
        &self.turn.images
    }

    /// The files that came with this turn's message.
    pub fn files(&self) -> &[FileHandle] {
        &self.turn.files
    }

    /// Who sent this turn's message, as the server has verified it.
    pub fn caller(&self) -> &Caller {
        &self.turn.caller
    }

    /// The conversation that this turn belongs to.
    pub fn conversation_id(&self) -> Uuid {
        self.turn.workspace.conversation.0
    }

    /// The model's id for this call.
    pub fn call_id(&self) -> &str {
        &self.call.id
    }

    /// Unique to this call, and the same if the call is repeated after a crash.
    pub fn idempotency_key(&self) -> &str {
        &self.call.idempotency_key
    }

    /// Every file of the conversation, oldest first.
    pub async fn list_files(&self) -> Result<Vec<FileHandle>, FileError> {
        self.workspace().list().await
    }

    /// A file of the conversation, from this turn or an earlier one.
    pub async fn file(&self, name: &str) -> Result<FileHandle, FileError> {
        self.workspace().find(name).await
    }

    /// A file's bytes.
    pub async fn read(&self, file: &FileHandle) -> Result<Bytes, FileError> {
        self.workspace().read(file).await
    }

    /// A signed, expiring link from which another program can get the file.
    pub fn link(&self, file: &FileHandle) -> String {
        let Workspace {
            shared,
            conversation,
        } = self.workspace();
        shared.links.sign(None, *conversation, file)
    }

    /// Saves a file. It replaces a tool's file of that name; beside an upload it gets a number.
    pub async fn write(
        &self,
        name: &str,
        bytes: impl Into<Bytes>,
    ) -> Result<FileHandle, FileError> {
        let workspace = self.workspace();
        let draft = workspace.draft(name, None, whole(bytes.into())).await?;
        workspace.add_one(draft, Origin::Tool).await
    }

    /// Lets the model look at an image along with this call's result.
    pub async fn show_image(&self, file: FileHandle) -> Result<(), FileError> {
        let image = self.workspace().image(file).await?;
        self.call.additions.lock().images.push(image);
        Ok(())
    }

    /// Delivers a file when the turn ends, beside those that were sent before it.
    pub fn send_file(&self, file: FileHandle) {
        let mut sink = self.turn.sink.lock();
        let mut directive = match sink.directive.take() {
            Some(sending) if sends_files(&sending) => sending,
            _ => Directive {
                fields: Map::from_iter([("type".to_owned(), SEND_FILE.into())]),
                files: Vec::new(),
            },
        };
        directive.files.retain(|sent| sent.name != file.name);
        directive.files.push(file);
        (sink.directive, sink.unsaved) = (Some(directive), true);
    }

    /// Sets what the client gets as `directive` when the turn ends. The last write wins.
    pub fn set_directive(&self, directive: impl serde::Serialize) -> Result<(), ContextError> {
        let Ok(Value::Object(fields)) = serde_json::to_value(directive) else {
            return Err(ContextError::NotAnObject);
        };
        let mut sink = self.turn.sink.lock();
        sink.unsaved = true;
        let files = Vec::new();
        let replaced = sink.directive.replace(Directive { fields, files });
        if let Some(replaced) = replaced.filter(sends_files) {
            let carried = replaced.fields.get("files").and_then(Value::as_array);
            let carried = carried
                .into_iter()
                .flatten()
                .filter_map(|f| f["name"].as_str());
            let names: Vec<_> = carried
                .chain(replaced.files.iter().map(|f| &*f.name))
                .collect();
            self.call.additions.lock().notes.push(format!(
                "This call's directive replaced the one that sent {names:?}, so those files were not delivered."
            ));
        }
        Ok(())
    }

    pub(crate) fn new(
        workspace: Workspace,
        message: &UserMessage,
        directive: Option<Directive>,
        span: Span,
    ) -> Self {
        let turn = Turn {
            workspace,
            caller: message.caller.clone(),
            images: message.images.clone(),
            files: message.files.clone(),
            sink: Mutex::new(Sink {
                directive,
                unsaved: false,
            }),
            asked_in_words: Mutex::default(),
        };
        Self {
            turn: Arc::new(turn),
            call: Arc::new(Call {
                span,
                ..Call::default()
            }),
        }
    }

    /// The same turn, as one of its calls sees it.
    pub(crate) fn for_call(&self, tool: &str, id: &str, idempotency_key: String) -> Self {
        let call = Call {
            id: id.to_owned(),
            idempotency_key,
            span: self.span().tool_span(tool, id),
            additions: Mutex::default(),
        };
        Self {
            turn: self.turn.clone(),
            call: Arc::new(call),
        }
    }

    pub(crate) fn scope<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), work)
    }

    pub(crate) fn workspace(&self) -> &Workspace {
        &self.turn.workspace
    }

    pub(crate) fn span(&self) -> &Span {
        &self.call.span
    }

    /// The forms that the model was told, in this turn, to ask for in words.
    pub(crate) fn asked_in_words(&self) -> MutexGuard<'_, Vec<Interaction>> {
        self.turn.asked_in_words.lock()
    }

    pub(crate) fn take_additions(&self) -> Additions {
        std::mem::take(&mut self.call.additions.lock())
    }

    /// The directive, if it was written since this was last asked.
    pub(crate) fn drain_directive(&self) -> Option<Directive> {
        let mut sink = self.turn.sink.lock();
        std::mem::take(&mut sink.unsaved).then(|| sink.directive.clone())?
    }
}

fn sends_files(directive: &Directive) -> bool {
    directive
        .fields
        .get("type")
        .is_some_and(|kind| kind == SEND_FILE)
}
