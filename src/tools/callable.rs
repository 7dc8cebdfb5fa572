//! The one interface through which every kind of tool is planned and run.

use std::time::Duration;

use async_trait::async_trait;

use super::arguments::Arguments;
use super::output::{ToolError, ToolOutput};
use crate::domain::{Caller, Question, ToolSpec};

/// A built-in, HTTP, OpenAPI, MCP or embedded tool.
#[async_trait]
pub trait Callable: Send + Sync + 'static {
    fn spec(&self) -> &ToolSpec;

    /// What users are shown in place of its name.
    fn title(&self) -> Option<&str> {
        None
    }

    fn effect(&self) -> Effect;

    /// Whether a call may end with [`ToolOutput::is_deferred`], which pauses the turn.
    fn may_defer(&self) -> bool {
        false
    }

    /// A deadline other than `--tool-secs`.
    fn timeout(&self) -> Option<Duration>;

    /// Whether this caller is offered the tool, and may run it.
    fn permits(&self, _: &Caller) -> bool {
        true
    }

    /// Whether an agent with this tool also gets knowledge passages with each message.
    fn searches_knowledge(&self) -> bool {
        false
    }

    fn is_built_in(&self) -> bool {
        false
    }

    /// Whether a user or their client brought this tool, so that its definition may tell of them.
    fn is_personal(&self) -> bool {
        false
    }

    /// Whether a client wrote its definition.
    fn is_from_client(&self) -> bool {
        false
    }

    /// Whether the model can read a workspace file with this tool, and so a result that was set aside.
    fn reads_files(&self) -> bool {
        false
    }

    /// What the system prompt says of this tool. Tools that share a text have it there once.
    fn instructions(&self) -> Option<&str> {
        None
    }

    /// Checks the arguments, and gives the question for which the call must pause, if any.
    /// `supports` lists the forms that the client can show.
    fn prepare(
        &self,
        arguments: &Arguments,
        supports: &[String],
    ) -> Result<Option<Question>, ToolError>;

    /// Runs inside the turn's `TurnContext`. A cancel drops the future.
    async fn run(&self, arguments: &Arguments) -> Result<ToolOutput, ToolError>;
}

/// What a tool's call may change, which decides how it is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Nothing. Calls run in parallel, and one that a crash cut off runs again.
    ReadOnly,
    /// Only the conversation's files and the directive. Calls run in order, and may run again.
    Workspace,
    /// The outside world. Calls run in order, and never twice.
    Write,
}

impl Effect {
    /// The effect of a tool that we know only by its `read_only` setting.
    pub(super) fn of(read_only: bool) -> Self {
        match read_only {
            true => Self::ReadOnly,
            false => Self::Write,
        }
    }

    /// The error for a call that was started and gave no answer.
    pub(super) fn unanswered(self, cause: impl std::fmt::Display) -> ToolError {
        match self {
            Self::Write => ToolError::outcome_unknown(cause),
            Self::ReadOnly | Self::Workspace => ToolError::new(cause),
        }
    }
}
