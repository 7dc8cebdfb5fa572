//! Checks arguments against a tool's JSON Schema.

use boon::{
    CompileError, Compiler, Draft, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader,
    ValidationError,
};
use serde_json::{Value, json};

use super::output::ToolError;
use crate::domain::{ToolSpec, shorten};

const LOCATION: &str = "https://tool.invalid/parameters";
const MAX_PROBLEMS: usize = 8;
const MAX_PROBLEM_CHARS: usize = 500;
const MAX_QUOTED_SCHEMA_CHARS: usize = 8000;

/// A compiled schema. Without one, the tool alone judges its arguments.
pub struct Validator(Option<(Schemas, SchemaIndex)>);

impl Validator {
    /// Providers refuse a whole request for one invalid schema. So `spec` loses such a schema, and
    /// the model reads it in the description instead.
    pub fn new(spec: &mut ToolSpec) -> Self {
        let mut schema = spec.parameters.clone();
        drop_unsupported(&mut schema);
        // A schema that names no draft is often written for an older one.
        let compiled = compile(&schema, Draft::V2020_12).or_else(|cause| {
            let mut older = [Draft::V7, Draft::V4].into_iter();
            older
                .find_map(|draft| compile(&schema, draft).ok())
                .ok_or(cause)
        });
        if let Err(cause) = &compiled {
            tracing::warn!(
                tool = spec.name,
                cause,
                "a tool's schema is invalid, so its arguments go unchecked"
            );
            let open = json!({"type": "object", "additionalProperties": true});
            let written = std::mem::replace(&mut spec.parameters, open).to_string();
            let written = shorten(&written, MAX_QUOTED_SCHEMA_CHARS, "…");
            spec.description = format!("{}\n\nIts arguments: {written}", spec.description);
        }
        Self(compiled.ok())
    }

    pub fn check(&self, arguments: &Value) -> Result<(), ToolError> {
        let problems = self
            .0
            .as_ref()
            .and_then(|compiled| problems_of(compiled, arguments));
        problems.map_or(Ok(()), |problems| Err(ToolError::bad_arguments(problems)))
    }
}

/// The first few ways in which `value` does not fit, if it does not.
pub(super) fn problems_of(
    (schemas, index): &(Schemas, SchemaIndex),
    value: &Value,
) -> Option<String> {
    let mut problems = Vec::new();
    describe(&schemas.validate(value, *index).err()?, &mut problems);
    problems.truncate(MAX_PROBLEMS);
    Some(problems.join("; "))
}

pub(super) fn compile(schema: &Value, draft: Draft) -> Result<(Schemas, SchemaIndex), String> {
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    // This loader knows no scheme, so a `$ref` reaches neither a file nor the network.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.set_default_draft(draft);
    let explain = |error: CompileError| format!("{error:#}").replace(LOCATION, "");
    compiler
        .add_resource(LOCATION, schema.clone())
        .map_err(explain)?;
    let index = compiler.compile(LOCATION, &mut schemas).map_err(explain)?;
    Ok((schemas, index))
}

/// Leaves to the tool the two constraints that the validator gets wrong: it has no look-around in
/// patterns, and it divides in binary, where 19.99 is no multiple of 0.01.
fn drop_unsupported(schema: &mut Value) {
    let looks_around = |pattern: &str| {
        ["(?=", "(?!", "(?<=", "(?<!"]
            .iter()
            .any(|s| pattern.contains(s))
    };
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(drop_unsupported),
        Value::Object(keywords) => keywords.retain(|keyword, value| {
            drop_unsupported(value);
            match keyword.as_str() {
                "pattern" => !value.as_str().is_some_and(looks_around),
                "multipleOf" => value.as_f64().is_none_or(|step| step.fract() == 0.0),
                _ => true,
            }
        }),
        _ => {}
    }
}

/// Adds one line for each innermost cause. Those of `anyOf` and `oneOf` share a line.
fn describe(error: &ValidationError, problems: &mut Vec<String>) {
    if error.causes.is_empty() {
        let place = error.instance_location.to_string();
        let problem = match place.strip_prefix('/') {
            Some(place) => format!("`{place}`: {}", error.kind),
            None => error.kind.to_string(),
        };
        return problems.push(shorten(&problem, MAX_PROBLEM_CHARS, "…").into());
    }
    let mut causes = Vec::new();
    for cause in error.causes.iter().take(MAX_PROBLEMS) {
        describe(cause, &mut causes);
    }
    match error.kind {
        ErrorKind::AnyOf | ErrorKind::OneOf(_) => {
            problems.push(shorten(&causes.join(", or "), MAX_PROBLEM_CHARS, "…").into());
        }
        _ => problems.append(&mut causes),
    }
}
