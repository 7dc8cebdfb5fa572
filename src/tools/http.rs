//! Tools from `turnwire.toml`: the host's own code, in any language, behind a POST.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::arguments::Arguments;
use super::callable::{Callable, Effect};
use super::file_arguments::FileArguments;
use super::output::{ToolError, ToolOutput};
use super::schema::check_against_schema;
use crate::auth::Signer;
use crate::config::{ConfigError, HttpToolConfig, Secret};
use crate::context::TurnContext;
use crate::documents::{is_textual, sniff};
use crate::domain::{Attachment, Attachments, Content};
use crate::domain::{Caller, FileHandle, Question, ToolSpec, User, byte_size, now_ms, shorten};
use crate::http_client::{self, HttpClient};
use crate::redact::Redactor;
use crate::workspace::FileLink;
use crate::workspace::{Draft, FileError, whole};

pub struct HttpTool {
    spec: ToolSpec,
    files: FileArguments,
    config: HttpToolConfig,
    headers: HeaderMap,
    signer: Option<Signer>,
    http: Arc<HttpClient>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CallBody<'a> {
    tool: &'a str,
    arguments: Value,
    call_id: &'a str,
    conversation_id: Uuid,
    /// `null` for a visitor.
    user: Option<User>,
    files: Vec<FileLink<'a>>,
    images: Vec<FileLink<'a>>,
}

/// A JSON reply with a `result` key. Any other reply is the result as it stands.
#[derive(Deserialize)]
struct RichReply {
    result: Box<serde_json::value::RawValue>,
    directive: Option<Value>,
    #[serde(default)]
    files: Attachments,
}

impl HttpTool {
    pub fn new(
        name: &str,
        config: HttpToolConfig,
        signer: Option<Signer>,
        http: Arc<HttpClient>,
    ) -> Result<Self, ConfigError> {
        let mut headers = header_map(&format!("tools.{name}"), &config.headers)?;
        let json = HeaderValue::from_static("application/json");
        headers.entry(CONTENT_TYPE).or_insert(json);
        let none = || json!({"type": "object", "properties": {}});
        let mut parameters = config.parameters.clone().map_or_else(none, Value::Object);
        if parameters.get("type").is_some_and(|kind| kind != "object") {
            let setting = format!("tools.{name}.parameters.type");
            return Err(ConfigError::new(setting, "must be \"object\""));
        }
        let files = FileArguments::new(name, &mut parameters, &config.files, false);
        if let Some(stray) = config.files.keys().find(|parameter| !files.has(parameter)) {
            let setting = format!("tools.{name}.files.{stray}");
            return Err(ConfigError::new(setting, "is no string among `parameters`"));
        }
        let spec = ToolSpec {
            name: name.to_owned(),
            description: config.description.clone(),
            parameters,
        };
        Ok(Self {
            spec,
            files,
            config,
            headers,
            signer,
            http,
        })
    }

    fn body(&self, turn: &TurnContext, arguments: Value) -> serde_json::Result<Vec<u8>> {
        let link = |file: &FileHandle| turn.link(file);
        let user = match turn.caller() {
            Caller::User(user) => Some(user.clone()),
            Caller::Local => Some(User {
                id: "local".to_owned(),
                org: None,
                name: None,
                email: None,
            }),
            Caller::Visitor { .. } => None,
        };
        serde_json::to_vec(&CallBody {
            tool: &self.spec.name,
            arguments,
            call_id: turn.call_id(),
            conversation_id: turn.conversation_id(),
            user,
            files: turn
                .files()
                .iter()
                .map(|file| FileLink::of_file(file, link))
                .collect(),
            images: turn
                .images()
                .iter()
                .map(|image| FileLink::of_image(image, link))
                .collect(),
        })
    }

    async fn post(
        &self,
        turn: &TurnContext,
        body: Vec<u8>,
    ) -> Result<reqwest::Response, ToolError> {
        let mut request = self.http.get().await?.post(self.config.url.clone());
        request = request.headers(self.headers.clone());
        request = request.header("idempotency-key", turn.idempotency_key());
        if let Some(signer) = &self.signer {
            let time = now_ms() / 1000;
            let signature = signer.sign(&[format!("{time}.").as_bytes(), &body].concat());
            request = request.header("turnwire-signature", format!("t={time},v1={signature}"));
        }
        if let Some(parent) = turn.span().traceparent() {
            request = request.header("traceparent", parent);
        }
        request
            .body(body)
            .send()
            .await
            .map_err(|error| self.broke(error))
    }

    fn broke(&self, error: reqwest::Error) -> ToolError {
        let doubt = match error.is_connect() || self.config.read_only {
            true => "",
            false => " It may or may not have taken effect.",
        };
        let cause = http_client::cause(error);
        tracing::warn!(tool = self.spec.name, cause, "an HTTP tool did not answer");
        ToolError::new(format!("The tool's server did not answer: {cause}.{doubt}"))
    }

