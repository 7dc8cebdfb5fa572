use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use serde_json::json;
use turnwire::documents::{DocumentError, QueryRequest};

use crate::fixtures::{RECURSIVE_PAGE, docx, pdf, pdf_page, pixel_bomb, zip_bomb};
use crate::workspace::{Workspace, assert_has};

const ENDLESS: &str = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)";

#[tokio::test]
async fn a_hostile_file_costs_one_call() {
    let mut workspace = Workspace::new();
    assert_has(
        &workspace.read("a.docx", zip_bomb()).await,
        "unpacks to more than the limit of 2 GiB",
    );
    assert_has(
        &workspace.read("b.pdf", pdf(&[RECURSIVE_PAGE])).await,
        "[Page 1]",
    );
    assert_has(
        &workspace.read("c.pdf", pdf(&[&pdf_page("Fine")])).await,
        "Fine",
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_memory_limit_stops_a_large_job_and_lets_a_small_one_run() {
    let bytes = 128 << 20;
    let mut workspace = Workspace::with(|config| config.memory_limit = bytes);
    let fitted = workspace
        .documents
        .fit_image(pixel_bomb(14_000).into())
        .await;
    assert_eq!(fitted, Err(DocumentError::MemoryLimit { bytes }));
    let hungry = format!(
        "{ENDLESS} SELECT length(group_concat(hex(zeroblob(1000000)))) FROM (SELECT n FROM c LIMIT 100)"
    );
    assert_eq!(
        workspace.query(&hungry).await,
        "error: stopped at the memory limit of 128 MiB"
    );
    assert_eq!(
        workspace.read("a.docx", docx("<w:t>Fine</w:t>")).await,
        "Fine\n"
    );
}

#[tokio::test]
async fn the_time_limits_stop_a_query_and_a_parser() {
    let mut workspace = Workspace::with(|config| {
        config.sql_time_limit = Duration::from_millis(50);
        config.time_limit = Duration::from_millis(1);
    });
    let endless = workspace
        .query(&format!("{ENDLESS} SELECT count(*) FROM c"))
        .await;
    assert_has(&endless, "error: stopped at the time limit of 0.05 s");
    let long = docx(&"<w:p/>".repeat(500_000));
    assert_has(
        &workspace.read("a.docx", long).await,
        "time limit of 0.001 s",
    );
}

#[tokio::test]
async fn a_program_that_is_no_worker_is_told_what_to_call() {
    let mut workspace = Workspace::with(|config| config.worker = None);
    assert_has(
        &workspace.read("a.pdf", pdf(&[""])).await,
        "run_worker_if_asked()",
    );
}

#[test]
fn a_worker_ends_when_its_server_is_gone() {
    let mut worker = Command::new(env!("CARGO_BIN_EXE_turnwire"))
        .arg("--turnwire-document-worker")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let job = json!({
        "sql": format!("{ENDLESS} SELECT count(*) FROM c"),
        "databases": [],
        "files": [],
        "time_limit": Duration::from_secs(30),
        "memory_limit": 0,
    });
    let request = json!({"name": "query", "memory_limit": 1u64 << 40, "head_start": Duration::ZERO, "job": job});
    writeln!(worker.stdin.take().unwrap(), "{request}").unwrap();
    let output = BufReader::new(worker.stdout.take().unwrap());
    assert_eq!(output.lines().count(), 1, "a greeting, and no outcome");
    assert_eq!(worker.wait().unwrap().code(), Some(1));
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_is_parsed_once_by_a_worker_without_the_servers_environment() {
    let dir = tempfile::tempdir().unwrap();
    let (script, log) = (dir.path().join("worker"), dir.path().join("log"));
    let worker = env!("CARGO_BIN_EXE_turnwire");
    let text =
        format!("#!/bin/sh\necho \"start$CARGO_PKG_NAME\" >> {log:?}\nexec {worker:?} \"$@\"\n");
    // Written by another process: a file that this one had open for writing may refuse to run.
    let write = ["-c", "printf %s \"$1\" > \"$0\" && chmod +x \"$0\""];
    assert!(
        Command::new("sh")
            .args(write)
            .arg(&script)
            .arg(text)
            .status()
            .unwrap()
            .success()
    );
    let mut workspace = Workspace::with(|config| config.worker = Some(script));
    let source = workspace.add("a.pdf", pdf(&[&pdf_page("Once")]));
    for page in join_all((0..5).map(|_| workspace.documents.read(&source, 0))).await {
        assert_has(&page.unwrap().text, "Once");
    }
    assert_eq!(fs::read_to_string(log).unwrap(), "start\n");
}

#[tokio::test]
async fn a_table_is_loaded_once_and_only_when_needed() {
    let mut workspace = Workspace::new();
    let source = workspace.add("t.csv", "n\n1\n");
    workspace.add("unused.csv", "n\n1\n");
    let first = workspace.query("SELECT n FROM t").await;
    fs::remove_file(source.path).unwrap();
    assert_eq!(workspace.query("SELECT n FROM t").await, first);
    assert_eq!(
        cached_sizes(&workspace).len(),
        2,
        "one database and its summary"
    );
}

#[tokio::test]
async fn the_cache_drops_what_is_old_or_too_much_and_forgets_on_request() {
    let mut workspace = Workspace::with(|config| config.cache_bytes = 5000);
    workspace.read("a.txt", "a".repeat(3000)).await;
    let dir = workspace.cache_dir.join(workspace.conversation.to_string());
    for (bytes, minutes) in [(100, 61), (4000, 30), (1000, 20)] {
        let file = File::create(dir.join(format!("{bytes}.raw"))).unwrap();
        file.set_len(bytes).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes))
            .unwrap();
    }
    workspace.documents.trim_cache().await;
    assert_eq!(cached_sizes(&workspace)[1..], [1000, 3000]);
    let conversation = workspace.sources[0].conversation;
    workspace.documents.forget(conversation).await;
    assert_eq!(cached_sizes(&workspace), [0; 0]);
}

fn cached_sizes(workspace: &Workspace) -> Vec<u64> {
    let entries = walkdir::WalkDir::new(&workspace.cache_dir)
        .into_iter()
        .flatten();
    let files = entries
        .map(|entry| entry.path().metadata().unwrap())
        .filter(fs::Metadata::is_file);
    let mut sizes: Vec<u64> = files.map(|file| file.len()).collect();
    sizes.sort_unstable();
    sizes
}

#[test]
fn calls_can_move_between_threads() {
    fn is_send(_: impl Send) {}
    let mut workspace = Workspace::new();
    let source = workspace.add("a.txt", "a");
    let (documents, sources) = (&workspace.documents, &workspace.sources);
    is_send(async {
        let _ = documents.read(&source, 0).await;
        let _ = documents.search(sources, "").await;
        let _ = documents.describe_tables(sources).await;
        let _ = documents.query(sources, QueryRequest::new("")).await;
        let _ = documents.extract_text(&source.path).await;
        let _ = documents.fit_image(Default::default()).await;
        documents.trim_cache().await;
    });
}
