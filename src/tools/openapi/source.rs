//! From an `[openapi.NAME]` table to its tools. What cannot work is said at the start.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use globset::Glob;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use url::Url;

use super::document::{self, Document, Entry};
use super::operation::{Fixed, Operation};
use super::tool::{Api, OpenApiTool};
use crate::auth::{Auth, Delegation};
use crate::config::{ConfigError, OpenApiConfig, SpecLocation};
use crate::http_client::HttpClient;
use crate::tools::callable::Callable;
use crate::tools::http::Endpoint;
use crate::tools::names::model_name;
use crate::tools::remote::header_map;

const MAX_SUGGESTIONS: usize = 12;

struct Source {
    name: String,
    config: OpenApiConfig,
    headers: HeaderMap,
    delegation: Option<Arc<Delegation>>,
    http: Arc<HttpClient>,
}

pub async fn openapi_tools(
    name: &str,
    config: &OpenApiConfig,
    auth: &Auth,
    http: &Arc<HttpClient>,
) -> Result<Vec<Arc<dyn Callable>>, ConfigError> {
    let setting = format!("openapi.{name}");
    let mut headers = header_map(&setting, &config.headers)?;
    // Each body has a type of its own.
    headers.remove(CONTENT_TYPE);
    let source = Source {
        name: name.to_owned(),
        headers,
        delegation: auth.delegation(&setting, config.auth.as_ref())?,
        config: config.clone(),
        http: http.clone(),
    };
    let bytes = source.load().await;
    let bytes = bytes.map_err(|problem| source.fault("spec", problem))?;
    let compiling = tokio::task::spawn_blocking(move || {
        let document = Document::parse(&bytes).map_err(|problem| source.fault("spec", problem))?;
        source.tools(&document)
    });
    (compiling.await).map_err(|error| ConfigError::new(setting, error))?
}

impl Source {
    fn fault(&self, key: &str, problem: impl ToString) -> ConfigError {
        ConfigError::new(format!("openapi.{}.{key}", self.name), problem)
    }

    async fn load(&self) -> Result<Vec<u8>, String> {
        match &self.config.spec {
            SpecLocation::File(path) => (tokio::fs::read(path).await)
                .map_err(|error| format!("{}: {error}", path.display())),
            SpecLocation::Url(url) => {
                // The headers are the API's secrets, and the spec may be hosted by anyone.
                let api = self.config.url.as_ref();
                let headers = match api.is_some_and(|api| api.origin() == url.origin()) {
                    true => &self.headers,
                    false => &HeaderMap::new(),
                };
                document::fetch(&self.http, url, headers).await
            }
        }
    }

    fn tools(&self, document: &Document) -> Result<Vec<Arc<dyn Callable>>, ConfigError> {
        let all = document.entries();
        let chosen = self.choose(&all)?;
        let ids: Vec<&str> = chosen.iter().map(|entry| entry.id.as_str()).collect();
        if let Some(stray) = (self.config.per_tool.keys()).find(|id| !ids.contains(&id.as_str())) {
            let problem = format!(
                "must be the id of one of `operations`, with no prefix and no pattern{}",
                suggestions(stray, &ids)
            );
            return Err(self.fault(&format!("per_tool.{stray}"), problem));
        }
        let (mut tools, mut apis, mut seen) = (Vec::new(), HashMap::new(), HashSet::new());
        for entry in chosen {
            let (id, route) = (&entry.id, format!("{} {}", entry.method, entry.path));
            let url = self.server(document, entry)?;
            let fixed = Fixed {
                url: &url,
                headers: &self.headers,
            };
            let is_first = seen.insert(id);
            let read = match is_first {
                true => Operation::read(document, entry, fixed),
                false => Err("an earlier operation has the same id".to_owned()),
            };
            match read {
                Ok(read) => {
                    let api = apis.entry(url).or_insert_with_key(|url| self.api(url));
                    let name = model_name(&self.name, id, &ids);
                    let rules = self.config.per_tool.get(id).cloned().unwrap_or_default();
                    let rules = rules.within(&self.config.for_all_tools);
                    let tool = OpenApiTool::new(name, entry, read, &rules, api.clone());
                    self.check_rules(id, &tool)?;
                    tools.push(Arc::new(tool) as Arc<dyn Callable>);
                }
                Err(cause) if is_first && self.config.operations.contains(id) => {
                    let problem = format!("{id} ({route}) cannot be used: {cause}");
                    return Err(self.fault("operations", problem));
                }
                Err(cause) => tracing::warn!(
                    source = self.name,
                    operation = id,
                    route,
                    cause,
                    "an OpenAPI operation cannot be used, and is left out"
                ),
            }
        }
        tracing::info!(
            source = self.name,
            tools = tools.len(),
            "read an OpenAPI spec"
        );
        Ok(tools)
    }

