//! Forms that a model asks the user to fill. A client that can show one pauses the turn for it;
//! with any other, the model asks in words and submits the answers itself.

mod choices;
mod fields;
mod identity;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::fields::{read, write};
use super::built_in::BuiltIn;
use super::callable::Effect;
use super::output::ToolError;
use super::typed::decode;
use crate::context::TurnContext;
use crate::domain::{Decision, FieldError, Interaction, InteractionKind, Question};

pub fn tools() -> Vec<BuiltIn> {
    let identity = async |request: identity::Request| ask_in_words(request.interaction()?);
    let choices = async |request: choices::Request| ask_in_words(request.interaction()?);
    vec![
        BuiltIn::new("request_identity_intake", Effect::Workspace, identity).with_question(
            |arguments, supports| {
                let request: identity::Request = decode(arguments)?;
                Ok(if_supported(request.interaction()?, supports))
            },
        ),
        BuiltIn::new("request_choices", Effect::Workspace, choices).with_question(
            |arguments, supports| {
                let request: choices::Request = decode(arguments)?;
                Ok(if_supported(request.interaction()?, supports))
            },
        ),
        BuiltIn::new("submit_interaction", Effect::Workspace, submit),
    ]
}

fn if_supported(form: Interaction, supports: &[String]) -> Option<Question> {
    let is_supported = supports.iter().any(|name| name == form.kind.capability());
    is_supported.then_some(Question::Interaction(form))
}

/// The values in their normal form, or every error in them. Without `spec`, only formats are checked.
pub fn validate(
    kind: InteractionKind,
    spec: Option<&Value>,
    values: &Value,
) -> Result<Value, Vec<FieldError>> {
    match kind {
        InteractionKind::IdentityIntake => identity::validate(spec.and_then(read), values),
        InteractionKind::Choices => choices::validate(spec.and_then(read), values),
    }
}

/// What the model reads when a form has been decided.
pub fn payload(decision: &Decision) -> String {
    #[derive(Serialize)]
    #[serde(tag = "status", rename_all = "snake_case")]
    enum Payload<'a> {
        Submitted { values: &'a Value },
        Declined { message: &'a str },
        NoResponse { message: &'a str },
    }
    let payload = match decision {
        Decision::Submitted(values) => Payload::Submitted { values },
        Decision::Expired => Payload::NoResponse {
            message: "The user did not answer. Go on without it.",
        },
        _ => Payload::Declined {
            message: "The user declined. Do not ask again.",
        },
    };
    write(&payload).to_string()
}

fn ask_in_words(form: Interaction) -> Result<String, ToolError> {
    #[derive(Serialize)]
    struct Conversational<'a> {
        mode: &'a str,
        #[serde(flatten)]
        form: &'a Interaction,
        instructions: &'a str,
    }
    let text = serde_json::to_string(&Conversational {
        mode: "conversational",
        form: &form,
        instructions: "This client shows no form. Ask the user in your own words, then call submit_interaction with this kind and their answers, or with declined: true.",
    })?;
    TurnContext::current()?.asked_in_words().push(form);
    Ok(text)
}

/// Check and record the answers that the user gave in words, after a request tool returned mode "conversational".
#[derive(Deserialize, JsonSchema)]
struct Submit {
    kind: InteractionKind,
    /// {name, email, phone}, or {answers: [{header, options: [label], other}]}
    values: Option<serde_json::Map<String, Value>>,
    declined: Option<bool>,
}

async fn submit(
    Submit {
        kind,
        values,
        declined,
    }: Submit,
) -> Result<String, ToolError> {
    if declined == Some(true) {
        return Ok(payload(&Decision::Declined));
    }
    let turn = TurnContext::current()?;
    let asked = turn.asked_in_words();
    let spec = asked
        .iter()
        .rfind(|form| form.kind == kind)
        .map(|form| &form.spec);
    let values = Value::Object(values.unwrap_or_default());
    let values = validate(kind, spec, &values).map_err(|errors| {
        let lines: Vec<_> = errors
            .iter()
            .map(|e| format!("{}: {}", e.field, e.message))
            .collect();
        ToolError::bad_arguments(lines.join("; "))
    })?;
    Ok(payload(&Decision::Submitted(values)))
}
