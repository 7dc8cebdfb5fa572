//! The form that asks the user to pick among options.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::{error, or_default, read, trimmed, write};
use crate::domain::{FieldError, Interaction, InteractionKind};
use crate::tools::output::ToolError;

/// Ask the user 1 to 4 multiple-choice questions. They can always type an answer of their own.
#[derive(Deserialize, JsonSchema)]
pub struct Request {
    questions: Vec<Question>,
    /// Why you ask.
    #[serde(default, deserialize_with = "or_default")]
    reason: String,
}

#[derive(Serialize, Deserialize)]
pub struct Spec {
    questions: Vec<Question>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Question {
    question: String,
    /// A unique label of at most 12 characters.
    header: String,
    /// 2 to 4.
    #[serde(deserialize_with = "options_or_labels")]
    options: Vec<Choice>,
    #[serde(default, deserialize_with = "or_default")]
    multi_select: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Choice {
    label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

fn options_or_labels<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<Choice>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a label, or {label, description?}")]
    enum Written {
        Label(String),
        Choice(Choice),
    }
    let choices = Vec::deserialize(input)?.into_iter().map(|written| {
        let (label, description) = match written {
            Written::Label(label) => (label, None),
            Written::Choice(choice) => (choice.label, choice.description),
        };
        Choice {
            label: label.trim().to_owned(),
            description: trimmed(description),
        }
    });
    Ok(choices.collect())
}

#[derive(Serialize, Deserialize)]
struct Values {
    answers: Vec<Answer>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Answer {
    header: String,
    #[serde(
        default,
        deserialize_with = "or_default",
        skip_serializing_if = "Vec::is_empty"
    )]
    options: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    other: Option<String>,
}

impl Request {
    pub fn interaction(mut self) -> Result<Interaction, ToolError> {
        if !(1..=4).contains(&self.questions.len()) {
            return Err(ToolError::bad_arguments(
                "`questions` needs 1 to 4 questions",
            ));
        }
        let mut headers = std::collections::HashSet::new();
        for question in &mut self.questions {
            question.header = question.header.trim().to_owned();
            let problem = if question.question.trim().is_empty() {
                "has a blank `question`"
            } else if !(1..=12).contains(&question.header.chars().count()) {
                "needs a header of 1 to 12 characters"
            } else if !headers.insert(question.header.clone()) {
                "repeats a header"
            } else if !(2..=4).contains(&question.options.len()) {
                "needs 2 to 4 options"
            } else if question.options.iter().any(|o| o.label.is_empty()) {
                "has a blank option"
            } else {
                continue;
            };
            return Err(ToolError::bad_arguments(format!(
                "question {:?} {problem}",
                question.header
            )));
        }
        Ok(Interaction {
            kind: InteractionKind::Choices,
            spec: write(&Spec {
                questions: self.questions,
            }),
            reason: self.reason,
        })
    }
}

pub fn validate(spec: Option<Spec>, values: &Value) -> Result<Value, Vec<FieldError>> {
    let bad_shape = || {
        vec![error(
            "values",
            "must be {answers: [{header, options, other}]}",
        )]
    };
    let given = read::<Values>(values).ok_or_else(bad_shape)?.answers;
    let given: Vec<_> = given.into_iter().map(Answer::trimmed).collect();
    let checked: Vec<_> = match &spec {
        Some(spec) => {
            let answer_to = |q: &Question| given.iter().find(|answer| answer.header == q.header);
            let questions = spec.questions.iter();
            questions
                .map(|q| check(&q.header, Some(q), answer_to(q)))
                .collect()
        }
        None if given.is_empty() => return Err(bad_shape()),
        None => given
            .iter()
            .map(|a| check(&a.header, None, Some(a)))
            .collect(),
    };
    let errors: Vec<_> = checked.iter().filter_map(|c| c.clone().err()).collect();
    match errors.is_empty() {
        true => Ok(write(&Values {
            answers: checked.into_iter().flatten().collect(),
        })),
        false => Err(errors),
    }
}

fn check(
    header: &str,
    question: Option<&Question>,
    answer: Option<&Answer>,
) -> Result<Answer, FieldError> {
    let answer = answer.filter(|answer| answer.picks() > 0);
    let answer = answer.ok_or_else(|| error(header, "needs an answer"))?;
    if let Some(question) = question {
        let offered = |label: &String| question.options.iter().any(|o| o.label == *label);
        if !answer.options.iter().all(offered) {
            return Err(error(header, "must be one of the offered options"));
        }
        if !question.multi_select && answer.picks() > 1 {
            return Err(error(header, "takes exactly one answer"));
        }
    }
    Ok(answer.clone())
}

impl Answer {
    fn trimmed(self) -> Self {
        let mut seen = std::collections::HashSet::new();
        let options = self
            .options
            .into_iter()
            .filter_map(|label| trimmed(Some(label)));
        Self {
            header: self.header.trim().to_owned(),
            options: options.filter(|label| seen.insert(label.clone())).collect(),
            other: trimmed(self.other),
        }
    }

    fn picks(&self) -> usize {
        self.options.len() + usize::from(self.other.is_some())
    }
}
