//! Turns over server-sent events, against TensorZero's gateway. Each turn is a new conversation.

use std::borrow::Cow;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::load::{for_each, stagger};
use super::{Bench, Figures};
use crate::Result;
use crate::figure::Figure;
use crate::figure::Goal::TimesLowerThanPeer;
use crate::model::{MODEL_NAME, Script};
use crate::process::Process;
use crate::server::{Program, Server, http_client};

const TOKENS: usize = 200;
const PATIENCE: Duration = Duration::from_secs(120);

pub async fn burst(bench: &Bench<'_>) -> Figures {
    let (count, tokens) = (bench.scaled(64), bench.scaled(TOKENS));
    let script = Script::burst(tokens);
    let cpu = cpu_per_turn(bench, count, 20, &script).await?;
    let name = format!(
        "CPU per turn over SSE against TensorZero: {count} clients, {tokens}-token replies in a burst"
    );
    Ok(vec![Figure::time(name, cpu).goal(TimesLowerThanPeer(8.0))])
}

pub async fn paced(bench: &Bench<'_>) -> Figures {
    let count = bench.scaled(200);
    let cpu = cpu_per_turn(bench, count, 2, &Script::paced(TOKENS)).await?;
    let name = format!(
        "CPU per turn over SSE against TensorZero: {count} clients, {TOKENS}-token replies at 50 tokens/s"
    );
    Ok(vec![Figure::time(name, cpu).goal(TimesLowerThanPeer(2.0))])
}

async fn cpu_per_turn(
    bench: &Bench<'_>,
    clients: usize,
    turns: usize,
    script: &Script,
) -> Result<Duration> {
    let target = Target::start(bench).await?;
    let warm_up = Script::burst(20);
    for_each(clients, async |_| target.turn(&warm_up).await).await?;
    target.process.settle().await;
    let cpu = target.process.cpu_meter();
    let talk = async |index| -> Result {
        if script.plan.gap.is_some() {
            stagger(index, clients).await;
        }
        for _ in 0..turns {
            tokio::time::timeout(PATIENCE, target.turn(script)).await??;
        }
        Ok(())
    };
    try_join_all((0..clients).map(talk)).await?;
    target.process.settle().await;
    Ok(cpu.used() / (clients * turns) as u32)
}

/// A server that streams a reply to one POST. It is killed when dropped.
struct Target {
    program: Program,
    url: String,
    process: Process,
    http: reqwest::Client,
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
    async fn start(bench: &Bench<'_>) -> Result<Self> {
        let (program, http) = (bench.program, http_client()?);
        let Some(python) = bench
            .options
            .tensorzero
            .as_ref()
            .filter(|_| program == Program::Peer)
        else {
            let server = bench.server()?.start().await?;
            let (url, process) = (server.url("/v1/turns"), server.process);
            return Ok(Self {
                program,
                url,
                process,
                http,
                _turnwire: Some(server),
                _gateway: None,
            });
        };
        let folder = bench.folder()?;
        let mut child = Command::new("taskset")
            .args(["-c", &bench.cores.server.to_string()])
            .arg(std::path::absolute(python)?)
            .args([
                "-c",
                include_str!("../tensorzero_gateway.py"),
                MODEL_NAME,
                &bench.model.url(),
            ])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS", "1")
            .env("RUST_LOG", "error")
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
            program,
            url,
            process,
            http,
            _turnwire: None,
            _gateway: Some((child, folder)),
        })
    }

    /// Fails unless all of the script's text arrives.
    async fn turn(&self, script: &Script) -> Result {
        let body = match self.program {
            Program::Turnwire => json!({"message": script.message()}),
            Program::Peer => json!({"model": "tensorzero::model_name::mock", "stream": true,
                "messages": [{"role": "user", "content": script.message()}]}),
        };
        let request = self
            .http
            .post(&self.url)
            .header("accept", "text/event-stream");
        let response = request.json(&body).send().await?.error_for_status()?;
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
