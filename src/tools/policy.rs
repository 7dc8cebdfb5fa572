//! Who may use a configured tool, and who must approve its calls.

use std::time::Duration;

use super::arguments::Arguments;
use super::callable::Effect;
use super::output::ToolError;
use super::wording::Wording;
use crate::config::{Allow, Approver, ToolRules};
use crate::domain::{Approval, Caller, Question, ToolSpec, shorten};

const MAX_TITLE_CHARS: usize = 200;

/// What is known of a tool apart from its settings.
#[derive(Default)]
pub struct ToolDefaults<'a> {
    pub read_only: bool,
    pub title: Option<&'a str>,
    /// Whether it is called with `auth`.
    pub acts_as_user: bool,
}

pub struct Policy {
    pub effect: Effect,
    pub title: Option<String>,
    pub timeout: Option<Duration>,
    approver: Approver,
    wording: Option<Wording>,
    allow: Vec<Allow>,
    acts_as_user: bool,
}

impl Policy {
    pub fn new(rules: &ToolRules, defaults: ToolDefaults) -> Self {
        let read_only = rules.read_only.unwrap_or(defaults.read_only);
        let title = rules.title.as_deref().or(defaults.title);
        let title = title.filter(|title| !title.trim().is_empty());
        Self {
            effect: Effect::of(read_only),
            title: title.map(|title| shorten(title.trim(), MAX_TITLE_CHARS, "…").into_owned()),
            timeout: rules.timeout,
            approver: rules.approval.unwrap_or(match read_only {
                true => Approver::Nobody,
                false => Approver::User,
            }),
            wording: (rules.confirm.as_deref().map(Wording::parse)).or(title.map(Wording::fixed)),
            allow: rules.allow.clone(),
            acts_as_user: defaults.acts_as_user,
        }
    }

    /// What is wrong with `confirm`, if it names an argument that the tool lacks.
    pub fn wording_mistake(&self, spec: &ToolSpec) -> Option<String> {
        let asks = self.approver != Approver::Nobody;
        let wording = self.wording.as_ref().filter(|_| asks)?;
        let unknown = wording.unknown_argument(&spec.parameters)?;
        let known = spec.parameters["properties"].as_object()?.keys();
        let (tool, known) = (&spec.name, Vec::from_iter(known));
        Some(format!(
            "{{{unknown}}} is no argument of {tool}, which takes {known:?}"
        ))
    }

    pub fn permits(&self, caller: &Caller) -> bool {
        !(self.acts_as_user && caller.is_visitor())
            && self.allow.iter().all(|allow| allow.permits(caller))
    }

    pub fn question(
        &self,
        spec: &ToolSpec,
        arguments: &Arguments,
    ) -> Result<Option<Question>, ToolError> {
        if self.approver == Approver::Nobody {
            return Ok(None);
        }
        let arguments = arguments.with_quoted_numbers()?;
        Ok(Some(Question::Approval(Approval {
            description: (self.wording.as_ref())
                .map(|words| words.fill(&arguments, &spec.parameters)),
            by_backend: self.approver == Approver::Backend,
        })))
    }
}
