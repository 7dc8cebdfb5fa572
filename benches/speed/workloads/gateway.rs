//! turnwire or TensorZero's gateway, as a server that streams a reply to one POST.

use std::borrow::Cow;
use std::process::Stdio;
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::Bench;
use crate::Result;
use crate::model::{MODEL_NAME, Script};
use crate::process::Process;
use crate::server::{Program, Server, http_client};

/// The file in a server's folder that, if it exists, holds the certificate authority to trust.
pub const AUTHORITY: &str = "ca.crt";

/// Killed when dropped.
pub struct Target {
    pub url: String,
    pub process: Process,
    pub http: reqwest::Client,
    _turnwire: Option<Server>,
    _gateway: Option<(Child, Arc<TempDir>)>,
}

/// The text in an event of either server.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(default, borrow)]
    token: Cow<'a, str>,
    #[serde(default)]
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Delta,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<String>,
}

impl Target {
    pub async fn start(bench: &Bench<'_>, folder: Arc<TempDir>, model_url: &str) -> Result<Self> {
        let (program, http) = (bench.program, http_client().build()?);
        let authority = folder.path().join(AUTHORITY);
        let trusted = authority.to_str().filter(|_| authority.exists());
        let Some(python) = bench
            .options
            .tensorzero
            .as_ref()
            .filter(|_| program == Program::Peer)
        else {
            let mut launch = bench.launch(&[], model_url, folder)?;
            if let Some(path) = trusted {
                launch = launch.variable("SSL_CERT_FILE", path);
            }
            let server = launch.start().await?;
            let (url, process) = (server.url("/v1/turns"), server.process);
            return Ok(Self {
                url,
                process,
                http,
                _turnwire: Some(server),
                _gateway: None,
            });
        };
        let mut child = Command::new("taskset")
            .args(["-c", &bench.cores.server.to_string()])
            .arg(std::path::absolute(python)?)
            .args([
                "-c",
                include_str!("../tensorzero_gateway.py"),
                MODEL_NAME,
                model_url,
            ])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS", "1")
            .env("RUST_LOG", "error")
            .envs(trusted.map(|path| ("SSL_CERT_FILE", path)))
            .current_dir(folder.path())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut lines = BufReader::new(child.stdout.as_mut().ok_or("no output")?).lines();
        let base = lines.next_line().await?.ok_or("TensorZero did not start")?;
        let url = url::Url::parse(&base)?
            .join("/openai/v1/chat/completions")?
            .into();
        let process = Process(child.id().ok_or("TensorZero has no process id")?);
        Ok(Self {
            url,
            process,
            http,
            _turnwire: None,
            _gateway: Some((child, folder)),
        })
    }

    /// The body of a request to TensorZero.
    pub fn completion(messages: Value) -> Value {
        json!({"model": "tensorzero::model_name::mock", "stream": true, "messages": messages})
    }

    /// Fails unless all of the script's text arrives.
    pub async fn turn(&self, body: Bytes, script: &Script) -> Result {
        let request = self
            .http
            .post(&self.url)
            .header("content-type", "application/json")
            .header("accept", "text/event-stream");
        let response = request.body(body).send().await?.error_for_status()?;
        let (events, mut text) = (response.text().await?, String::new());
        for data in events
            .lines()
            .filter_map(|line| line.strip_prefix("data: "))
            .filter(|data| *data != "[DONE]")
        {
            let event: Event = serde_json::from_str(data)?;
            text.push_str(&event.token);
            text.extend(
                event
                    .choices
                    .into_iter()
                    .filter_map(|choice| choice.delta.content),
            );
        }
        match text == script.text() {
            true => Ok(()),
            false => Err(format!("the reply differs from the model's: {events:.500}").into()),
        }
    }
}