    fn choose<'a>(&self, all: &'a [Entry]) -> Result<Vec<&'a Entry<'a>>, ConfigError> {
        let mut matchers = Vec::new();
        for pattern in &self.config.operations {
            let glob = Glob::new(pattern).map_err(|error| self.fault("operations", error))?;
            let matcher = glob.compile_matcher();
            if !all.iter().any(|entry| matcher.is_match(&entry.id)) {
                let ids: Vec<_> = all.iter().map(|entry| entry.id.as_str()).collect();
                let known = suggestions(pattern, &ids);
                let problem = format!("{pattern:?} matches no operation id{known}");
                return Err(self.fault("operations", problem));
            }
            matchers.push(matcher);
        }
        let is_chosen = |entry: &&Entry| matchers.iter().any(|glob| glob.is_match(&entry.id));
        Ok(all.iter().filter(is_chosen).collect())
    }

    fn server(&self, document: &Document, entry: &Entry) -> Result<Url, ConfigError> {
        let origin = match &self.config.spec {
            SpecLocation::Url(url) => Some(url),
            SpecLocation::File(_) => None,
        };
        let url = (self.config.url.clone()).or_else(|| document.server(entry, origin));
        url.ok_or_else(|| self.fault("url", "is needed, since the spec has no server's full URL"))
    }

    fn api(&self, url: &Url) -> Arc<Api> {
        let (headers, delegation) = (self.headers.clone(), self.delegation.clone());
        Arc::new(Api {
            endpoint: Endpoint::new(url.clone(), headers, delegation, self.http.clone()),
            path_slashes: self.config.path_slashes,
        })
    }

    fn check_rules(&self, id: &str, tool: &OpenApiTool) -> Result<(), ConfigError> {
        let own = self.config.per_tool.get(id);
        if let Some(mistake) = tool.policy.wording_mistake(tool.spec()) {
            return Err(match own.is_some_and(|own| own.confirm.is_some()) {
                true => self.fault(&format!("per_tool.{id}.confirm"), mistake),
                false => self.fault("confirm", mistake),
            });
        }
        let mut named = own.into_iter().flat_map(|own| own.files.keys());
        match named.find(|parameter| !tool.files.has(parameter)) {
            Some(stray) => Err(self.fault(
                &format!("per_tool.{id}.files.{stray}"),
                "is no string among the operation's arguments",
            )),
            None => Ok(()),
        }
    }
}

/// The ids that share the most words with `wanted`, as the end of an error's sentence.
fn suggestions(wanted: &str, ids: &[&str]) -> String {
    let wanted = wanted.to_lowercase();
    let words = wanted.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let mut ids = ids.to_vec();
    ids.sort_by_cached_key(|id| {
        let id = id.to_lowercase();
        words.iter().filter(|word| !id.contains(**word)).count()
    });
    ids.truncate(MAX_SUGGESTIONS);
    match ids.is_empty() {
        true => String::new(),
        false => format!("; the nearest are {}", ids.join(", ")),
    }
}
