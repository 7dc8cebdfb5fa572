//! [`FnTool`]: an embedding program's tool, made from a function.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::callable::Effect;
use super::embedded::Tool;
use super::output::ToolError;
use super::typed::{decode, spec_of};
use crate::domain::ToolSpec;

type Run = dyn Fn(Value) -> BoxFuture<'static, Result<String, ToolError>> + Send + Sync;

/// A [`Tool`] made from an async function. The doc comments of its argument type describe it to
/// the model. The user approves each call unless it is [`read_only`](Self::read_only).
pub struct FnTool {
    spec: ToolSpec,
    effect: Effect,
    approval: bool,
    timeout: Option<Duration>,
    check: fn(&Value) -> Result<(), ToolError>,
    run: Box<Run>,
}

impl FnTool {
    /// `name` may hold letters, digits, `_` and `-`.
    pub fn new<A, F>(name: &str, run: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        Self {
            spec: spec_of::<A>(name),
            effect: Effect::Write,
            approval: true,
            timeout: None,
            check: |arguments| decode::<A>(arguments).map(drop),
            run: Box::new(move |arguments| match decode(&arguments) {
                Ok(arguments) => run(arguments).boxed(),
                Err(error) => std::future::ready(Err(error)).boxed(),
            }),
        }
    }

    /// Marks the tool as changing nothing: it needs no approval and may run again after a crash.
    pub fn read_only(mut self) -> Self {
        self.effect = Effect::ReadOnly;
        self.without_approval()
    }

    /// Lets a tool that changes something run unasked. It still never runs twice.
    pub fn without_approval(mut self) -> Self {
        self.approval = false;
        self
    }

    /// Sets a deadline other than the server's `--tool-secs`.
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }
}

#[async_trait]
impl Tool for FnTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        self.effect
    }

    fn needs_approval(&self) -> bool {
        self.approval
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    fn check(&self, arguments: &Value) -> Result<(), ToolError> {
        (self.check)(arguments)
    }

    async fn call(&self, arguments: Value) -> Result<String, ToolError> {
        (self.run)(arguments).await
    }
}
