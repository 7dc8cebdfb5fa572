//! A server that tools call over HTTP, and one call's exchange with it.

use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Method, RequestBuilder, Response};
use url::Url;

use super::reply::ReplyReader;
use crate::auth::Delegation;
use crate::context::TurnContext;
use crate::domain::{Content, FileHandle};
use crate::http_client::HttpClient;
use crate::redact::Redactor;
use crate::tools::callable::Effect;
use crate::tools::output::{ToolError, ToolOutput};
use crate::tools::remote::{hide_token, private_parts};
use crate::workspace::{FileError, name_in_url};

const MAX_REDIRECTS: usize = 3;
/// What the model is told of an answer to HEAD.
const DESCRIPTIVE_HEADERS: [&str; 4] = ["content-type", "content-length", "last-modified", "etag"];

pub struct Endpoint {
    url: Url,
    headers: HeaderMap,
    redactor: Redactor,
    delegation: Option<Arc<Delegation>>,
    http: Arc<HttpClient>,
}

pub struct Exchange<'a> {
    reader: ReplyReader<'a>,
    /// The user's token, if the call is made as the user.
    token: Option<String>,
}

type Sent = reqwest::Result<Response>;

impl Endpoint {
    pub fn new(
        url: Url,
        headers: HeaderMap,
        delegation: Option<Arc<Delegation>>,
        http: Arc<HttpClient>,
    ) -> Self {
        Self {
            redactor: Redactor::new(private_parts(&url, &headers)),
            url,
            headers,
            delegation,
            http,
        }
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn acts_as_user(&self) -> bool {
        self.delegation.is_some()
    }

    /// An error says that the call did not run.
    pub async fn begin<'a>(
        &'a self,
        turn: &'a TurnContext,
        tool: &'a str,
        effect: Effect,
    ) -> Result<Exchange<'a>, ToolError> {
        let token = (self.delegation.as_ref()).map(|auth| auth.token_for(turn.caller()));
        let token = token.transpose().map_err(|e| ToolError::new(e).not_run())?;
        self.exchange(turn, tool, effect, token).await
    }

    /// For a deferred call's reply, which must not be lost because the user's token has expired.
    pub async fn resume<'a>(
        &'a self,
        turn: &'a TurnContext,
        tool: &'a str,
        effect: Effect,
    ) -> Result<Exchange<'a>, ToolError> {
        let token = (self.delegation.as_ref()).and_then(|auth| auth.token_for(turn.caller()).ok());
        self.exchange(turn, tool, effect, token).await
    }

    async fn exchange<'a>(
        &'a self,
        turn: &'a TurnContext,
        tool: &'a str,
        effect: Effect,
        token: Option<String>,
    ) -> Result<Exchange<'a>, ToolError> {
        let client = self.http.get().await.map_err(|error| {
            tracing::error!(%error, "no HTTP client could be made");
            ToolError::new("The tool could not be called, so it did not run.").not_run()
        })?;
        let mut headers = self.headers.clone();
        if let Some(token) = &token {
            let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))?;
            bearer.set_sensitive(true);
            headers.insert(AUTHORIZATION, bearer);
        }
        let reader = ReplyReader {
            turn,
            tool,
            effect,
            redactor: &self.redactor,
            client,
            url: &self.url,
            headers,
        };
        Ok(Exchange { reader, token })
    }
}

impl Exchange<'_> {
    /// Whether every request has this header.
    pub fn sets(&self, header: &HeaderName) -> bool {
        self.reader.headers.contains_key(header)
    }

    /// `url` must be on the endpoint's origin, since the request has its secrets.
    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        let ReplyReader { turn, client, .. } = self.reader;
        let request = client.request(method, url);
        let request = request.headers(self.reader.headers.clone());
        let request = request.header("idempotency-key", turn.idempotency_key());
        match turn.span().traceparent() {
            Some(parent) => request.header("traceparent", parent),
            None => request,
        }
    }

    pub async fn read(&self, sent: Sent) -> ToolOutput {
        self.finish(self.reader.read(sent).await).await
    }

    /// Reads what a deferred tool posted.
    pub async fn read_delivered(
        &self,
        file: &FileHandle,
        media_type: &str,
        failed: bool,
    ) -> ToolOutput {
        let read = self.reader.read_delivered(file, media_type, failed).await;
        self.finish(read).await
    }

    async fn finish(&self, read: Result<ToolOutput, ToolError>) -> ToolOutput {
        let mut output = read.unwrap_or_else(ToolOutput::from);
        if let Err(error) = self.hide_token_in_spool(&mut output).await {
            return ToolError::reply_lost(error).into();
        }
        hide_token(&mut output, self.token.as_deref());
        output
    }

    /// A large reply that does not quote the token keeps its bytes, whatever their encoding.
    async fn hide_token_in_spool(&self, output: &mut ToolOutput) -> Result<(), FileError> {
        let (Some(token), Some(spool)) = (self.token.as_deref(), &mut output.spool) else {
            return Ok(());
        };
        let _only_one = self.reader.turn.large_reply_lock().await;
        let is_quoted = spool.contains(token).await?;
        if let Some(spool) = output.spool.take_if(|_| is_quoted) {
            output.text = spool.into_text().await?;
            hide_token(output, Some(token));
            output.spool_long_text(self.reader.turn.workspace()).await;
        }
        Ok(())
    }

    /// For a GET. Another origin, such as a bucket, gets no header of ours and gives a file.
    pub async fn read_following_redirects(&self, mut sent: Sent) -> ToolOutput {
        for _ in 0..MAX_REDIRECTS {
            match sent.as_ref().ok().and_then(redirect_target) {
                None => break,
                Some(url) if url.origin() == self.reader.url.origin() => {
                    sent = self.request(Method::GET, url).send().await;
                }
                Some(url) => return self.download(url).await,
            }
        }
        self.read(sent).await
    }

    /// For a HEAD, whose answer has no body.
    pub async fn read_headers(&self, sent: Sent) -> ToolOutput {
        let response = match sent {
            Ok(response) if response.status().is_success() => response,
            failed => return self.read(failed).await,
        };
        let mut text = format!("The tool answered {}.", response.status());
        for name in DESCRIPTIVE_HEADERS {
            if let Some(value) = response.headers().get(name).and_then(|v| v.to_str().ok()) {
                text += &format!("\n{name}: {value}");
            }
        }
        text.into()
    }

    async fn download(&self, url: Url) -> ToolOutput {
        let workspace = self.reader.turn.workspace();
        let name = name_in_url(url.as_str());
        let name = name.as_deref().unwrap_or(self.reader.tool);
        let staged = workspace.stage_url(name, None, Content::Link(url)).await;
        let mut output = ToolOutput::from("The tool redirected to a file.".to_owned());
        output.keep_unnamed_file(workspace, staged).await;
        output
    }
}

fn redirect_target(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION);
    let location = location.filter(|_| response.status().is_redirection())?;
    let url = response.url().join(location.to_str().ok()?).ok()?;
    ["http", "https"].contains(&url.scheme()).then_some(url)
}
