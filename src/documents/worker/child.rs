//! The worker's side: take on the limits, do one job, and exit.

use std::error::Error;
use std::io::{self, Write};
use std::{panic, process, thread};

use super::job::{GREETING, Job, Request, WORKER_FLAG};
use crate::documents::error::DocumentError;
use crate::fairness::giving_way_after;

const STACK_BYTES: usize = 16 << 20;

/// Turns a job, as JSON, into its outcome, as JSON.
pub type Handler = fn(&str) -> serde_json::Result<String>;

/// Whether this process was started to parse a document, and so must not start a server.
pub fn started_as_worker() -> bool {
    let first = std::env::args_os().nth(1);
    first.is_some_and(|first| first == WORKER_FLAG)
}

pub fn handle<J: Job>() -> (&'static str, Handler) {
    (J::NAME, |job| {
        serde_json::to_string(&serde_json::from_str::<J>(job)?.run())
    })
}

pub fn serve(handlers: &[(&str, Handler)]) -> ! {
    // The server shows the last line as the cause of a crash.
    panic::set_hook(Box::new(|panic| {
        let cause = panic.payload_as_str().unwrap_or("panic");
        eprintln!("{}", cause.replace('\n', " "));
    }));
    if let Err(error) = answer(handlers) {
        // No file has been opened yet, so no file is to blame.
        let cause = format!("the server could not set up its document worker: {error}");
        let outcome = Err::<(), _>(DocumentError::Unavailable(cause));
        let _ = writeln!(io::stdout(), "{}", serde_json::json!(outcome));
    }
    process::exit(1)
}

fn answer(handlers: &[(&str, Handler)]) -> Result<(), Box<dyn Error>> {
    io::stdout().write_all(GREETING.as_bytes())?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let request: Request = serde_json::from_str(&line)?;
    let known = handlers.iter().find(|(name, _)| *name == request.name);
    let handler = known.ok_or("unknown job")?.1;
    #[cfg(unix)]
    set_limits(request.memory_limit);
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || {
            let job = || panic::catch_unwind(|| handler(request.job.get()));
            match giving_way_after(request.head_start, job) {
                Ok(Ok(outcome)) => _ = writeln!(io::stdout(), "{outcome}"),
                Ok(Err(error)) => eprintln!("{error}"),
                Err(_) => {}
            }
            process::exit(0)
        })?;
    // The pipe closes when the server is gone, however it ended.
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}

/// A limit that the system refuses is left out: macOS refuses the one on memory.
#[cfg(unix)]
fn set_limits(memory_limit: u64) {
    use rlimit::Resource;

    const MAX_FILE_BYTES: u64 = 8 << 30;

    // The data limit counts writable memory, and not addresses that are only reserved.
    for (resource, limit) in [
        (Resource::DATA, memory_limit),
        (Resource::FSIZE, MAX_FILE_BYTES),
        (Resource::CORE, 0),
    ] {
        let limit = resource.get().map_or(limit, |(_, hard)| limit.min(hard));
        let _ = resource.set(limit, limit);
    }
}
