//! The traits that a program which embeds the server implements: [`Tool`] and [`Hook`].

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::arguments::Arguments;
use super::callable::{Callable, Effect};
use super::output::{ToolError, ToolOutput};
use super::schema::Validator;
use crate::domain::{Question, ToolSpec};

/// Something that a model can call. [`FnTool`](crate::FnTool) makes one from a function and its argument type.
#[async_trait]
pub trait Tool: Send + Sync + 'static {
    /// The name, description and parameters that the model sees.
    fn spec(&self) -> &ToolSpec;

    /// What a call may change.
    fn effect(&self) -> Effect {
        Effect::Write
    }

    /// Whether the user must approve each call.
    fn needs_approval(&self) -> bool {
        self.effect() == Effect::Write
    }

    /// A deadline other than the server's `--tool-secs`.
    fn timeout(&self) -> Option<Duration> {
        None
    }

    /// Refuses bad arguments before the user is asked to approve them. They are also checked
    /// against the schema.
    fn check(&self, _arguments: &Value) -> Result<(), ToolError> {
        Ok(())
    }

    /// Runs inside the turn's [`TurnContext`](crate::TurnContext). A cancel drops the future.
    async fn call(&self, arguments: Value) -> Result<String, ToolError>;
}

/// Runs around every tool call, inside the turn's [`TurnContext`](crate::TurnContext).
#[async_trait]
pub trait Hook: Send + Sync + 'static {
    /// Runs after any approval. An error refuses the call, and becomes its result.
    async fn before(&self, _tool: &str, _arguments: &Value) -> Result<(), ToolError> {
        Ok(())
    }

    /// What this returns is what the model and the client get.
    async fn after(
        &self,
        _tool: &str,
        _arguments: &Value,
        result: Result<String, ToolError>,
    ) -> Result<String, ToolError> {
        result
    }
}

/// An embedding program's [`Tool`].
pub struct EmbeddedTool {
    tool: Arc<dyn Tool>,
    spec: ToolSpec,
    validator: Validator,
}

impl EmbeddedTool {
    pub fn new(tool: Arc<dyn Tool>) -> Self {
        let mut spec = tool.spec().clone();
        Self {
            validator: Validator::new(&mut spec),
            spec,
            tool,
        }
    }
}

#[async_trait]
impl Callable for EmbeddedTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        self.tool.effect()
    }

    fn timeout(&self) -> Option<Duration> {
        self.tool.timeout()
    }

    fn prepare(&self, arguments: &Arguments, _: &[String]) -> Result<Option<Question>, ToolError> {
        let arguments = arguments.exact_value()?;
        self.tool.check(arguments)?;
        self.validator.check(arguments)?;
        Ok(self
            .tool
            .needs_approval()
            .then(|| Question::Approval(Default::default())))
    }

    async fn run(&self, arguments: &Arguments) -> Result<ToolOutput, ToolError> {
        Ok(self
            .tool
            .call(arguments.exact_value()?.clone())
            .await?
            .into())
    }
}
