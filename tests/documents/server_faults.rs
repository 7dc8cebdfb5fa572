//! What goes wrong on the server's side is never blamed on the file.
#![cfg(unix)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use turnwire::documents::{Documents, DocumentsConfig, QueryRequest, SaveFormat};

use crate::fixtures::docx;
use crate::workspace::Workspace;

/// A worker that runs `prelude` in `dir` and then the real worker.
fn wrapped_worker(dir: &Path, prelude: &str) -> PathBuf {
    let worker = env!("CARGO_BIN_EXE_turnwire");
    let text = format!("#!/bin/sh\ncd {dir:?}\n{prelude}\nexec {worker:?} \"$@\"\n");
    // Written by another process: a file that this one had open for writing may refuse to run.
    let write = ["-c", "printf %s \"$0\" > worker && chmod +x worker", &text];
    let written = Command::new("sh").args(write).current_dir(dir).status();
    assert!(written.unwrap().success());
    dir.join("worker")
}

#[tokio::test]
async fn a_worker_that_cannot_start_is_killed_or_cannot_write_is_tried_again() {
    let greeting = concat!("turnwire worker ", env!("CARGO_PKG_VERSION"));
    let killed = format!("echo {greeting}; kill -KILL $$");
    for failure in [
        "exit 1",
        &killed,
        "ulimit -f 0",
        "trap '' XFSZ; ulimit -f 0",
    ] {
        let dir = tempfile::tempdir().unwrap();
        let once = format!("if mkdir failed 2>/dev/null; then {failure}; fi");
        let worker = wrapped_worker(dir.path(), &once);
        let mut workspace = Workspace::with(|config| config.worker = Some(worker));
        let source = workspace.add("a.docx", docx("<w:t>Fine</w:t>"));
        let error = workspace.documents.read(&source, 0).await.unwrap_err();
        assert!(error.is_server_fault(), "{failure}: {error}");
        assert_eq!(
            workspace.documents.read(&source, 0).await.unwrap().text,
            "Fine\n"
        );
    }
}

#[tokio::test]
async fn a_full_disk_is_the_servers_fault_in_every_kind_of_job() {
    let dir = tempfile::tempdir().unwrap();
    let worker = wrapped_worker(dir.path(), "trap '' XFSZ; ulimit -f 0");
    let mut workspace = Workspace::with(|config| config.worker = Some(worker));
    let page = workspace.add("a.html", format!("<p>{}</p>", "word ".repeat(50_000)));
    let (documents, sql) = (&workspace.documents, "SELECT 1 AS n");
    let saving = |name| QueryRequest {
        save: SaveFormat::table(name).ok(),
        ..QueryRequest::new(sql)
    };
    for error in [
        documents.read(&page, 0).await.unwrap_err(),
        documents.query(&[], saving("a.csv")).await.unwrap_err(),
        documents.query(&[], saving("a.xlsx")).await.unwrap_err(),
    ] {
        assert!(error.is_server_fault(), "{error}");
    }
    workspace.add("t.csv", "n\n1\n");
    let described = workspace.describe().await;
    assert!(described.contains("could not use its disk"), "{described}");
}

#[tokio::test]
async fn what_a_power_cut_leaves_in_the_cache_is_parsed_again() {
    let mut workspace = Workspace::new();
    let source = workspace.add("a.txt", "the whole text");
    let folder = workspace.cache_dir.join(workspace.conversation.to_string());
    let entry = folder.join(source.path.with_extension("txt").file_name().unwrap());
    let read = async |documents: &Documents| documents.read(&source, 0).await.unwrap().text;
    assert_eq!(read(&workspace.documents).await, "the whole text");
    assert_eq!(fs::read(&entry).unwrap(), b"the whole text");
    for left in [&b""[..], b"the wh", &[0; 14]] {
        fs::write(&entry, left).unwrap();
        let restarted = Documents::new(DocumentsConfig::new(workspace.cache_dir.clone()));
        assert_eq!(read(&restarted).await, "the whole text");
    }
}

/// macOS answers `EINVAL` to a limit on data, and so does this library.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[tokio::test]
async fn a_system_that_refuses_the_memory_limit_still_parses() {
    const REFUSAL: &str = r#"
        #include <errno.h>
        #include <sys/stat.h>
        int setrlimit64(int resource, const void *limit) {
            mkdir("refused", 0700);
            errno = EINVAL;
            return -1;
        }"#;
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("refuse.c"), REFUSAL).unwrap();
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o", "refuse.so", "refuse.c"]);
    assert!(compile.current_dir(&dir).status().unwrap().success());
    let worker = wrapped_worker(dir.path(), "export LD_PRELOAD=./refuse.so");
    let mut workspace = Workspace::with(|config| config.worker = Some(worker));
    let text = workspace.read("a.docx", docx("<w:t>Fine</w:t>")).await;
    assert_eq!(text, "Fine\n");
    assert!(dir.path().join("refused").exists());
}
