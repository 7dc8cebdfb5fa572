//! Puts a call's arguments in their places. No value can change which operation is called.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use super::operation::Operation;
use super::parameter::{Parameter, Place, escape, in_header, in_path, in_query, join_pairs};
use crate::domain::unquote_long_numbers;
use crate::tools::output::ToolError;

pub struct Request {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Value>,
}

impl Request {
    /// `arguments` has its long numbers quoted.
    pub fn new(
        operation: &Operation,
        server: &Url,
        path_slashes: bool,
        arguments: Value,
    ) -> Result<Self, ToolError> {
        let Value::Object(mut arguments) = arguments else {
            return Err(ToolError::bad_arguments("they must be a JSON object"));
        };
        let (path, own_query) = (operation.path.split_once('?')).unwrap_or((&operation.path, ""));
        let (mut path, mut own_query) = (path.to_owned(), own_query.to_owned());
        let (mut query, mut headers) = (Vec::new(), HeaderMap::new());
        for parameter in &operation.parameters {
            let Parameter { name, explode, .. } = parameter;
            let value = match arguments.shift_remove(&parameter.argument) {
                None | Some(Value::Null) => Value::Null,
                Some(value) if parameter.is_json => unquote_long_numbers(value.to_string()).into(),
                Some(value) => value,
            };
            let refusal =
                |problem| ToolError::bad_arguments(format!("`{}` {problem}", parameter.argument));
            match &parameter.place {
                Place::Path(_) if value.is_null() => return Err(refusal("must not be null")),
                Place::Path(style) => {
                    let text = in_path(name, style, *explode, &value);
                    check_segment(&text, path_slashes).map_err(refusal)?;
                    let placeholder = format!("{{{name}}}");
                    path = path.replace(&placeholder, &text);
                    own_query = own_query.replace(&placeholder, &text);
                }
                Place::Query(style) => {
                    let pairs = in_query(name, style, *explode, &value);
                    // The keys of an exploded object become names in the query.
                    if pairs.iter().any(|(key, _)| is_fixed(server, key)) {
                        return Err(refusal("has a key that this server sets itself"));
                    }
                    query.extend(pairs);
                }
                Place::Header if value.is_null() => {}
                Place::Header => {
                    let text = HeaderValue::try_from(in_header(*explode, &value));
                    let text = text.map_err(|_| refusal("must be one line of text"))?;
                    headers.insert(HeaderName::try_from(name)?, text);
                }
            }
        }
        let mut url = server.clone();
        url.set_path(&format!("{}{path}", server.path().trim_end_matches('/')));
        let queries: [Cow<str>; 3] = [
            server.query().unwrap_or_default().into(),
            own_query.into(),
            join_pairs(&query).into(),
        ];
        let queries: Vec<_> = queries.into_iter().filter(|q| !q.is_empty()).collect();
        url.set_query(Some(&*queries.join("&")).filter(|query| !query.is_empty()));
        let body = match &operation.body_argument {
            Some(name) => arguments.shift_remove(name),
            None => operation.body.as_ref().map(|_| arguments.into()),
        };
        Ok(Self { url, headers, body })
    }
}

fn is_fixed(server: &Url, escaped_key: &str) -> bool {
    (server.query_pairs()).any(|(key, _)| escape(&key) == escaped_key)
}

/// Many servers, FastAPI's among them, unescape a path before they route it. There, even an escaped
/// slash leads to another operation.
fn check_segment(escaped: &str, may_hold_slashes: bool) -> Result<(), &'static str> {
    let text = percent_decode_str(escaped).decode_utf8_lossy();
    if text.contains(['/', '\\']) && !may_hold_slashes {
        return Err("must not hold a slash");
    }
    let mut segments = text.split(['/', '\\']);
    match segments.any(|segment| ["", ".", ".."].contains(&segment)) {
        true => Err("must not be empty, `.` or `..`"),
        false => Ok(()),
    }
}
