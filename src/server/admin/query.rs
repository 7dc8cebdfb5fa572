//! The query of an admin route. A parameter that is misspelt or blank would widen what the request
//! does, such as from one org to all, so both are refused.

use axum::http::request::Parts;
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeOwned, value};

use crate::domain::shorten;
use crate::protocol::ClientError;

/// These mean nothing when they are blank.
const MAY_BE_BLANK: [&str; 2] = ["cursor", "query"];

pub(super) struct Query(Vec<(&'static str, String)>);

impl Query {
    pub fn read(request: &Parts, known: &[&'static str]) -> Result<Self, ClientError> {
        let mut query = Self(Vec::new());
        let pairs = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        for (name, value) in pairs {
            let is_new = |known: &&&str| **known == name && query.text(known).is_none();
            let Some(name) = known.iter().find(is_new) else {
                return Err(ClientError::invalid(format!(
                    "The parameter `{}` is unknown or repeated. This route takes `{}`, each once at most.",
                    shorten(&name, 64, "…"),
                    known.join("`, `")
                )));
            };
            match value.trim().is_empty() {
                false => query.0.push((name, value.into_owned())),
                true if MAY_BE_BLANK.contains(name) => {}
                true => {
                    let problem = format!("`{name}` is blank. Give it a value, or leave it out.");
                    return Err(ClientError::invalid(problem));
                }
            }
        }
        Ok(query)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        let found = self.0.iter().find(|(given, _)| *given == name);
        found.map(|(_, value)| value.as_str())
    }

    /// `form` says what `read` takes.
    pub fn parse<T>(
        &self,
        name: &str,
        form: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, ClientError> {
        let invalid = || ClientError::invalid(format!("`{name}` must be {form}."));
        let value = self.text(name).map(|text| read(text).ok_or_else(invalid));
        value.transpose()
    }

    /// One of an enum's variants.
    pub fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, ClientError> {
        let read = |text| {
            T::deserialize(StrDeserializer::<value::Error>::new(&shorten(
                text, 64, "…",
            )))
        };
        let value = self.text(name).map(read).transpose();
        value.map_err(|error| ClientError::invalid(format!("`{name}`: {error}.")))
    }
}
