//! An approval's wording: the `confirm` setting, with `{argument}` filled in as text.

use serde_json::Value;

use super::arguments::plain_text;
use crate::domain::{is_bidi_control, shorten};

const MAX_VALUE_CHARS: usize = 300;
const NOT_GIVEN: &str = "(not given)";

pub struct Wording(Vec<Piece>);

enum Piece {
    Text(String),
    /// An argument's name, or a dotted path into one.
    Argument(String),
}

impl Wording {
    pub fn fixed(text: &str) -> Self {
        Self(vec![Piece::Text(one_line(text))])
    }

    /// Braces around anything but a name are text.
    pub fn parse(template: &str) -> Self {
        let is_name = |name: &str| !name.is_empty() && !name.contains(char::is_whitespace);
        let mut parts = template.split('{');
        let mut pieces = vec![Piece::Text(parts.next().unwrap_or_default().to_owned())];
        for part in parts {
            match part.split_once('}').filter(|(name, _)| is_name(name)) {
                Some((name, rest)) => {
                    pieces.extend([Piece::Argument(name.into()), Piece::Text(rest.into())]);
                }
                None => pieces.push(Piece::Text(format!("{{{part}"))),
            }
        }
        Self(pieces)
    }

    /// A placeholder that is none of the `properties` of this schema, if it lists any.
    pub fn unknown_argument(&self, parameters: &Value) -> Option<&str> {
        let properties = parameters["properties"].as_object()?;
        let is_known = |path: &str| {
            let first = path.split('.').next().unwrap_or(path);
            properties.contains_key(path) || properties.contains_key(first)
        };
        self.0.iter().find_map(|piece| match piece {
            Piece::Argument(path) if !is_known(path) => Some(path.as_str()),
            _ => None,
        })
    }

    /// `arguments` has its long numbers quoted. One that is missing has its default in `parameters`.
    pub fn fill(&self, arguments: &Value, parameters: &Value) -> String {
        let filled = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Argument(path) => {
                let nested = || path.split('.').try_fold(arguments, |at, key| at.get(key));
                let default = || {
                    let schema = path
                        .split('.')
                        .fold(parameters, |at, key| &at["properties"][key]);
                    schema.get("default")
                };
                let text = text_of(arguments.get(path).or_else(nested).or_else(default));
                shorten(&one_line(&text), MAX_VALUE_CHARS, "…").into_owned()
            }
        });
        filled.collect()
    }
}

fn text_of(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => NOT_GIVEN.to_owned(),
        Some(Value::Array(items)) if !items.is_empty() => {
            let items: Vec<_> = items.iter().map(|item| text_of(Some(item))).collect();
            items.join(", ")
        }
        Some(value) => plain_text(value),
    }
}

/// A value must not start a line of its own, or turn the text after it around.
fn one_line(text: &str) -> String {
    let is_gap = |c: char| c.is_whitespace() || c.is_control() || is_bidi_control(c);
    let words: Vec<_> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_are_filled_in_once_and_stay_on_the_line() {
        let arguments = json!({"a": "{b}\n\u{202e}x", "b": {"c": [1, "two"]}, "d.e": true});
        let parameters = json!({"properties": {"a": {"default": 1}, "g": {"default": 30}}});
        let wording = Wording::parse("{a} / {b.c} / {d.e} / {f} / {g} / { } {");
        let filled = wording.fill(&arguments, &parameters);
        assert_eq!(filled, "{b} x / 1, two / true / (not given) / 30 / { } {");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn text_around_a_placeholder_is_kept(before in "[a{ é]{0,9}", after in "[a} é]{0,9}") {
            let filled = Wording::parse(&format!("{before}{{x}}{after}")).fill(&json!({"x": 7}), &Value::Null);
            prop_assert_eq!(filled, format!("{before}7{after}"));
        }
    }
}
