//! The tools that one agent has, and what each of its calls needs next.

use std::borrow::Cow;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use super::arguments::Arguments;
use super::callable::{Callable, Effect};
use super::client::ClientTool;
use super::dispatch::{CRASHED, Dispatcher};
use super::interactions;
use super::output::{ToolError, ToolOutput};
use super::search::{self, ToolSearch};
use crate::context::TurnContext;
use crate::domain::{
    CallProgress, CallStatus, Decision, Entry, Question, Record, ToolCall, ToolSpec,
};
use crate::model::{TOKENS_PER_MESSAGE, ToolSpecs, estimate_tokens};

/// How many tools the error for an unknown name lists.
const MAX_NAMED_TOOLS: usize = 128;

pub struct Toolset {
    dispatcher: Arc<Dispatcher>,
    tools: Vec<Arc<dyn Callable>>,
    /// Present once the tools are more than a model can be offered.
    search: Option<Arc<dyn Callable>>,
    /// See [`UserTools`](super::UserTools).
    unlisted: Vec<(String, ToolError)>,
    without_knowledge: OnceLock<Arc<Self>>,
    /// What the model is offered.
    pub specs: ToolSpecs,
}

/// How many tools a model can be offered, and how many tokens they may take.
#[derive(Clone, Copy)]
pub struct ToolRoom {
    pub tools: usize,
    pub tokens: usize,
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
    pub(super) fn new(
        dispatcher: Arc<Dispatcher>,
        tools: Vec<Arc<dyn Callable>>,
        unlisted: Vec<(String, ToolError)>,
    ) -> Self {
        let specs = tools.iter().map(|tool| tool.spec().clone());
        let shared = tools.iter().take_while(|tool| !tool.is_personal()).count();
        Self {
            dispatcher,
            specs: ToolSpecs::new(specs.collect())
                .personal_from(shared)
                .partly_from_client(tools.iter().any(|tool| tool.is_from_client())),
            search: None,
            unlisted,
            without_knowledge: OnceLock::new(),
            tools,
        }
    }

    /// The same tools, and those that the client runs for one turn.
    pub fn with_client_tools(&self, specs: &[ToolSpec]) -> Self {
        let of_client = specs
            .iter()
            .map(|spec| Arc::new(ClientTool(spec.clone())) as _);
        // An MCP server may have brought one of the names since the message was checked.
        let is_free = |tool: &Arc<dyn Callable>| self.named(&tool.spec().name).is_none();
        let tools = self.tools.iter().cloned().chain(of_client.filter(is_free));
        Self::new(
            self.dispatcher.clone(),
            tools.collect(),
            self.unlisted.clone(),
        )
    }

    /// True also for a tool that is unknown, such as a client's.
    pub fn may_write(&self, name: &str) -> bool {
        name != search::NAME
            && self
                .named(name)
                .is_none_or(|tool| tool.effect() == Effect::Write)
    }

    pub fn title_of(&self, name: &str) -> Option<&str> {
        self.named(name)?.title()
    }

    fn named(&self, name: &str) -> Option<&Arc<dyn Callable>> {
        self.tools.iter().find(|tool| tool.spec().name == name)
    }

    pub fn exceeds(&self, room: ToolRoom) -> bool {
        let has_others = || self.tools.iter().any(|tool| !tool.is_built_in());
        self.search.is_some()
            || self.tools.len() > room.tools
            || self.specs.tokens() > room.tokens && has_others()
    }

