//! The list of workloads, and what each run is given.

mod access;
mod admin;
mod attachments;
mod cluster;
mod features;
mod file_tools;
mod following;
mod gateway;
mod large_files;
mod load;
mod long_prompt;
mod memory;
mod noisy;
mod soak;
mod sse;
mod stored;
mod streaming;
mod tools;

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use tempfile::TempDir;

use crate::figure::Figure;
use crate::model::Model;
use crate::process::Cores;
use crate::server::{Launch, Program};
use crate::{Options, Result};

type Figures = Result<Vec<Figure>>;

pub struct Workload {
    pub name: &'static str,
    group: &'static str,
    pub run: for<'a> fn(&'a Bench<'a>) -> LocalBoxFuture<'a, Figures>,
}

macro_rules! workload {
    ($group:literal, $name:literal, $run:path) => {
        Workload {
            name: $name,
            group: $group,
            run: |bench| Box::pin($run(bench)),
        }
    };
}

static WORKLOADS: &[Workload] = &[
    workload!("compare", "burst", streaming::burst),
    workload!("compare", "first-token", streaming::first_token),
    workload!("compare", "paced", streaming::paced),
    workload!("compare", "attachments", attachments::in_frames),
    workload!("compare", "fragments", attachments::in_fragments),
    workload!("compare", "long", streaming::long_conversations),
    workload!("compare", "idle", memory::idle_sockets),
    workload!("compare", "stalled", memory::stalled_readers),
    workload!("sse", "sse-burst", sse::burst),
    workload!("sse", "sse-paced", sse::paced),
    workload!("sse", "long-prompt", long_prompt::over_tls),
    workload!("wide", "slow-disk", streaming::slow_disk),
    workload!("wide", "start", stored::empty_folder),
    workload!("wide", "providers", streaming::providers),
    workload!("wide", "connect", access::connecting),
    workload!("wide", "jwt", access::turns_with_tokens),
    workload!("wide", "replay", following::replay),
    workload!("wide", "tabs", following::tabs),
    workload!("wide", "http-tool", tools::over_http),
    workload!("wide", "mcp-tool", tools::over_mcp),
    workload!("wide", "knowledge", tools::knowledge),
    workload!("wide", "file-types", file_tools::reading),
    workload!("wide", "file-tools", file_tools::others),
    workload!("wide", "transfer", large_files::transfer),
    workload!("wide", "tables", large_files::tables),
    workload!("wide", "http-turns", features::chats::over_http),
    workload!("wide", "backend", features::app_calls::from_a_backend),
    workload!("cluster", "cluster-burst", cluster::burst),
    workload!("cluster", "crossing", cluster::crossing),
    workload!("cluster", "replicas", cluster::operations),
    workload!("noisy", "noisy-sqlite", noisy::on_sqlite),
    workload!("noisy", "noisy-postgres", noisy::on_postgres),
    workload!("noisy", "noisy-slow-disk", noisy::on_a_slow_disk),
    workload!("slow", "history", stored::large_folder),
    workload!("slow", "admin-sqlite", admin::on_sqlite),
    workload!("slow", "admin-postgres", admin::on_postgres),
    workload!("slow", "org-knowledge", tools::knowledge_of_orgs),
    workload!("slow", "soak", soak::growing),
    workload!("slow", "steady-soak", soak::steady),
];

impl Workload {
    /// The program of each run. They alternate, so that a noisy spell of the machine hits both.
    pub fn schedule(&self, options: &Options) -> Vec<Program> {
        let has_peer_figures = self.group == "compare" || self.name == "cluster-burst";
        let has_peer = match self.group {
            "sse" => options.tensorzero.is_some(),
            _ => has_peer_figures && options.peer.is_some(),
        };
        let programs: &[Program] = match has_peer {
            true => &[Program::Turnwire, Program::Peer],
            false => &[Program::Turnwire],
        };
        programs.repeat(if matches!(self.group, "noisy" | "slow") {
            1
        } else {
            options.runs as usize
        })
    }
}

pub fn select(names: &[String]) -> Result<Vec<&'static Workload>> {
    let is_named =
        |workload: &Workload, name: &str| workload.name == name || workload.group == name;
    if let Some(unknown) = names
        .iter()
        .find(|name| !WORKLOADS.iter().any(|each| is_named(each, name)))
    {
        return Err(format!("there is no workload `{unknown}`\n{}", listing()).into());
    }
    Ok(WORKLOADS
        .iter()
        .filter(|each| names.iter().any(|name| is_named(each, name)))
        .collect())
}

pub fn listing() -> String {
    let line = |group: &[Workload]| {
        let names: Vec<_> = group.iter().map(|workload| workload.name).collect();
        format!("\n  {}: {}", group[0].group, names.join(", "))
    };
    let groups: String = WORKLOADS
        .chunk_by(|a, b| a.group == b.group)
        .map(line)
        .collect();
    let inputs = noisy::input_names();
    format!(
        "Groups and their workloads (noisy and slow ones take minutes, and run once):{groups}\n\nThe noisy user's inputs: {inputs}"
    )
}

/// One run of a workload on one program.
pub struct Bench<'a> {
    pub options: &'a Options,
    pub program: Program,
    pub cores: Cores,
    pub model: &'a Model,
}

impl Bench<'_> {
    fn scaled(&self, size: usize) -> usize {
        ((size as f64 * self.options.scale).round() as usize).max(1)
    }

    fn folder(&self) -> Result<Arc<TempDir>> {
        Ok(Arc::new(TempDir::new_in(
            self.options.scratch.canonicalize()?,
        )?))
    }

    /// The program on its defaults, in a new folder.
    fn server(&self) -> Result<Launch> {
        self.server_in(self.folder()?)
    }

    /// `strace` stops the server only at its syncs, and holds each one back for 5 ms.
    fn server_on_slow_disk(&self) -> Result<Launch> {
        const STRACE: &str = "strace -D -f -qq --seccomp-bpf -o /dev/null -e trace=fsync,fdatasync \
            -e inject=fsync,fdatasync:delay_exit=5000";
        let wrapper: Vec<_> = STRACE.split_whitespace().collect();
        self.launch(&wrapper, &self.model.url(), self.folder()?)
    }

    fn server_in(&self, folder: Arc<TempDir>) -> Result<Launch> {
        self.launch(&[], &self.model.url(), folder)
    }

    fn launch(&self, wrapper: &[&str], model_url: &str, folder: Arc<TempDir>) -> Result<Launch> {
        let binary = match (self.program, &self.options.peer) {
            (Program::Peer, Some(peer)) => peer,
            _ => &self.options.server,
        };
        Launch::new(
            self.program,
            binary,
            self.cores.server,
            wrapper,
            model_url,
            folder,
        )
    }
}
