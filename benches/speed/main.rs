//! Measures real server processes from outside, as clients see them. Needs Linux and two cores.

mod chart;
mod client;
mod figure;
mod mcp;
mod model;
mod process;
mod report;
mod samples;
mod server;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;

use model::Model;
use process::Cores;
use report::Report;
use workloads::Bench;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs workloads against turnwire and a peer, and prints each figure beside its goal.
#[derive(Parser)]
#[command(name = "speed", after_help = workloads::listing())]
struct Options {
    /// The turnwire binary
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_turnwire"))]
    server: PathBuf,
    /// A smooth-operator-server binary to compare with
    #[arg(long, value_name = "PATH")]
    peer: Option<PathBuf>,
    /// A Python that has the package `tensorzero`, to compare the sse workloads with
    #[arg(long, value_name = "PATH")]
    tensorzero: Option<PathBuf>,
    /// Workloads or groups to run
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        default_value = "compare"
    )]
    only: Vec<String>,
    /// Each figure is the median of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Multiplies the size of each workload
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Where servers keep their data; it should be a real disk
    #[arg(long, value_name = "DIR", default_value = env!("CARGO_TARGET_TMPDIR"))]
    scratch: PathBuf,
    /// Also write every run's figures as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also draw the ratios to the peer as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// The noisy user's inputs [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    inputs: Vec<String>,
    /// How long the soak lasts
    #[arg(long, default_value_t = 10.0)]
    minutes: f64,
    /// A scratch Postgres database for the cluster workloads, without TLS
    #[arg(long, value_name = "URL", requires_all = ["redis_url", "blob_url"])]
    database_url: Option<String>,
    /// A Redis that nothing else uses, for the cluster workloads
    #[arg(long, value_name = "URL")]
    redis_url: Option<String>,
    /// A bucket or folder for the cluster workloads
    #[arg(long, value_name = "URL")]
    blob_url: Option<String>,
    /// Be the MCP server that a workload has turnwire start.
    #[arg(long, hide = true)]
    serve_mcp: bool,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // `cargo test --all-targets` runs benchmarks too, with a server that is not optimized.
    if cfg!(debug_assertions) && !std::env::args().any(|argument| argument == "--bench") {
        eprintln!("skipped: run `cargo bench --bench speed`");
        return ExitCode::SUCCESS;
    }
    let options = Options::parse();
    let outcome = match options.serve_mcp {
        true => mcp::serve_stdio(),
        // All clients share one task, whose budget would otherwise make them wait for each other.
        false => tokio::select! {
            outcome = tokio::task::unconstrained(measure(&options)) => outcome,
            _ = tokio::signal::ctrl_c() => Err("interrupted".into()),
        },
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn measure(options: &Options) -> Result {
    let workloads = workloads::select(&options.only)?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    std::fs::create_dir_all(&options.scratch)?;
    let cores = Cores::claim()?;
    let model = Model::start()?;
    let mut report = Report::new(options.scale);
    for workload in workloads {
        for program in workload.schedule(options) {
            let bench = Bench {
                options,
                program,
                cores,
                model: &model,
            };
            let began = Instant::now();
            let outcome = (workload.run)(&bench).await;
            eprintln!("{} on {program}: {:.1?}", workload.name, began.elapsed());
            report.record(workload.name, program, outcome);
        }
    }
    print!("{report}");
    if let Some(path) = &options.json {
        std::fs::write(path, serde_json::to_vec_pretty(&report)?)?;
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::draw(&report.rows))?;
    }
    match (report.failures.len(), report.missed_requirements()) {
        (0, 0) => Ok(()),
        (0, missed) => Err(format!("{missed} required goals were missed").into()),
        (failed, _) => Err(format!("{failed} runs failed").into()),
    }
}
