//! Runs one call: its hooks, its deadline, and the limit on its text.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;

use super::arguments::Arguments;
use super::callable::Callable;
use super::embedded::Hook;
use super::output::{ToolError, ToolOutput};
use crate::config::Limits;
use crate::context::TurnContext;
use crate::domain::{CallStatus, byte_size};
use crate::telemetry::METRICS;

pub const CRASHED: &str = "The tool crashed. The server's log has the cause.";
/// How much of an oversized result the model reads before it turns to the file.
const PREVIEW_BYTES: usize = 4096;

pub struct Dispatcher {
    hooks: Vec<Arc<dyn Hook>>,
    call_time: Duration,
    max_result: usize,
}

impl Dispatcher {
    pub fn new(hooks: Vec<Arc<dyn Hook>>, limits: &Limits) -> Self {
        Self {
            hooks,
            call_time: limits.tool_time,
            max_result: limits.max_tool_result as usize,
        }
    }

    pub async fn run(
        &self,
        tool: &dyn Callable,
        arguments: &Arguments,
        context: &TurnContext,
    ) -> ToolOutput {
        let (name, began) = (&tool.spec().name, Instant::now());
        let deadline = tool.timeout().unwrap_or(self.call_time);
        let call = AssertUnwindSafe(self.run_with_hooks(tool, arguments)).catch_unwind();
        let mut output = match tokio::time::timeout(deadline, context.scope(call)).await {
            Ok(Ok(output)) => output,
            Ok(Err(_panic)) => tool.effect().unanswered(CRASHED).into(),
            Err(_) => {
                let cause = format!("The tool timed out after {deadline:?}.");
                tool.effect().unanswered(cause).into()
            }
        };
        let is_error = output.status != CallStatus::Done;
        METRICS.tools.record(name, began, is_error);
        if is_error {
            context.span().fail("tool_error");
        }
        if output.text.len() > self.max_result && !output.is_page {
            output.text = self.set_aside(name, output.text, context).await;
        }
        let additions = context.take_additions();
        output.images.extend(additions.images);
        output.notes.extend(additions.notes);
        output
    }

    async fn run_with_hooks(&self, tool: &dyn Callable, arguments: &Arguments) -> ToolOutput {
        let name = &tool.spec().name;
        for hook in &self.hooks {
            if let Err(refusal) = hook.before(name, arguments.value()).await {
                return refusal.not_run().into();
            }
        }
        let mut output = tool.run(arguments).await.unwrap_or_else(ToolOutput::from);
        for hook in &self.hooks {
            let result = match output.status {
                CallStatus::Done => Ok(output.text),
                status => Err(ToolError::with_status(status, output.text)),
            };
            let replaced = hook.after(name, arguments.value(), result).await;
            let replaced = replaced.map_or_else(ToolOutput::from, ToolOutput::from);
            output.text = replaced.text;
            // A hook that rewords an error does not make its outcome any more certain.
            if output.status == CallStatus::Done || replaced.status != CallStatus::Failed {
                output.status = replaced.status;
            }
        }
        output
    }

    async fn set_aside(&self, tool: &str, content: String, context: &TurnContext) -> String {
        let shown = PREVIEW_BYTES.min(self.max_result);
        let start = content[..content.floor_char_boundary(shown)].to_owned();
        let size = byte_size(content.len() as u64);
        let key = context.idempotency_key();
        let name = format!(
            "{}-result-{}.txt",
            tool,
            &key[key.len().saturating_sub(8)..]
        );
        let rest = match context.write(&name, content).await {
            Ok(file) => format!(
                "All of it is in the file \"{}\": use read_file or search_files",
                file.name
            ),
            Err(error) => format!("The rest could not be saved: {error}"),
        };
        format!("{start}\n\n[This is only the start of a result of {size}. {rest}.]")
    }
}
