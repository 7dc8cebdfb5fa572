//! Puts approvals and forms to the user, and keeps the answer until the server has taken it.

use std::collections::BTreeMap;

use globset::Glob;

use super::error::Result;
use super::frames::{Action, Approval, Field, Form, FormSpec, FormValues, MultipleChoice, Picked};
use super::keyboard::Keyboard;
use super::screen::{Screen, escaped, one_line};

const SKIP: &str = "/skip";

pub enum Question {
    Approval(Approval, Option<bool>),
    Form(Form, Option<Filled>),
}

/// `None` when the form was declined.
type Filled = Option<FormValues>;

impl Question {
    pub fn approval(approval: Approval) -> Self {
        Self::Approval(approval, None)
    }

    pub fn form(form: Form) -> Self {
        Self::Form(form, None)
    }

    pub fn ask(
        &mut self,
        approve: &[Glob],
        screen: &mut Screen,
        keyboard: &mut Keyboard,
    ) -> Result<()> {
        match self {
            Self::Approval(call, approved) => {
                let covers = |glob: &Glob| glob.compile_matcher().is_match(&call.tool_id);
                *approved = Some(approve.iter().any(covers) || confirm(call, screen, keyboard)?);
            }
            Self::Form(form, filled) => *filled = Some(fill(form, screen, keyboard)?),
        }
        Ok(())
    }

    pub fn answer<'a>(&'a self, session_id: &'a str) -> Option<Action<'a>> {
        match self {
            Self::Approval(call, approved) => approved.map(|approved| Action::Confirm {
                session_id,
                call_id: &call.call_id,
                approved,
            }),
            Self::Form(form, filled) => filled.as_ref().map(|values| Action::SubmitInteraction {
                session_id,
                interaction_id: &form.interaction_id,
                declined: values.is_none(),
                values: values.as_ref(),
            }),
        }
    }

    pub fn forget_answer(&mut self) {
        if let Self::Form(_, filled) = self {
            *filled = None;
        }
    }
}

fn confirm(call: &Approval, screen: &mut Screen, keyboard: &mut Keyboard) -> Result<bool> {
    let tool = one_line(&call.tool_id);
    if !keyboard.is_attended() {
        screen.note(format!(
            "{tool} needs approval; to give it: --approve {tool}"
        ));
        return Ok(false);
    }
    // Without wording of its own, the description only repeats the arguments.
    if !call
        .action_description
        .starts_with(&format!("Run {} with ", call.tool_id))
    {
        screen.say(&one_line(&call.action_description));
    }
    // Not parsed and printed anew, which could round a number or hide a repeated key.
    screen.say(&format!(
        "{tool} wants to run with {}",
        escaped(&call.arguments)
    ));
    loop {
        match &*keyboard.line("Approve? [y/N] ")?.to_lowercase() {
            "y" | "yes" => return Ok(true),
            "" | "n" | "no" => return Ok(false),
            _ => {}
        }
    }
}

fn fill(form: &Form, screen: &mut Screen, keyboard: &mut Keyboard) -> Result<Filled> {
    if !keyboard.is_attended() {
        return Ok(None);
    }
    screen.say(format!("{} ({SKIP} declines)", form.reason).trim_start());
    match &form.spec {
        FormSpec::IdentityIntake { fields } => identify(fields, keyboard),
        FormSpec::Choices { questions } => choose(questions, screen, keyboard),
    }
}

fn identify(fields: &[Field], keyboard: &mut Keyboard) -> Result<Filled> {
    let mut values = BTreeMap::new();
    for field in fields {
        let label = field.label.as_ref().unwrap_or(&field.key);
        let optional = if field.required { "" } else { " (optional)" };
        let value = keyboard.line(&format!("{label}{optional}: "))?;
        if value == SKIP {
            return Ok(None);
        }
        values.insert(field.key.clone(), value);
    }
    Ok(Some(FormValues::Identity(values)))
}

fn choose(
    questions: &[MultipleChoice],
    screen: &mut Screen,
    keyboard: &mut Keyboard,
) -> Result<Filled> {
    let mut answers = Vec::new();
    for question in questions {
        screen.say(&question.question);
        for (number, choice) in (1..).zip(&question.options) {
            let description = choice.description.as_ref().map(|text| format!(": {text}"));
            let description = description.unwrap_or_default();
            screen.say(&format!("  {number}. {}{description}", choice.label));
        }
        let line = keyboard.line(match question.multi_select {
            true => "Numbers, or your own answer: ",
            false => "A number, or your own answer: ",
        })?;
        if line == SKIP {
            return Ok(None);
        }
        answers.push(pick(question, line));
    }
    Ok(Some(FormValues::Choices { answers }))
}

fn pick(question: &MultipleChoice, line: String) -> Picked {
    let label = |word: &str| {
        let index = word.parse::<usize>().ok()?.checked_sub(1)?;
        Some(question.options.get(index)?.label.clone())
    };
    let words = line.split([',', ' ']).filter(|word| !word.is_empty());
    let options: Option<Vec<_>> = words.map(label).collect();
    Picked {
        header: question.header.clone(),
        other: options.is_none().then_some(line),
        options: options.unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_pick_options_and_anything_else_is_the_users_own_answer() {
        let question = serde_json::from_str(
            r#"{"question": "?", "header": "Size", "multiSelect": true, "options": [{"label": "S"}, {"label": "M"}]}"#,
        )
        .unwrap();
        assert_eq!(pick(&question, "2, 1".into()).options, ["M", "S"]);
        for own in ["0", "3", "1 of each"] {
            let picked = pick(&question, own.into());
            assert_eq!(
                (picked.options.len(), picked.other.as_deref()),
                (0, Some(own))
            );
        }
    }
}
