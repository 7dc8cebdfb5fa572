//! Tools from `turnwire.toml`: the host's own code, in any language, behind a POST.

mod body;
mod envelope;
mod reply;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use self::reply::ReplyReader;
use super::arguments::Arguments;
use super::callable::{Callable, Effect};
use super::file_arguments::{FileArguments, Location};
use super::output::{ToolError, ToolOutput};
use super::remote::{header_map, private_parts};
use super::schema::Validator;
use crate::auth::Signer;
use crate::config::{Config, ConfigError, HttpToolConfig};
use crate::context::TurnContext;
use crate::domain::{Decision, FileHandle, Question, ToolSpec, User, unquote_long_numbers};
use crate::http_client::HttpClient;
use crate::redact::Redactor;
use crate::workspace::FileLink;

/// Every call carries links to the message's files. A server that listens beyond loopback, as in a
/// container, cannot know under which name another host reaches it.
pub fn require_public_url(config: &Config, listening: SocketAddr) -> Result<(), ConfigError> {
    let mut tools = config.tools.iter();
    match tools.find(|(_, tool)| Location::of(&tool.url) == Location::OtherHost) {
        Some((name, _))
            if config.settings.public_url.is_none() && !listening.ip().is_loopback() =>
        {
            Err(ConfigError::new(
                "--public-url",
                format!(
                    "is needed, since the tool `{name}` runs on another host and gets links to files; give a URL at which both it and your users reach this server"
                ),
            ))
        }
        _ => Ok(()),
    }
}

pub struct HttpTool {
    spec: ToolSpec,
    validator: Validator,
    redactor: Redactor,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    callback_url: Option<String>,
    files: Vec<FileLink<'a>>,
    images: Vec<FileLink<'a>>,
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
        let files = FileArguments::new(
            name,
            &mut parameters,
            &config.files,
            Location::of(&config.url),
        );
        if let Some(stray) = config.files.keys().find(|parameter| !files.has(parameter)) {
            let setting = format!("tools.{name}.files.{stray}");
            return Err(ConfigError::new(setting, "is no string among `parameters`"));
        }
        let mut spec = ToolSpec {
            name: name.to_owned(),
            description: config.description.clone(),
            parameters,
        };
        Ok(Self {
            validator: Validator::new(&mut spec),
            redactor: Redactor::new(private_parts(&config.url, &config.headers)),
            spec,
            files,
            config,
            headers,
            signer,
            http,
        })
    }

    fn body(
        &self,
        turn: &TurnContext,
        arguments: Value,
        with_links: bool,
    ) -> serde_json::Result<String> {
        let link = |file: &FileHandle| turn.link(file);
        let body = serde_json::to_string(&CallBody {
            tool: &self.spec.name,
            arguments,
            call_id: turn.call_id(),
            conversation_id: turn.conversation_id(),
            user: turn.caller().as_user(),
            context: turn.client_context(),
            callback_url: self.config.deferred.then(|| turn.callback_url()),
            files: turn
                .files()
                .iter()
                .filter(|_| with_links)
                .map(|file| FileLink::of_file(file, link))
                .collect(),
            images: turn
                .images()
                .iter()
                .filter(|_| with_links)
                .map(|image| FileLink::of_image(image, link))
                .collect(),
        });
        body.map(unquote_long_numbers)
    }

    fn request(
        &self,
        client: &reqwest::Client,
        turn: &TurnContext,
        body: String,
    ) -> reqwest::RequestBuilder {
        let mut request = client.post(self.config.url.clone());
        request = request.headers(self.headers.clone());
        request = request.header("idempotency-key", turn.idempotency_key());
        if let Some(signer) = &self.signer {
            request = signer.sign_request(request, &body);
        }
        if let Some(parent) = turn.span().traceparent() {
            request = request.header("traceparent", parent);
        }
        request.body(body)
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
        self.validator.check(arguments.value())?;
        Ok(self
            .config
            .approval
            .unwrap_or(!self.config.read_only)
            .then(|| Question::Approval(Default::default())))
    }

    fn may_defer(&self) -> bool {
        self.config.deferred
    }

    fn timeout(&self) -> Option<Duration> {
        self.config.timeout
    }

    async fn run(&self, arguments: &Arguments) -> Result<ToolOutput, ToolError> {
        let turn = TurnContext::current()?;
        let client = self.http.get().await.map_err(|error| {
            tracing::error!(%error, "no HTTP client could be made");
            ToolError::new("The tool could not be called, so it did not run.").not_run()
        })?;
        let reader = ReplyReader {
            turn: &turn,
            tool: &self.spec.name,
            effect: self.effect(),
            redactor: &self.redactor,
            client,
            url: &self.config.url,
            headers: &self.headers,
        };
        if let Some(Decision::Delivered {
            file,
            media_type,
            failed,
        }) = turn.delivery()
        {
            return reader.read_delivered(file, media_type, *failed).await;
        }
        let mut arguments = arguments.with_quoted_numbers()?;
        let copies = self.files.fill(&turn, &mut arguments).await;
        let copies = copies.map_err(ToolError::not_run)?;
        let has_attachments = !turn.files().is_empty() || !turn.images().is_empty();
        let with_links = !has_attachments || Location::of(&self.config.url).can_follow_links(&turn);
        let request = self.request(client, &turn, self.body(&turn, arguments, with_links)?);
        let mut output = match request.send().await {
            Ok(response) if self.config.deferred && response.status() == StatusCode::ACCEPTED => {
                return Ok(ToolOutput {
                    is_deferred: true,
                    ..ToolOutput::default()
                });
            }
            sent => reader.read(sent).await.unwrap_or_else(ToolOutput::from),
        };
        if !with_links {
            output.notes.push("The tool was not given this message's attachments, since this server is not set up to give it links.".to_owned());
        }
        copies.take_back(turn.workspace(), &mut output).await;
        Ok(output)
    }
}
