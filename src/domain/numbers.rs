//! JSON numbers that a `serde_json::Value` would change, and a way to carry them through one.
//!
//! A `Value` holds 64-bit integers and doubles. Any other number travels as a marked string:
//! [`quote_long_numbers`] makes those before parsing, and [`unquote_long_numbers`] undoes them after
//! serializing.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

/// Random, so that no string from a model or a tool can pass for a number.
static MARK: LazyLock<String> = LazyLock::new(|| format!("\"{}:", uuid::Uuid::new_v4().simple()));

/// The first number in this JSON text that a `Value` cannot hold.
pub fn first_long_number(json: &str) -> Option<&str> {
    long_numbers(json).next().map(|range| &json[range])
}

pub fn quote_long_numbers(json: &str) -> Cow<'_, str> {
    let (mut quoted, mut copied) = (String::new(), 0);
    for number in long_numbers(json) {
        quoted.extend([
            &json[copied..number.start],
            &MARK,
            &json[number.clone()],
            "\"",
        ]);
        copied = number.end;
    }
    match copied {
        0 => Cow::Borrowed(json),
        _ => Cow::Owned(quoted + &json[copied..]),
    }
}

pub fn unquote_long_numbers(json: String) -> String {
    if !json.contains(&*MARK) {
        return json;
    }
    let mut pieces = json.split(&*MARK);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| text + &piece.replacen('"', "", 1))
}

fn long_numbers(json: &str) -> impl Iterator<Item = Range<usize>> {
    numbers_and_brackets(json).filter(|token| token.len() > 1 && is_long(&json[token.clone()]))
}

/// The places of those that stand outside strings.
pub fn numbers_and_brackets(json: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (json.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let start = at;
            at += 1;
            match bytes.get(start)? {
                b'"' => loop {
                    at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                    if bytes[at - 1] == b'"' {
                        break;
                    }
                    at += 1;
                },
                b'-' | b'0'..=b'9' => {
                    let rest = bytes[at..].iter();
                    at += rest
                        .take_while(|b| matches!(b, b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-'))
                        .count();
                    return Some(start..at);
                }
                b'{' | b'}' | b'[' | b']' => return Some(start..at),
                _ => {}
            }
        }
    })
}

fn is_long(number: &str) -> bool {
    let has_exponent = number.contains(['e', 'E']);
    // A double keeps any 15 digits.
    if number.len() <= 15 && !has_exponent {
        return false;
    }
    let is_short = if has_exponent || number.contains('.') {
        let double = number.parse::<f64>().ok().filter(|n| n.is_finite());
        double.is_some_and(|n| significant_digits(&format!("{n:e}")) == significant_digits(number))
    } else {
        number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok()
    };
    // Broken JSON stays broken.
    !is_short && serde_json::from_str::<serde::de::IgnoredAny>(number).is_ok()
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa
        .replace(['-', '.'], "")
        .trim_matches('0')
        .to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    use super::*;

    fn through_a_value(json: &str) -> String {
        let value: Value = serde_json::from_str(&quote_long_numbers(json)).unwrap();
        unquote_long_numbers(value.to_string())
    }

    #[test]
    fn only_numbers_that_would_change_are_long() {
        for number in [
            "25000000000000000001",
            "0.12345678901234567891",
            "1e400",
            "1e-400",
        ] {
            assert_eq!(first_long_number(&format!("[1,{number}]")), Some(number));
        }
        let short = r#"[18446744073709551615, 1.50000000000000000000, 1E3, "\"1e400", true]"#;
        assert_eq!(first_long_number(short), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_number_keeps_its_digits(
            number in r"-?[1-9][0-9]{0,30}(\.[0-9]{0,30}[1-9])?",
            text in r#"["\\1e.é]{0,30}"#,
        ) {
            let json = format!("[{},{number}]", Value::from(text));
            prop_assert_eq!(through_a_value(&json), json);
        }

        #[test]
        fn a_double_is_never_long(double in prop::num::f64::NORMAL) {
            let json = format!("{double:e}");
            prop_assert_eq!(first_long_number(&json), None);
            prop_assert_eq!(serde_json::from_str::<f64>(&json).unwrap(), double);
        }

        #[test]
        fn broken_json_causes_no_panic(text in r#"["\\0-9e.é-]{0,40}"#) {
            prop_assert_eq!(unquote_long_numbers(quote_long_numbers(&text).into()), text);
        }
    }
}
