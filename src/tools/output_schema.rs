//! The JSON Schema that a client wants a turn's answer to fit.
//!
//! Unlike a tool's schema it comes from anybody, and a check cannot be stopped once it runs. So the
//! work of each check is counted first.

use std::sync::LazyLock;
use std::time::Duration;

use boon::{Draft, SchemaIndex, Schemas};
use serde_json::Value;

use super::schema::{compile, problems_of};
use crate::domain::{byte_size, json_in_answer, one_or_many, resolve_reference, shorten};
use crate::fairness::{BlockingError, Pool, cores};

const MAX_BYTES: usize = 64 << 10;
/// A short pattern can compile to 10 MiB.
const MAX_PATTERNS: usize = 16;
/// The validator reads a pattern once more for each of its escapes. This bounds all that it reads.
const MAX_PATTERN_WORK: usize = 250_000;
/// How often a part of the schema may be applied to a part of the answer, in all.
const MAX_STEPS: usize = 1_000_000;
/// How many schemas may be applied within each other.
const MAX_DEPTH: usize = 100;

/// Keywords whose schemas apply to the value itself, to its items, and to its properties.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const OF_ITEMS: [&str; 5] = [
    "items",
    "prefixItems",
    "additionalItems",
    "contains",
    "unevaluatedItems",
];
const OF_PROPERTIES: [&str; 3] = [
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
];
/// Keywords that hold schemas by name.
const DEPENDENT: [&str; 2] = ["dependentSchemas", "dependencies"];
const NAMED: [&str; 2] = ["properties", "patternProperties"];

/// Few, since a compiled schema can be large.
static CHECKERS: LazyLock<Pool> =
    LazyLock::new(|| Pool::new("schema checks", cores() + 1, Duration::from_secs(60)));

/// What is wrong with the schema or, if one is given, with the answer.
pub async fn output_problems(
    schema: &str,
    answer: Option<String>,
) -> Result<Option<String>, BlockingError> {
    let schema = schema.to_owned();
    let check = move || match OutputSchema::compile(&schema) {
        Ok(schema) => schema.problems(&answer?),
        Err(problem) => Some(problem),
    };
    CHECKERS.blocking(check).await
}

struct OutputSchema {
    schema: Value,
    compiled: (Schemas, SchemaIndex),
}

impl OutputSchema {
    /// The error says what is wrong with the schema.
    fn compile(json: &str) -> Result<Self, String> {
        if json.len() > MAX_BYTES {
            return Err(format!(
                "it is over the limit of {}",
                byte_size(MAX_BYTES as u64)
            ));
        }
        let schema: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        if !schema.is_object() {
            return Err("it must be a JSON object".to_owned());
        }
        if work_of_patterns(&schema) > MAX_PATTERN_WORK {
            return Err("its patterns are too long for their number of escapes".to_owned());
        }
        KeywordCheck {
            root: &schema,
            checked: Vec::new(),
            patterns: 0,
        }
        .check(&schema, 0)?;
        let compiled = compile(&schema, Draft::V2020_12);
        let compiled = compiled.map_err(|problem| shorten(&problem, 500, "…").into_owned())?;
        Ok(Self { schema, compiled })
    }

    /// Why the answer does not fit, if it does not.
    fn problems(&self, answer: &str) -> Option<String> {
        let value: Value = match serde_json::from_str(json_in_answer(answer)) {
            Ok(value) => value,
            Err(error) => return Some(format!("it is not one JSON value ({error})")),
        };
        if self.count_steps(&self.schema, &value, 0, &mut 0).is_none() {
            return Some("it is too large or too deeply nested to be checked".to_owned());
        }
        problems_of(&self.compiled, &value)
    }

    /// Applies every keyword that could apply. `None` past a limit.
    fn count_steps(
        &self,
        schema: &Value,
        value: &Value,
        depth: usize,
        steps: &mut usize,
    ) -> Option<()> {
        let listed = schema["enum"].as_array().map_or(0, Vec::len);
        let scanned = schema
            .get("pattern")
            .and(value.as_str())
            .map_or(0, str::len);
        let compiled = value.as_str().filter(|_| schema["format"] == "regex");
        *steps = steps.saturating_add(compiled.map_or(0, work_of_pattern));
        // Each failure lists the names that are missing.
        let dependent = named_under(schema, &["dependentRequired", "dependencies"]);
        let required =
            dependent.flat_map(one_or_many).count() + under(schema, &["required"]).count();
        *steps = steps.saturating_add(1 + (listed + scanned) / 16 + required / 4);
        if *steps > MAX_STEPS || depth > MAX_DEPTH {
            return None;
        }
        let mut apply = |schema, value| self.count_steps(schema, value, depth + 1, steps);
        let in_place = under(schema, &IN_PLACE).chain(named_under(schema, &DEPENDENT));
        for inner in in_place.chain(target(&self.schema, schema)) {
            apply(inner, value)?;
        }
        for item in value.as_array().into_iter().flatten() {
            under(schema, &OF_ITEMS).try_for_each(|inner| apply(inner, item))?;
        }
        for (name, property) in value.as_object().into_iter().flatten() {
            under(schema, &OF_PROPERTIES)
                .chain(named_under(schema, &["patternProperties"]))
                .chain(schema["properties"].get(name))
                .try_for_each(|inner| apply(inner, property))?;
        }
        Some(())
    }
}

/// Looks for what we could not check exactly, or whose work we could not count.
struct KeywordCheck<'a> {
    root: &'a Value,
    /// The references that have been followed.
    checked: Vec<&'a str>,
    patterns: usize,
}

