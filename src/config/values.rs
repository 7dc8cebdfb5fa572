//! Reads the values that several tables have: URLs, headers, times, and the variables in them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::{Secret, units};

/// Fills each `${NAME}` and `${NAME:-default}` from the environment.
pub(super) fn expand_variables(text: &str) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inside, rest) = piece.split_once('}').ok_or("a `${` is never closed")?;
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default.to_owned())),
            None => (inside, None),
        };
        let value = Secret::from_env(name).map(|secret| secret.0).or(default);
        expanded += &value.ok_or(format!("the environment variable {name} is not set"))?;
        expanded += rest;
    }
    Ok(expanded)
}

pub(super) fn url<'de, D: Deserializer<'de>>(input: D) -> Result<Url, D::Error> {
    let text = expand_variables(&String::deserialize(input)?);
    text.and_then(|text| units::http_url(&text))
        .map_err(D::Error::custom)
}

pub(super) fn some_url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Url>, D::Error> {
    url(input).map(Some)
}

pub(super) fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    let seconds = units::seconds(&f64::deserialize(input)?.to_string());
    seconds.map(Some).map_err(D::Error::custom)
}

pub(super) fn headers<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, Secret>, D::Error> {
    let written = BTreeMap::<String, String>::deserialize(input)?.into_iter();
    written
        .map(|(name, value)| Ok((name, Secret(expand_variables(&value)?))))
        .collect::<Result<_, String>>()
        .map_err(D::Error::custom)
}
