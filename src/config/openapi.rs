//! `[openapi.NAME]`: an API whose operations become tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use url::Url;

use super::allow::Allow;
use super::tool_rules::{Approver, AuthKeys, FileForm, ToolRules, UserAuth, one_allow};
use super::values::{expand_variables, headers, seconds, some_url};
use super::{ConfigError, Secret, units};

#[derive(Debug, Clone)]
pub struct OpenApiConfig {
    pub spec: SpecLocation,
    /// Takes the place of the spec's servers.
    pub url: Option<Url>,
    /// Globs over operation ids.
    pub operations: Vec<String>,
    pub headers: BTreeMap<String, Secret>,
    pub auth: Option<UserAuth>,
    /// Whether a path argument may hold a slash.
    pub path_slashes: bool,
    pub for_all_tools: ToolRules,
    pub per_tool: BTreeMap<String, ToolRules>,
}

#[derive(Debug, Clone)]
pub enum SpecLocation {
    File(PathBuf),
    Url(Url),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OpenApiTable {
    spec: SpecLocation,
    #[serde(default, deserialize_with = "some_url")]
    url: Option<Url>,
    operations: Vec<String>,
    #[serde(default, deserialize_with = "headers")]
    headers: BTreeMap<String, Secret>,
    auth: Option<String>,
    secret_env: Option<String>,
    #[serde(default)]
    path_slashes: bool,
    read_only: Option<bool>,
    approval: Option<Approver>,
    confirm: Option<String>,
    #[serde(default, deserialize_with = "one_allow")]
    allow: Vec<Allow>,
    #[serde(default, deserialize_with = "seconds")]
    timeout_secs: Option<Duration>,
    #[serde(default)]
    files: BTreeMap<String, FileForm>,
    #[serde(default)]
    per_tool: BTreeMap<String, ToolRules>,
}

impl OpenApiTable {
    /// `folder` holds `turnwire.toml`.
    pub fn resolve(self, name: &str, folder: &Path) -> Result<OpenApiConfig, ConfigError> {
        let fault = |(key, problem)| ConfigError::new(format!("openapi.{name}.{key}"), problem);
        if self.operations.is_empty() {
            let problem = "is empty; list operation ids, or globs such as \"list_*\"";
            return Err(fault(("operations", problem.to_owned())));
        }
        let auth = AuthKeys {
            auth: self.auth.as_deref(),
            secret_env: self.secret_env.as_deref(),
            headers: &self.headers,
        };
        Ok(OpenApiConfig {
            auth: auth.resolve().map_err(fault)?,
            spec: match self.spec {
                SpecLocation::File(path) => SpecLocation::File(folder.join(path)),
                url => url,
            },
            url: self.url,
            operations: self.operations,
            headers: self.headers,
            path_slashes: self.path_slashes,
            for_all_tools: ToolRules {
                title: None,
                read_only: self.read_only,
                approval: self.approval,
                confirm: self.confirm,
                allow: self.allow,
                timeout: self.timeout_secs,
                files: self.files,
            },
            per_tool: self.per_tool,
        })
    }
}

impl<'de> Deserialize<'de> for SpecLocation {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = expand_variables(&String::deserialize(input)?);
        let location = text.and_then(|text| match text.contains("://") {
            true => units::http_url(&text).map(Self::Url),
            false => Ok(Self::File(text.into())),
        });
        location.map_err(D::Error::custom)
    }
}