    /// The same tools, of which the model is offered those that fit: a tool that searches them all,
    /// those that its latest searches in `records` found, and the first of the rest.
    pub fn capped<'a>(
        &self,
        room: ToolRoom,
        records: impl DoubleEndedIterator<Item = &'a Arc<Record>>,
    ) -> Self {
        let found = records.rev().flat_map(|record| match &record.entry {
            Entry::Result(result) => &result.found_tools[..],
            _ => &[],
        });
        let search: Arc<dyn Callable> = Arc::new(ToolSearch::new(self.tools.clone()));
        let others = self.tools.iter().map(|tool| tool.spec());
        let others = others.filter(|spec| spec.name != search.spec().name);
        let built_in = self.tools.iter().filter(|tool| tool.is_built_in());
        let mut tokens: usize = built_in.map(|tool| tokens_of(tool.spec())).sum();
        let mut offered = HashSet::new();
        let found = found.filter_map(|name| self.named(name));
        for tool in found.chain(&self.tools) {
            let name = &tool.spec().name;
            if offered.len() + 1 >= room.tools {
                break;
            }
            if offered.contains(name) {
                continue;
            }
            let more = match tool.is_built_in() {
                true => 0,
                false => tokens_of(tool.spec()),
            };
            if more == 0 || tokens + more <= room.tokens {
                tokens += more;
                offered.insert(name);
            }
        }
        let specs = others
            .filter(|spec| offered.contains(&spec.name))
            .chain([search.spec()]);
        Self {
            // The choice follows from this conversation's searches.
            specs: ToolSpecs::new(specs.cloned().collect())
                .personal_from(0)
                .partly_from_client(self.specs.is_partly_from_client()),
            dispatcher: self.dispatcher.clone(),
            tools: self.tools.clone(),
            search: Some(search),
            unlisted: self.unlisted.clone(),
            without_knowledge: OnceLock::new(),
        }
    }

    /// `system`, followed by what the tools add to it.
    pub fn system_prompt<'a>(&self, system: &'a str) -> Cow<'a, str> {
        let mut texts: Vec<_> = self
            .tools
            .iter()
            .filter_map(|tool| tool.instructions())
            .collect();
        texts.dedup();
        texts.into_iter().fold(system.into(), |prompt, text| {
            format!("{prompt}\n\n{text}").into()
        })
    }

    pub fn has_personal_instructions(&self) -> bool {
        let mut tools = self.tools.iter();
        tools.any(|tool| tool.is_personal() && tool.instructions().is_some())
    }

    /// Whether any tool reaches beyond the conversation's own files.
    pub fn reaches_outside(&self) -> bool {
        self.searches_knowledge() || self.tools.iter().any(|tool| !tool.is_built_in())
    }

    /// The same tools, for a server that has no knowledge to search.
    pub fn without_knowledge(&self) -> Arc<Self> {
        let make = || {
            let others = self.tools.iter().filter(|tool| !tool.searches_knowledge());
            Arc::new(Self::new(
                self.dispatcher.clone(),
                others.cloned().collect(),
                self.unlisted.clone(),
            ))
        };
        self.without_knowledge.get_or_init(make).clone()
    }

    pub fn searches_knowledge(&self) -> bool {
        self.tools.iter().any(|tool| tool.searches_knowledge())
    }

    /// `supports` lists the forms that the client can show.
    pub fn readiness(&self, progress: &CallProgress, supports: &[String]) -> Readiness {
        match progress.delivery {
            // Reading the reply changes only the workspace, so it may be done again.
            Some(Decision::Delivered { .. }) => return Readiness::Run(Effect::Workspace),
            Some(_) => {
                return Readiness::Settled(
                    ToolError::outcome_unknown("The tool did not report back in time.").into(),
                );
            }
            None => {}
        }
        let decision = progress.answer.map(|(_, answer)| &answer.decision);
        if let Some(((_, question), decision)) = progress.pause.zip(decision)
            && let Some(output) = output_of_answer(question, decision)
        {
            return Readiness::Settled(output);
        }
        let prepared = self.find(progress.call).and_then(|(tool, arguments)| {
            let question = catch_unwind(AssertUnwindSafe(|| tool.prepare(&arguments, supports)));
            let question = question.unwrap_or_else(|_| Err(ToolError::new(CRASHED)))?;
            let effect = match tool.effect() {
                // A turn cannot pause while other calls run beside this one.
                Effect::ReadOnly if tool.may_defer() => Effect::Workspace,
                effect => effect,
            };
            Ok((effect, question))
        });
        match prepared {
            Ok((Effect::Write, _)) | Err(_) if progress.started => {
                Readiness::Settled(ToolError::outcome_unknown("The call was interrupted.").into())
            }
            // The user may first have approved that the client runs its tool again.
            Ok((_, Some(Question::ClientTool))) => Readiness::Ask(Question::ClientTool),
            Ok((_, Some(question))) if decision.is_none() => Readiness::Ask(question),
            Ok((effect, _)) => Readiness::Run(effect),
            Err(error) => Readiness::Settled(error.not_run().into()),
        }
    }

    /// Whatever goes wrong in the call, the outcome is a result for the model to read.
    pub async fn run(&self, call: &ToolCall, context: TurnContext) -> ToolOutput {
        match self.find(call) {
            Ok((tool, arguments)) => {
                let can_read_files = self.tools.iter().any(|tool| tool.reads_files());
                self.dispatcher
                    .run(tool, &arguments, &context, can_read_files)
                    .await
            }
            Err(_) if context.delivery().is_some() => ToolError::with_status(
                CallStatus::Done,
                "The tool ran, but has since been removed, so its reply is lost.",
            )
            .into(),
            Err(error) => error.not_run().into(),
        }
    }

    fn find<'a>(&self, call: &'a ToolCall) -> Result<(&dyn Callable, Arguments<'a>), ToolError> {
        let all = self.search.iter().chain(&self.tools);
        let found = all.clone().find(|tool| tool.spec().name == call.name);
        let tool = found.ok_or_else(|| {
            let mut unlisted = self.unlisted.iter();
            if let Some((_, why)) = unlisted.find(|(prefix, _)| call.name.starts_with(prefix)) {
                return why.clone();
            }
            let names: Vec<_> = all
                .take(MAX_NAMED_TOOLS)
                .map(|t| t.spec().name.as_str())
                .collect();
            let names = names.join(", ");
            ToolError::new(format!(
                "There is no tool {:?}. The tools are: {names}.",
                call.name
            ))
        })?;
        Ok((&**tool, Arguments::parse(&call.arguments)?))
    }
}

fn tokens_of(spec: &ToolSpec) -> usize {
    estimate_tokens(&serde_json::to_string(spec).unwrap_or_default()) + TOKENS_PER_MESSAGE
}

/// What the answer to a call's question makes of the call. `None` lets it run.
pub fn output_of_answer(question: &Question, decision: &Decision) -> Option<ToolOutput> {
    let refusal = match (question, decision) {
        (Question::Interaction(_), _) => return Some(interactions::payload(decision).into()),
        (Question::ClientTool, Decision::Returned { result, is_error }) => {
            return Some(match is_error {
                true => ToolError::new(result).into(),
                false => result.clone().into(),
            });
        }
        (Question::ClientTool | Question::Deferred, _) => {
            return Some(ToolError::outcome_unknown("The client gave no result in time.").into());
        }
        (Question::Approval(_), Decision::Approved) => return None,
        (Question::Approval(_), Decision::DeclinedBecause(reason)) => {
            &format!("The user denied this call, so it did not run. They said: {reason}")
        }
        (Question::Approval(approval), decision) => match (approval.by_backend, decision) {
            (false, Decision::Expired) => {
                "The user did not approve this call in time, so it did not run."
            }
            (false, _) => "The user denied this call, so it did not run.",
            (true, Decision::Expired) => {
                "The app did not approve this call in time, so it did not run."
            }
            (true, _) => "The app denied this call, so it did not run.",
        },
    };
    Some(ToolError::new(refusal).not_run().into())
}
