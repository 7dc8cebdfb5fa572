//! Starts a server as its users would, pinned to one core.

use std::ffi::OsStr;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::Result;
use crate::model::MODEL_NAME;
use crate::process::Process;

#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Turnwire,
    Peer,
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Turnwire => "turnwire",
            Self::Peer => "the peer",
        })
    }
}

/// A server that is about to start.
pub struct Launch {
    program: Program,
    command: Command,
    address: SocketAddr,
    folder: Arc<TempDir>,
}

/// Killed when dropped.
pub struct Server {
    child: Child,
    pub program: Program,
    pub address: SocketAddr,
    pub process: Process,
    pub http: reqwest::Client,
    pub time_to_ready: Duration,
    pub folder: Arc<TempDir>,
}

impl Launch {
    /// `wrapper` is a command that becomes the server, as `taskset` does.
    pub fn new(
        program: Program,
        binary: &Path,
        core: u32,
        wrapper: &[&str],
        model_url: &str,
        folder: Arc<TempDir>,
    ) -> Result<Self> {
        let binary = binary
            .canonicalize()
            .map_err(|error| format!("{}: {error}", binary.display()))?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let mut command = Command::new("taskset");
        command
            .args(["-c", &core.to_string()])
            .args(wrapper)
            .arg(binary);
        // No key or setting of the caller's may reach the server.
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("RUST_LOG", "error").current_dir(folder.path());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .kill_on_drop(true);
        match program {
            Program::Turnwire => command
                .args([
                    "serve",
                    "--listen",
                    &address.to_string(),
                    "--data-dir",
                    "data",
                ])
                .args(["--model", MODEL_NAME, "--model-url", model_url]),
            Program::Peer => command
                .env("SMOOAI_GATEWAY_URL", model_url)
                .env("SMOOAI_GATEWAY_KEY", "x")
                .env("SMOOTH_AGENT_PORT", address.port().to_string())
                .env("SMOOTH_AGENT_MODEL", MODEL_NAME),
        };
        Ok(Self {
            program,
            command,
            address,
            folder,
        })
    }

    pub fn flag(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.arg(name).arg(value);
        self
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Writes a file into the server's working folder.
    pub fn file(self, name: &str, content: &str) -> Result<Self> {
        std::fs::write(self.folder.path().join(name), content)?;
        Ok(self)
    }

    pub async fn start(mut self) -> Result<Server> {
        let http = http_client().build()?;
        let probe = match self.program {
            Program::Turnwire => format!("http://{}/ready", self.address),
            Program::Peer => format!("http://{}/health", self.address),
        };
        let began = Instant::now();
        let mut child = self.command.spawn()?;
        let process = Process(child.id().ok_or("the server has no process id")?);
        while !http
            .get(&probe)
            .send()
            .await
            .is_ok_and(|reply| reply.status() == 200)
        {
            if let Some(status) = child.try_wait()? {
                return Err(format!("the server ended before it was ready: {status}").into());
            }
            if began.elapsed() > Duration::from_secs(30) {
                return Err("the server was not ready after 30 s".into());
            }
            tokio::time::sleep(Duration::from_micros(200)).await;
        }
        Ok(Server {
            child,
            program: self.program,
            address: self.address,
            process,
            http,
            time_to_ready: began.elapsed(),
            folder: self.folder,
        })
    }
}

pub fn http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

impl Server {
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Kills the server and hands back its folder, for another to start on.
    pub async fn kill(mut self) -> Result<Arc<TempDir>> {
        self.child.kill().await?;
        Ok(self.folder)
    }
}
