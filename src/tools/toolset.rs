//! The tools that one agent has, and what each of its calls needs next.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::arguments::Arguments;
use super::callable::{Callable, Effect};
use super::dispatch::{CRASHED, Dispatcher};
use super::interactions;
use super::output::{ToolError, ToolOutput};
use crate::context::TurnContext;
use crate::domain::{CallProgress, Decision, Question, ToolCall, ToolResult};
use crate::model::ToolSpecs;

pub struct Toolset {
    dispatcher: Arc<Dispatcher>,
    tools: Vec<Arc<dyn Callable>>,
    pub specs: ToolSpecs,
}

/// What must happen for a call to get its result.
pub enum Readiness {
    Run(Effect),
    /// The turn pauses until the question is answered.
    Ask(Question),
    /// The call gets this output without running.
    Settled(ToolOutput),
}

impl Toolset {
    pub(super) fn new(dispatcher: Arc<Dispatcher>, tools: Vec<Arc<dyn Callable>>) -> Self {
        let specs = tools.iter().map(|tool| tool.spec().clone());
        Self {
            dispatcher,
            specs: ToolSpecs::new(specs.collect()),
            tools,
        }
    }

    pub fn searches_knowledge(&self) -> bool {
        self.tools.iter().any(|tool| tool.searches_knowledge())
    }

    /// `supports` lists the forms that the client can show.
    pub fn readiness(&self, progress: &CallProgress, supports: &[String]) -> Readiness {
        let decision = progress.answer.map(|(_, answer)| &answer.decision);
        if let Some(((_, question), decision)) = progress.pause.zip(decision)
            && let Some(output) = output_of_answer(question, decision)
        {
            return Readiness::Settled(output);
        }
        let prepared = self.find(progress.call).and_then(|(tool, arguments)| {
            let question = catch_unwind(AssertUnwindSafe(|| tool.prepare(&arguments, supports)));
            let question = question.unwrap_or_else(|_| Err(ToolError::new(CRASHED)))?;
            Ok((tool.effect(), question))
        });
        match prepared {
            Ok((Effect::Write, _)) | Err(_) if progress.started => {
                Readiness::Settled(ToolError::outcome_unknown("The call was interrupted.").into())
            }
            Ok((_, Some(question))) if decision.is_none() => Readiness::Ask(question),
            Ok((effect, _)) => Readiness::Run(effect),
            Err(error) => Readiness::Settled(error.not_run().into()),
        }
    }

    /// Whatever goes wrong in the call, the outcome is a result for the model to read.
    pub async fn run(&self, call: &ToolCall, context: TurnContext) -> ToolResult {
        let output = match self.find(call) {
            Ok((tool, arguments)) => self.dispatcher.run(tool, &arguments, &context).await,
            Err(error) => error.not_run().into(),
        };
        output.into_result(0)
    }

    fn find(&self, call: &ToolCall) -> Result<(&dyn Callable, Arguments), ToolError> {
        let found = self.tools.iter().find(|tool| tool.spec().name == call.name);
        let tool = found.ok_or_else(|| {
            let names: Vec<_> = self.tools.iter().map(|t| t.spec().name.as_str()).collect();
            let names = names.join(", ");
            ToolError::new(format!(
                "There is no tool {:?}. The tools are: {names}.",
                call.name
            ))
        })?;
        Ok((&**tool, Arguments::parse(&call.arguments)?))
    }
}

/// What the answer to a call's question makes of the call. `None` lets it run.
fn output_of_answer(question: &Question, decision: &Decision) -> Option<ToolOutput> {
    let refusal = match (question, decision) {
        (Question::Interaction(_), _) => return Some(interactions::payload(decision).into()),
        (Question::Approval, Decision::Approved | Decision::Submitted(_)) => return None,
        (Question::Approval, Decision::Declined) => "The user denied this call, so it did not run.",
        (Question::Approval, Decision::Expired) => {
            "The user did not approve this call in time, so it did not run."
        }
    };
    Some(ToolError::new(refusal).not_run().into())
}
