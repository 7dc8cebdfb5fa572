//! The server's own tools, each made from a function of its argument type.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments::Arguments;
use super::callable::{Callable, Effect};
use super::output::{ToolError, ToolOutput};
use super::typed::{decode, spec_of};
use crate::domain::{Question, ToolSpec};

type Prepare = fn(&Value, &[String]) -> Result<Option<Question>, ToolError>;
type Run = dyn Fn(&Value) -> BoxFuture<'static, Result<ToolOutput, ToolError>> + Send + Sync;

/// A built-in tool changes nothing outside its conversation, so it needs no approval.
pub struct BuiltIn {
    spec: ToolSpec,
    effect: Effect,
    timeout: Option<Duration>,
    searches_knowledge: bool,
    reads_files: bool,
    prepare: Prepare,
    run: Box<Run>,
}

impl BuiltIn {
    /// `run` returns a `String` or a whole [`ToolOutput`].
    pub(super) fn new<A, O, F>(
        name: &str,
        effect: Effect,
        run: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        O: Into<ToolOutput> + 'static,
        F: Future<Output = Result<O, ToolError>> + Send + 'static,
    {
        let mut spec = spec_of::<A>(name);
        leave_out_null(&mut spec.parameters);
        Self {
            spec,
            effect,
            timeout: None,
            searches_knowledge: false,
            reads_files: false,
            prepare: |arguments, _| decode::<A>(arguments).map(|_| None),
            run: Box::new(move |arguments| match decode(arguments) {
                Ok(arguments) => run(arguments).map_ok(O::into).boxed(),
                Err(error) => std::future::ready(Err(error)).boxed(),
            }),
        }
    }

    pub(super) fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Lets the tool pause. `prepare` is as [`Callable::prepare`].
    pub(super) fn with_question(mut self, prepare: Prepare) -> Self {
        self.prepare = prepare;
        self
    }

    pub(super) fn reading_files(mut self) -> Self {
        self.reads_files = true;
        self
    }

    pub(super) fn searching_knowledge(mut self) -> Self {
        self.searches_knowledge = true;
        self
    }
}

/// An `Option` is told to the model as a plain optional parameter, which small models follow best.
fn leave_out_null(schema: &mut Value) {
    if let Some(kind) = schema.get_mut("type")
        && let Some([plain, null]) = kind.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *kind = plain.clone();
    }
    if let Value::Object(fields) = schema {
        fields.values_mut().for_each(leave_out_null);
    }
}

#[async_trait]
impl Callable for BuiltIn {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn is_built_in(&self) -> bool {
        true
    }

    fn effect(&self) -> Effect {
        self.effect
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    fn reads_files(&self) -> bool {
        self.reads_files
    }

    fn searches_knowledge(&self) -> bool {
        self.searches_knowledge
    }

    fn prepare(
        &self,
        arguments: &Arguments,
        supports: &[String],
    ) -> Result<Option<Question>, ToolError> {
        (self.prepare)(arguments.value(), supports)
    }

    async fn run(&self, arguments: &Arguments) -> Result<ToolOutput, ToolError> {
        (self.run)(arguments.value()).await
    }
}
