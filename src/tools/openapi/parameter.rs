//! Writes an argument in the style that its parameter has in a path, a query or a header.

use openapiv3::{PathStyle, QueryStyle};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::tools::arguments::plain_text;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub struct Parameter {
    /// The name in the request.
    pub name: String,
    /// The name among the tool's arguments.
    pub argument: String,
    pub place: Place,
    pub explode: bool,
    /// The value is sent as JSON text, in no style.
    pub is_json: bool,
}

pub enum Place {
    Path(PathStyle),
    Query(QueryStyle),
    Header,
}

pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The items of an array, the keys and values of an object, or else the one value.
fn members(value: &Value, explode: bool, write: impl Fn(&str) -> String) -> Vec<String> {
    let text = |value| write(&plain_text(value));
    match value {
        Value::Array(items) => items.iter().map(text).collect(),
        Value::Object(fields) if explode => (fields.iter())
            .map(|(key, value)| format!("{}={}", write(key), text(value)))
            .collect(),
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, value)| [write(key), text(value)])
            .collect(),
        value => vec![text(value)],
    }
}

/// The escaped text that takes the place of `{name}`.
pub fn in_path(name: &str, style: &PathStyle, explode: bool, value: &Value) -> String {
    let (members, name) = (members(value, explode, escape), escape(name));
    match (style, explode) {
        (PathStyle::Simple, _) => members.join(","),
        (PathStyle::Label, false) => format!(".{}", members.join(",")),
        (PathStyle::Label, true) => format!(".{}", members.join(".")),
        (PathStyle::Matrix, false) => format!(";{name}={}", members.join(",")),
        (PathStyle::Matrix, true) if value.is_object() => format!(";{}", members.join(";")),
        (PathStyle::Matrix, true) => format!(";{name}={}", members.join(&format!(";{name}="))),
    }
}

pub fn in_header(explode: bool, value: &Value) -> String {
    members(value, explode, str::to_owned).join(",")
}

/// The escaped names and values of a query or a form.
pub fn in_query(
    name: &str,
    style: &QueryStyle,
    explode: bool,
    value: &Value,
) -> Vec<(String, String)> {
    let pair = |name: &str, value: &Value| (escape(name), escape(&plain_text(value)));
    let nested = |key: &str, value| in_query(&format!("{name}[{key}]"), style, explode, value);
    match (style, value) {
        (_, Value::Null) => Vec::new(),
        (QueryStyle::DeepObject, Value::Object(fields)) => (fields.iter())
            .flat_map(|(key, value)| nested(key, value))
            .collect(),
        (QueryStyle::DeepObject, Value::Array(items)) => (items.iter().enumerate())
            .flat_map(|(index, item)| nested(&index.to_string(), item))
            .collect(),
        (_, Value::Array(items)) if explode => items.iter().map(|item| pair(name, item)).collect(),
        (_, Value::Object(fields)) if explode => (fields.iter())
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| pair(key, value))
            .collect(),
        _ => {
            let separator = match style {
                QueryStyle::SpaceDelimited => "%20",
                QueryStyle::PipeDelimited => "%7C",
                QueryStyle::Form | QueryStyle::DeepObject => ",",
            };
            vec![(escape(name), members(value, false, escape).join(separator))]
        }
    }
}

pub fn join_pairs(pairs: &[(String, String)]) -> String {
    let pairs: Vec<_> = (pairs.iter().map(|(name, value)| format!("{name}={value}"))).collect();
    pairs.join("&")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn each_style_is_written_as_the_specification_shows_it() {
        let (list, object) = (json!(["a", "b,c"]), json!({"R": 1, "G": 2}));
        for (style, explode, of_list, of_object) in [
            (PathStyle::Simple, false, "a,b%2Cc", "R,1,G,2"),
            (PathStyle::Simple, true, "a,b%2Cc", "R=1,G=2"),
            (PathStyle::Label, false, ".a,b%2Cc", ".R,1,G,2"),
            (PathStyle::Label, true, ".a.b%2Cc", ".R=1.G=2"),
            (PathStyle::Matrix, false, ";p=a,b%2Cc", ";p=R,1,G,2"),
            (PathStyle::Matrix, true, ";p=a;p=b%2Cc", ";R=1;G=2"),
        ] {
            let written = [&list, &object].map(|value| in_path("p", &style, explode, value));
            assert_eq!(written, [of_list, of_object]);
        }
        for (style, explode, value, expected) in [
            (QueryStyle::Form, true, &list, "p=a&p=b%2Cc"),
            (QueryStyle::Form, true, &object, "R=1&G=2"),
            (QueryStyle::Form, false, &list, "p=a,b%2Cc"),
            (QueryStyle::SpaceDelimited, false, &list, "p=a%20b%2Cc"),
            (QueryStyle::PipeDelimited, false, &list, "p=a%7Cb%2Cc"),
            (
                QueryStyle::DeepObject,
                true,
                &object,
                "p%5BR%5D=1&p%5BG%5D=2",
            ),
        ] {
            assert_eq!(join_pairs(&in_query("p", &style, explode, value)), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_query_gives_back_any_text(text in r"[&=#?%+/ \r\na-cé]{0,20}") {
            let query = join_pairs(&in_query("p", &QueryStyle::Form, true, &json!(text)));
            let read: Vec<_> = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
            prop_assert_eq!(read, [("p".to_owned(), text)]);
        }
    }
}
