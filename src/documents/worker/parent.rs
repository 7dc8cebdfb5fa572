//! The server's side: start a worker, wait for it, and say why it died.

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use serde_json::value::{RawValue, to_raw_value};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::job::{GREETING, Job, Request, WORKER_FLAG};
use crate::documents::error::{DocumentError, Result};
use crate::fairness::{Pool, WorkerTime, cores};

/// By default, every job that was running when a wait began has ended by then.
const QUEUE_LIMIT: Duration = Duration::from_secs(60);
const START_LIMIT: Duration = Duration::from_secs(20);
/// What a program may need to be loaded at all.
const KEPT_VARIABLES: [&str; 3] = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "SYSTEMROOT"];

pub struct Workers {
    program: Option<PathBuf>,
    scratch_dir: PathBuf,
    memory_limit: u64,
    slots: Pool,
}

/// What a worker left when it ended.
struct Exit {
    status: Option<ExitStatus>,
    outcome: Vec<u8>,
    /// Only its end.
    stderr: String,
}

impl Workers {
    pub fn new(program: Option<PathBuf>, scratch_dir: PathBuf, memory_limit: u64) -> Self {
        // One caller gets half of the slots, and never more than there are cores: a worker beyond
        // that would only slow down the other callers' workers.
        let at_once = cores().clamp(4, 16);
        Self {
            program,
            scratch_dir,
            memory_limit,
            slots: Pool::with_caller_limit("document workers", at_once, cores(), QUEUE_LIMIT),
        }
    }

    /// Dropping the future kills the worker. Time spent waiting for a slot does not count.
    pub async fn run<J: Job>(&self, job: J, time_limit: Duration) -> Result<J::Output> {
        let job = to_raw_value(&job).map_err(io::Error::from)?;
        let exit = self.exchange(J::NAME, job, time_limit).await?;
        serde_json::from_slice(&exit.outcome).unwrap_or_else(|_| Err(self.crash(&exit)))
    }

    /// Not generic, so that it is compiled once for all jobs.
    async fn exchange(&self, name: &str, job: Box<RawValue>, time_limit: Duration) -> Result<Exit> {
        let _slot = self.slots.acquire().await?;
        let time = WorkerTime::start();
        let request = Request {
            name: name.to_owned(),
            memory_limit: self.memory_limit,
            head_start: time.head_start(),
            job,
        };
        let mut request = serde_json::to_vec(&request).map_err(io::Error::from)?;
        request.push(b'\n');
        let no_worker = |cause: &str| DocumentError::NoWorker(cause.to_owned());
        let mut child = self.start().map_err(|error| {
            let cause = format!("the server could not start its document worker: {error}");
            DocumentError::Unavailable(cause)
        })?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(no_worker("it has no pipes"));
        };
        let mut stdout = BufReader::new(stdout);
        let mut greeting = [0; GREETING.len()];
        let greeted = timeout(START_LIMIT, stdout.read_exact(&mut greeting)).await;
        if !matches!(greeted, Ok(Ok(_))) || greeting != GREETING.as_bytes() {
            return Err(no_worker("the program did not answer as one"));
        }

        let mut outcome = Vec::new();
        let talk = async {
            let reply = stdout.read_until(b'\n', &mut outcome);
            tokio::join!(stdin.write_all(&request), reply, tail_of(stderr)).2
        };
        let seconds = time_limit.as_secs_f64();
        let stderr = timeout(time_limit, talk).await;
        let stderr = stderr.map_err(|_| DocumentError::TimeLimit { seconds })?;
        // The worker's pipes have closed, so it has exited or is about to.
        let status = timeout(START_LIMIT, child.wait()).await;
        let status = status.ok().and_then(io::Result::ok);
        Ok(Exit {
            status,
            outcome,
            stderr,
        })
    }

    fn start(&self) -> io::Result<Child> {
        let program = match &self.program {
            Some(program) => program.clone(),
            // Still the running version after an upgrade has replaced the file.
            None if cfg!(target_os = "linux") => "/proc/self/exe".into(),
            None => std::env::current_exe()?,
        };
        let kept = KEPT_VARIABLES.map(|name| Some((name, std::env::var_os(name)?)));
        Command::new(program)
            .arg(WORKER_FLAG)
            .env_clear()
            .envs(kept.into_iter().flatten())
            // Otherwise mimalloc maps a writable gibibyte at once, which counts against the limit.
            .env("MIMALLOC_ARENA_EAGER_COMMIT", "0")
            .env("TMPDIR", &self.scratch_dir)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
    }

    fn crash(&self, Exit { status, stderr, .. }: &Exit) -> DocumentError {
        if let Some(status) = status.filter(was_stopped_from_outside) {
            let cause = format!("the server's document worker was stopped ({status}); try again");
            return DocumentError::Unavailable(cause);
        }
        if stderr.contains("memory allocation of") {
            let bytes = self.memory_limit;
            return DocumentError::MemoryLimit { bytes };
        }
        let cause = stderr.lines().last().unwrap_or("no cause is known");
        DocumentError::damaged(format_args!("its reader crashed: {cause}"))
    }
}

/// A parser that fails aborts or faults. These signals come from an operator, the out-of-memory
/// killer or a limit on the disk.
#[cfg(unix)]
fn was_stopped_from_outside(status: &ExitStatus) -> bool {
    use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGXFSZ};
    let signal = std::os::unix::process::ExitStatusExt::signal(status);
    matches!(signal, Some(SIGHUP | SIGINT | SIGKILL | SIGTERM | SIGXFSZ))
}

#[cfg(not(unix))]
fn was_stopped_from_outside(_: &ExitStatus) -> bool {
    false
}

/// Drains the stream and keeps its end.
async fn tail_of(mut stream: impl AsyncRead + Unpin) -> String {
    const KEPT_BYTES: usize = 2048;
    let mut tail = Vec::with_capacity(2 * KEPT_BYTES);
    while let Ok(1..) = stream.read_buf(&mut tail).await {
        tail.drain(..tail.len().saturating_sub(KEPT_BYTES));
    }
    String::from_utf8_lossy(&tail).into_owned()
}
