//! Runs an MCP server as a child process, and passes its messages to and from the library.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use bytes::Buf;
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream,
};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::calls::{LARGE_MESSAGE_BYTES, OpenCalls};
use super::wire::outgoing;
use crate::fairness::blocking_for_nobody;

/// What launchers such as `npx` and `uvx` need to run, on Unix and then on Windows.
const INHERITED: &str = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL TMPDIR TZ
    APPDATA LOCALAPPDATA HOMEDRIVE HOMEPATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE
    SYSTEMROOT TEMP USERNAME USERPROFILE";
const MAX_LOG_LINE: u64 = 4096;
const PIPE_BYTES: usize = 64 << 10;
/// How long a child has to exit after its input closes, and again after SIGTERM.
const EXIT_TIME: Duration = Duration::from_secs(2);

/// The library reads the child's messages, but ours are written by [`outgoing`].
pub struct ChildTransport {
    library: AsyncRwTransport<RoleClient, DuplexStream, DuplexStream>,
    /// Messages keep their order here, so that no cancel overtakes its call.
    to_child: mpsc::UnboundedSender<ClientJsonRpcMessage>,
}

impl Transport<RoleClient> for ChildTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let queued = self.to_child.send(message);
        std::future::ready(queued.map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.library.receive().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.library.close().await
    }
}

/// Kills the child and its descendants when dropped.
struct ProcessTree(Box<dyn ChildWrapper>);

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = self.0.start_kill();
    }
}

/// A command that sees none of our environment's secrets.
pub fn command(program: &str) -> Command {
    let inherited = INHERITED.split_whitespace();
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(inherited.filter_map(|name| Some((name, std::env::var_os(name)?))))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// The child runs until the guard is dropped. Its task in `tasks` ends once the child has.
pub async fn spawn(
    server: &str,
    command: Command,
    max_message: usize,
    calls: OpenCalls,
    tasks: &TaskTracker,
) -> io::Result<(ChildTransport, DropGuard)> {
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    let mut tree = tokio::task::spawn_blocking(move || command.spawn().map(ProcessTree)).await??;
    let child = &mut tree.0;
    let pipes = (
        child.stdin().take(),
        child.stdout().take(),
        child.stderr().take(),
    );
    let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
        return Err(io::Error::other("it has no pipes"));
    };
    tokio::spawn(log_lines(server.to_owned(), stderr));
    let (to_library, incoming) = tokio::io::duplex(PIPE_BYTES);
    let (own_replies, from_library) = tokio::io::duplex(PIPE_BYTES);
    let (to_child, queued) = mpsc::unbounded_channel();
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tasks.spawn(async move {
        let relays = futures_util::future::join(
            read_lines(stdout, to_library, max_message as u64, calls),
            write_lines(queued, from_library, stdin),
        );
        stop.run_until_cancelled(relays).await;
        end(tree).await;
    });
    let library = AsyncRwTransport::new(incoming, own_replies).with_max_line_length(max_message);
    Ok((ChildTransport { library, to_child }, guard))
}

/// Beside our messages, the library has a few of its own, such as the answer to a broken request.
async fn write_lines(
    mut queued: mpsc::UnboundedReceiver<ClientJsonRpcMessage>,
    from_library: DuplexStream,
    mut child: ChildStdin,
) -> io::Result<()> {
    let mut from_library = BufReader::new(from_library).lines();
    loop {
        let line = tokio::select! {
            biased;
            Some(message) = queued.recv() => Some(outgoing(message).await?),
            line = from_library.next_line() => line?,
        };
        let Some(line) = line else { return Ok(()) };
        child
            .write_all_buf(&mut Buf::chain(line.as_bytes(), &b"\n"[..]))
            .await?;
    }
}

/// A line over `max_line` passes unchanged, for the library to refuse.
async fn read_lines(
    from: ChildStdout,
    mut to: DuplexStream,
    max_line: u64,
    calls: OpenCalls,
) -> io::Result<()> {
    let mut from = BufReader::with_capacity(PIPE_BYTES, from);
    loop {
        let mut line = Vec::new();
        let start = max_line.min(LARGE_MESSAGE_BYTES as u64);
        if read_line(&mut from, start, &mut line).await? == 0 {
            return Ok(());
        }
        if !line.ends_with(b"\n") {
            // Megabytes of fresh memory, and a pipe that the child keeps locked, would stall the runtime.
            let runtime = tokio::runtime::Handle::current();
            let read_rest = move || {
                let read = runtime.block_on(read_line(&mut from, max_line - start, &mut line));
                read.map(|_| (from, line))
            };
            (from, line) = blocking_for_nobody(read_rest).await??;
        }
        if line.ends_with(b"\n") {
            line = calls.receive(line).await.into_bytes();
        }
        to.write_all(&line).await?;
    }
}

/// Adds at most `limit` bytes to `line`, and gives their number.
async fn read_line(
    from: &mut (impl AsyncBufRead + Unpin),
    limit: u64,
    line: &mut Vec<u8>,
) -> io::Result<usize> {
    from.take(limit).read_until(b'\n', line).await
}

/// Ends a child whose input has closed, in the order that the specification gives.
async fn end(mut tree: ProcessTree) {
    let child = &mut tree.0;
    if tokio::time::timeout(EXIT_TIME, child.wait()).await.is_ok() {
        return;
    }
    #[cfg(unix)]
    if child.signal(libc::SIGTERM).is_ok()
        && tokio::time::timeout(EXIT_TIME, child.wait()).await.is_ok()
    {
        return;
    }
    let _ = Box::into_pin(child.kill()).await;
}

async fn log_lines(server: String, stderr: ChildStderr) {
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    while let Ok(1..) = read_line(&mut stderr, MAX_LOG_LINE, &mut line).await {
        tracing::info!(server, "{}", String::from_utf8_lossy(&line).trim_end());
        line.clear();
    }
}
