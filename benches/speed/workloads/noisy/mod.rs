//! One user does their worst within the default limits, while the others are timed.

mod inputs;
mod noisy_user;
mod others;

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::sleep;

use super::access::SECRET;
use super::{Bench, Figures, cluster};
use crate::figure::{Figure, Goal, Unit, percentile};
use crate::process::Process;
use crate::server::{Launch, Server};
use crate::{Result, mcp};
use inputs::{INPUTS, Input};
use noisy_user::NoisyUser;
use others::{Others, Probe};

/// Each input is repeated for at least this long.
const SPELL: Duration = Duration::from_secs(4);
/// Others' p99 may reach this many times the quiet figure, or `ALWAYS_FINE`.
const SLOWDOWN: u32 = 3;
const ALWAYS_FINE: Duration = Duration::from_millis(100);
/// For the server and its workers together.
const MEMORY_CAP_MIB: u32 = 1024;
const MEMORY_AFTERWARDS_MIB: u32 = 200;
/// The server gives freed memory back every 5 s.
const MEMORY_RETURN: Duration = Duration::from_secs(6);

pub async fn on_sqlite(bench: &Bench<'_>) -> Figures {
    run(bench, bench.server()?, "SQLite", &bench.options.inputs).await
}

/// A deletion syncs several times, which only a slow disk shows.
pub async fn on_a_slow_disk(bench: &Bench<'_>) -> Figures {
    let launch = bench.server_on_slow_disk()?;
    run(bench, launch, "Syncs of 5 ms", &["deletions".to_owned()]).await
}

pub async fn on_postgres(bench: &Bench<'_>) -> Figures {
    run(
        bench,
        cluster::replica(bench)?,
        "Postgres",
        &bench.options.inputs,
    )
    .await
}

async fn run(bench: &Bench<'_>, launch: Launch, store: &str, inputs: &[String]) -> Figures {
    let inputs = inputs::select(inputs)?;
    let core = bench.cores.load.to_string();
    let mcp_servers = json!({"mcpServers": {
        "orders": mcp::on_stdio(&["taskset", "-c", &core, "chrt", "--idle", "0"])?,
        "remote": mcp::on_http(run_only_when_idle)?,
    }});
    let launch = launch
        .variable("TURNWIRE_JWT_SECRET", SECRET)
        .variable("TURNWIRE_ALLOW_ANONYMOUS", "true")
        .flag("--allow-fetch", "127.0.0.1/32")
        .flag("--mcp-config", "mcp.json")
        .file("mcp.json", &mcp_servers.to_string())?
        .file("turnwire.toml", &inputs::config(bench.model))?;
    let server = Arc::new(launch.start().await?);
    let others = Others::new(&server)?;
    let spell = SPELL.mul_f64(bench.options.scale);
    others.during(sleep(spell / 4)).await;
    let ((), quiet) = others.during(sleep(spell)).await;

    let (mut figures, mut limits, mut errors) = (Vec::new(), Vec::new(), quiet.errors);
    for (probe, times) in Probe::TIMED.iter().zip(quiet.times) {
        let p99 = p99(times);
        figures.push(Figure::time(format!("{store}, quiet: {probe}, p99"), p99));
        limits.push(ALWAYS_FINE.max(SLOWDOWN * p99));
    }
    for input in inputs {
        let title = format!("{store}, {}", input.name);
        let began = Instant::now();
        let noise = make_noise(input, &server, bench.model.slow_link(), spell);
        let (peak, seen) = others.during(peak_memory(server.process, noise)).await;
        eprintln!("{title}: {:.1?}", began.elapsed());
        let peak = peak.unwrap_or_else(|error| {
            errors.push(format!("{title}: the input itself failed: {error}"));
            0
        });
        errors.extend(seen.errors.iter().map(|error| format!("{title}: {error}")));
        for ((probe, times), limit) in Probe::TIMED.iter().zip(seen.times).zip(&limits) {
            let figure = Figure::time(format!("{title}: {probe}, p99"), p99(times));
            figures.push(figure.required(Goal::Under(limit.as_secs_f64())));
        }
        let memory = Figure::bytes(format!("{title}: peak memory"), peak);
        figures.push(memory.required(Goal::under_mebibytes(MEMORY_CAP_MIB)));
    }

    sleep(MEMORY_RETURN).await;
    let memory = Figure::bytes(
        format!("{store}: memory afterwards"),
        server.process.memory(),
    );
    figures.push(memory.required(Goal::under_mebibytes(MEMORY_AFTERWARDS_MIB)));
    let count = Figure::new(format!("{store}: errors"), Unit::Count, errors.len() as f64);
    figures.push(count.required(Goal::Under(1.0)));
    errors.dedup();
    errors.iter().for_each(|error| eprintln!("{error}"));
    Ok(figures)
}

/// A probe that always failed has no times, and shows among the errors.
fn p99(times: Vec<Duration>) -> Duration {
    match times.is_empty() {
        true => Duration::ZERO,
        false => percentile(times, 0.99),
    }
}

/// Repeats the input on a thread of its own. Each round is a new user's, whose limits for the minute
/// and the day are unspent.
async fn make_noise(
    input: &'static Input,
    server: &Arc<Server>,
    slow_link: String,
    spell: Duration,
) -> Result {
    let (server, (done, outcome)) = (server.clone(), tokio::sync::oneshot::channel());
    let rounds = async move || {
        let began = Instant::now();
        while began.elapsed() < spell {
            (input.run)(&NoisyUser::new(&server, &slow_link)?).await?;
        }
        Result::Ok(())
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    std::thread::spawn(move || {
        run_only_when_idle();
        done.send(runtime.block_on(rounds()))
    });
    outcome.await?
}

/// Making the noise must not delay the timed clients, Postgres or Redis, which share its core.
#[cfg(target_os = "linux")]
fn run_only_when_idle() {
    use thread_priority::{NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy};
    let idle = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
    let thread = thread_priority::thread_native_id();
    let _ = thread_priority::set_thread_priority_and_policy(thread, ThreadPriority::Min, idle);
}

#[cfg(not(target_os = "linux"))]
fn run_only_when_idle() {}

/// The server's own peak is exact. Workers come and go, so their memory is sampled.
async fn peak_memory(process: Process, work: impl Future<Output = Result>) -> Result<u64> {
    let mut peak = process.reset_peak()?;
    let sampling = async {
        loop {
            sleep(Duration::from_millis(250)).await;
            let sample = tokio::task::spawn_blocking(move || process.peak_memory());
            peak = peak.max(sample.await?);
        }
    };
    tokio::select! {
        outcome = work => outcome?,
        failure = sampling => return failure,
    }
    Ok(peak.max(process.peak_memory()))
}

pub fn input_names() -> String {
    let names: Vec<_> = INPUTS.iter().map(|input| input.name).collect();
    names.join(", ")
}
