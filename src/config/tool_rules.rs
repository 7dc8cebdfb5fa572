//! The settings that HTTP tools, OpenAPI sources and MCP servers share.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Secret;
use super::allow::Allow;
use super::values::seconds;

const DEFAULT_SECRET: &str = "TURNWIRE_TOOL_SECRET";

/// The settings of one tool, or of all tools of a source.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolRules {
    /// What users are shown in place of one tool's name.
    pub title: Option<String>,
    /// Overrules what the tool says of itself.
    pub read_only: Option<bool>,
    /// Defaults to the user, unless the tool is read-only.
    pub approval: Option<Approver>,
    /// The approval's wording, with `{argument}` placeholders.
    pub confirm: Option<String>,
    /// A caller must pass each of them.
    #[serde(deserialize_with = "one_allow")]
    pub allow: Vec<Allow>,
    #[serde(rename = "timeout_secs", deserialize_with = "seconds")]
    pub timeout: Option<Duration>,
    /// The form in which each of these parameters wants a workspace file.
    pub files: BTreeMap<String, FileForm>,
}

impl ToolRules {
    /// A tool's own settings, and its source's where it has none.
    pub fn within(&self, source: &Self) -> Self {
        // A `confirm` on one tool turns its approval on, even where the source has it off.
        let inherited = match (&self.confirm, source.approval) {
            (Some(_), None | Some(Approver::Nobody)) => Some(Approver::User),
            (_, approver) => approver,
        };
        let files = source.files.iter().chain(&self.files);
        Self {
            title: self.title.clone(),
            read_only: self.read_only.or(source.read_only),
            approval: self.approval.or(inherited),
            confirm: self.confirm.clone().or_else(|| source.confirm.clone()),
            allow: [&source.allow[..], &self.allow].concat(),
            timeout: self.timeout.or(source.timeout),
            files: files.map(|(name, form)| (name.clone(), *form)).collect(),
        }
    }
}

pub(super) fn one_allow<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Allow>, D::Error> {
    Ok(vec![Allow::deserialize(input)?])
}

/// Who must approve a call: `false`, `true` or `"backend"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approver {
    Nobody,
    User,
    Backend,
}

impl<'de> Deserialize<'de> for Approver {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::Bool(false) => Ok(Self::Nobody),
            Value::Bool(true) => Ok(Self::User),
            Value::String(text) if text == "backend" => Ok(Self::Backend),
            _ => Err(D::Error::custom("expected true, false or \"backend\"")),
        }
    }
}

/// What a tool is given where the model named a workspace file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileForm {
    Link,
    Path,
    Base64,
    DataUrl,
    Text,
    /// The name as the model wrote it.
    Name,
}

/// How a tool's server learns who the user is.
#[derive(Debug, Clone)]
pub enum UserAuth {
    /// A short-lived token that we sign with this secret.
    Minted(Secret),
    /// The user's own token.
    Forwarded,
}

/// The keys from which a [`UserAuth`] is made, as they were written.
#[derive(Debug, Clone, Copy)]
pub(super) struct AuthKeys<'a> {
    pub auth: Option<&'a str>,
    pub secret_env: Option<&'a str>,
    pub headers: &'a BTreeMap<String, Secret>,
}

impl AuthKeys<'_> {
    /// The error is a key, and what is wrong with it.
    pub fn resolve(self) -> Result<Option<UserAuth>, (&'static str, String)> {
        let auth = match (self.auth, self.secret_env) {
            (Some("minted"), variable) => {
                let variable = variable.unwrap_or(DEFAULT_SECRET);
                let secret = Secret::from_env(variable).ok_or_else(|| match self.secret_env {
                    Some(_) => ("secret_env", "names a variable that is not set".to_owned()),
                    None => (
                        "auth",
                        format!("needs a secret to sign with; set {variable}, or `secret_env`"),
                    ),
                })?;
                UserAuth::Minted(secret)
            }
            (None | Some("forwarded"), Some(_)) => {
                return Err(("secret_env", "is only for `auth = \"minted\"`".to_owned()));
            }
            (Some("forwarded"), None) => UserAuth::Forwarded,
            (None, None) => return Ok(None),
            (Some(_), _) => return Err(("auth", "must be \"minted\" or \"forwarded\"".to_owned())),
        };
        let mut names = self.headers.keys();
        if names.any(|name| name.eq_ignore_ascii_case("authorization")) {
            let problem = "sets the Authorization header, so `headers` must not";
            return Err(("auth", problem.to_owned()));
        }
        Ok(Some(auth))
    }
}
