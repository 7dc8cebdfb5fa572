//! `[tools.NAME]`: one tool behind a POST.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::allow::Allow;
use super::tool_rules::{Approver, AuthKeys, FileForm, ToolRules, UserAuth, one_allow};
use super::values::{headers, seconds, url};
use super::{ConfigError, Secret};

#[derive(Debug, Clone)]
pub struct HttpToolConfig {
    pub description: String,
    pub url: Url,
    pub headers: BTreeMap<String, Secret>,
    pub parameters: Option<Map<String, Value>>,
    /// The tool may answer 202, and post its reply to `callbackUrl` later.
    pub deferred: bool,
    pub auth: Option<UserAuth>,
    pub rules: ToolRules,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct HttpToolTable {
    title: Option<String>,
    description: String,
    #[serde(deserialize_with = "url")]
    url: Url,
    #[serde(default, deserialize_with = "headers")]
    headers: BTreeMap<String, Secret>,
    parameters: Option<Map<String, Value>>,
    #[serde(default)]
    deferred: bool,
    auth: Option<String>,
    secret_env: Option<String>,
    read_only: Option<bool>,
    approval: Option<Approver>,
    confirm: Option<String>,
    #[serde(default, deserialize_with = "one_allow")]
    allow: Vec<Allow>,
    #[serde(default, deserialize_with = "seconds")]
    timeout_secs: Option<Duration>,
    #[serde(default)]
    files: BTreeMap<String, FileForm>,
}

impl HttpToolTable {
    pub fn resolve(self, name: &str) -> Result<HttpToolConfig, ConfigError> {
        let auth = AuthKeys {
            auth: self.auth.as_deref(),
            secret_env: self.secret_env.as_deref(),
            headers: &self.headers,
        };
        let fault = |(key, problem)| ConfigError::new(format!("tools.{name}.{key}"), problem);
        let rules = ToolRules {
            title: self.title,
            read_only: self.read_only,
            approval: self.approval,
            confirm: self.confirm,
            allow: self.allow,
            timeout: self.timeout_secs,
            files: self.files,
        };
        Ok(HttpToolConfig {
            auth: auth.resolve().map_err(fault)?,
            description: self.description,
            url: self.url,
            headers: self.headers,
            parameters: self.parameters,
            deferred: self.deferred,
            rules: rules.within(&ToolRules::default()),
        })
    }
}