    async fn read_reply(
        &self,
        mut response: reqwest::Response,
        limit: u64,
    ) -> Result<Vec<u8>, ToolError> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broke(error))? {
            if (body.len() + chunk.len()) as u64 > limit {
                return Err(ToolError::new(format!(
                    "The tool ran, but its reply is over the limit of {} (--max-fetch).",
                    byte_size(limit)
                )));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn interpret(
        &self,
        turn: &TurnContext,
        response: reqwest::Response,
    ) -> Result<ToolOutput, ToolError> {
        let (workspace, status) = (turn.workspace(), response.status());
        let limit = workspace.shared.limits.max_fetch;
        let body = self.read_reply(response, limit).await?;
        if !status.is_success() {
            let text = String::from_utf8_lossy(&body);
            // A host's error page may echo the request, and the client is shown this text.
            let secrets = self.config.headers.values().map(|secret| secret.0.clone());
            let text = Redactor::new(secrets).without_secrets(&text);
            let text = shorten(text.trim(), 2000, "…");
            return Err(ToolError::new(format!(
                "The tool answered {status}: {text}"
            )));
        }
        if body.trim_ascii_start().starts_with(b"{")
            && let Ok(reply) = serde_json::from_slice(&body)
        {
            return Ok(self.apply(turn, reply).await);
        }
        if body.is_empty() || is_textual(&sniff(&body, "", None)) {
            return Ok(String::from_utf8_lossy(&body).into_owned().into());
        }
        let draft = workspace.draft(&self.spec.name, None, whole(body.into()));
        let mut output = ToolOutput::from("The tool returned a file.".to_owned());
        output.keep_unnamed_file(workspace, draft.await).await;
        Ok(output)
    }

    async fn apply(&self, turn: &TurnContext, reply: RichReply) -> ToolOutput {
        let mut output = ToolOutput::default();
        let limit = output.file_allowance(turn.workspace(), reply.files.count);
        for file in reply.files.entries.into_iter().take(limit) {
            output
                .keep_file(turn.workspace(), self.draft(turn, file).await)
                .await;
        }
        if let Some(Err(error)) = reply
            .directive
            .map(|directive| turn.set_directive(directive))
        {
            output
                .notes
                .push(format!("The tool's directive was ignored: {error}."));
        }
        let result = reply.result.get();
        output.text = serde_json::from_str(result).unwrap_or_else(|_| result.to_owned());
        output
    }

    async fn draft(
        &self,
        turn: &TurnContext,
        file: Result<Attachment, String>,
    ) -> Result<Draft, FileError> {
        let (workspace, file) = (turn.workspace(), file.map_err(FileError::Unusable)?);
        let name = file.name.as_deref().unwrap_or("file");
        let declared = file.mime_type.as_deref();
        match file.content {
            Content::Link(url) if url.origin() == self.config.url.origin() => {
                let request = self.http.get().await?.get(url);
                let request = request.headers(self.headers.clone());
                workspace.draft_download(name, declared, request).await
            }
            content => workspace.draft_url(name, declared, content).await,
        }
    }
}

#[async_trait]
impl Callable for HttpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        Effect::of(self.config.read_only)
    }

    fn prepare(&self, arguments: &Arguments, _: &[String]) -> Result<Option<Question>, ToolError> {
        check_against_schema(&self.spec.parameters, arguments.value())?;
        Ok(self
            .config
            .approval
            .unwrap_or(!self.config.read_only)
            .then_some(Question::Approval))
    }

    fn timeout(&self) -> Option<Duration> {
        self.config.timeout
    }

    async fn run(&self, arguments: &Arguments) -> Result<ToolOutput, ToolError> {
        let turn = TurnContext::current()?;
        let mut arguments = arguments.value().clone();
        let copies = self
            .files
            .fill(&turn, &mut arguments)
            .await
            .map_err(ToolError::not_run)?;
        let response = self.post(&turn, self.body(&turn, arguments)?).await?;
        let mut output = self.interpret(&turn, response).await?;
        copies.take_back(turn.workspace(), &mut output).await;
        Ok(output)
    }
}

/// The `headers` of the table or entry that `setting` names.
pub(super) fn header_map(
    setting: &str,
    written: &BTreeMap<String, Secret>,
) -> Result<HeaderMap, ConfigError> {
    let mut headers = HeaderMap::new();
    for (header, value) in written {
        let (Ok(name), Ok(mut value)) = (
            HeaderName::try_from(header),
            HeaderValue::try_from(&value.0),
        ) else {
            let setting = format!("{setting}.headers.{header}");
            return Err(ConfigError::new(setting, "is no valid header"));
        };
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}