impl<'a> KeywordCheck<'a> {
    fn check(&mut self, schema: &'a Value, depth: usize) -> Result<(), String> {
        let has = |keyword: &&str| schema.get(*keyword).is_some();
        let ids = ["$id", "id"]
            .into_iter()
            .filter(|_| !std::ptr::eq(schema, self.root));
        if let Some(keyword) = ids.chain(["$dynamicRef", "$recursiveRef"]).find(has) {
            return Err(format!("`{keyword}` is not supported here"));
        }
        // The validator divides in binary, where 19.99 is no multiple of 0.01.
        if schema["multipleOf"]
            .as_f64()
            .is_some_and(|step| step.fract() != 0.0)
        {
            return Err("`multipleOf` must be a whole number".to_owned());
        }
        self.patterns +=
            usize::from(has(&"pattern")) + named_under(schema, &["patternProperties"]).count();
        if self.patterns > MAX_PATTERNS || depth > MAX_DEPTH {
            return Err(format!(
                "the limits are {MAX_PATTERNS} patterns and {MAX_DEPTH} levels"
            ));
        }
        if let Some(reference) = schema["$ref"]
            .as_str()
            .filter(|r| !self.checked.contains(r))
        {
            self.checked.push(reference);
            let advice = "`$ref` must point into this schema, as `#/$defs/Name` does";
            self.check(target(self.root, schema).ok_or(advice)?, depth + 1)?;
        }
        // Definitions count only where they are used, through `$ref`.
        let unnamed = [&IN_PLACE[..], &OF_ITEMS, &OF_PROPERTIES].into_iter();
        let unnamed = unnamed.flat_map(|keywords| under(schema, keywords));
        let named = named_under(schema, &NAMED).chain(named_under(schema, &DEPENDENT));
        unnamed
            .chain(named)
            .try_for_each(|inner| self.check(inner, depth + 1))
    }
}

/// Counts unused definitions too, since their patterns are checked for syntax.
fn work_of_patterns(value: &Value) -> usize {
    let inner: usize = match value {
        Value::Array(items) => items.iter().map(work_of_patterns).sum(),
        Value::Object(fields) => fields.values().map(work_of_patterns).sum(),
        _ => return 0,
    };
    let of_names = value["patternProperties"].as_object().into_iter().flatten();
    let patterns = of_names
        .map(|(pattern, _)| pattern.as_str())
        .chain(value["pattern"].as_str());
    inner + patterns.map(work_of_pattern).sum::<usize>()
}

fn work_of_pattern(pattern: &str) -> usize {
    pattern.len().saturating_mul(pattern.matches('\\').count())
}

fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    resolve_reference(root, schema["$ref"].as_str()?)
}

/// The schemas under keywords that hold one schema or a list of them.
fn under<'a>(schema: &'a Value, keywords: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let values = keywords.iter().filter_map(|keyword| schema.get(keyword));
    values.flat_map(one_or_many)
}

fn named_under<'a>(schema: &'a Value, keywords: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let maps = keywords
        .iter()
        .filter_map(|keyword| schema[keyword].as_object());
    maps.flat_map(|map| map.values())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn problems(schema: Value, answer: &str) -> Option<String> {
        OutputSchema::compile(&schema.to_string())
            .unwrap()
            .problems(answer)
    }

    #[test]
    fn a_schema_whose_check_would_never_end_is_not_run() {
        let level = |n: usize| {
            let next = json!({"$ref": format!("#/$defs/d{}", n + 1)});
            (format!("d{n}"), json!({"allOf": [next, next]}))
        };
        let mut defs: serde_json::Map<_, _> = (0..40).map(level).collect();
        defs.insert("d40".to_owned(), json!({}));
        let doubling = json!({"$ref": "#/$defs/d0", "$defs": defs});
        assert!(problems(doubling, "1").unwrap().contains("to be checked"));

        let mut defs: serde_json::Map<_, _> = (0..14).map(level).collect();
        let names = Vec::from_iter((0..5000).map(|n| n.to_string()));
        defs.insert("d14".to_owned(), json!({"required": names}));
        let wide = json!({"$ref": "#/$defs/d0", "$defs": defs});
        assert!(problems(wide, "{}").unwrap().contains("to be checked"));

        let list = json!({"items": {"$ref": "#"}});
        let nested = "[".repeat(40) + &"]".repeat(40);
        assert!(problems(json!({"allOf": [list, list]}), &nested).is_some());
        assert_eq!(problems(list, &nested), None);
    }

    #[test]
    fn a_pattern_that_would_take_minutes_to_read_is_not_read() {
        let long = r"\d".repeat(20_000);
        for schema in [
            json!({"pattern": long}),
            json!({"$defs": {"unused": {"anyOf": [{"pattern": long}]}}}),
            json!({"patternProperties": {&long: {}}}),
        ] {
            let refusal = OutputSchema::compile(&schema.to_string()).err().unwrap();
            assert!(refusal.contains("escapes"), "{refusal}");
        }
        let regex =
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "format": "regex"});
        assert!(
            problems(regex, &json!(long).to_string())
                .unwrap()
                .contains("to be checked")
        );
        let dates = json!({"pattern": r"\d\d\d\d-\d\d-\d\d|".repeat(30) + "never"});
        assert_eq!(problems(dates, r#""2027-01-04""#), None);
    }

    #[test]
    fn a_property_may_have_the_name_of_a_keyword() {
        let schema = json!({"properties": {"id": {"type": "integer"}, "$ref": {}}});
        assert_eq!(problems(schema.clone(), "```json\n{\"id\": 1}\n```"), None);
        assert!(
            problems(schema, r#"{"id": "1"}"#)
                .unwrap()
                .starts_with("`id`")
        );
    }
}
