//! What was made from a file, kept on disk so that the file is parsed once.
//!
//! Nothing here is synced, so a power cut can leave any file short or zeroed. An entry is therefore
//! trusted only by the process that made it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use uuid::Uuid;
use walkdir::WalkDir;

use super::error::Result;
use super::scratch::Scratch;
use super::worker::blocking;
use crate::domain::ConversationId;
use crate::fairness::{KeyLock, KeyedLocks, blocking_for_nobody};

const MAX_IDLE: Duration = Duration::from_secs(3600);
/// A bad file does not cost its full time limit at every call, yet a busy moment is forgiven.
const FAILURE_KEPT: Duration = Duration::from_secs(300);
const SCRATCH_PREFIX: &str = ".tmp";

pub(super) struct Cache {
    dir: PathBuf,
    max_bytes: u64,
    run: Uuid,
    /// An entry's lock is held while it is made.
    locks: KeyedLocks<PathBuf>,
}

/// A cached file and the summary that `make` gave. It is not evicted while this lives.
pub(super) struct Entry<T> {
    pub path: PathBuf,
    pub summary: T,
    _in_use: Arc<KeyLock>,
}

/// Stored beside an entry, or in place of one that could not be made.
#[derive(Serialize, Deserialize)]
struct Record<T> {
    run: Uuid,
    bytes: u64,
    outcome: Result<T>,
}

impl Cache {
    pub fn new(dir: PathBuf, max_bytes: u64) -> Self {
        Self {
            dir,
            max_bytes,
            run: Uuid::new_v4(),
            locks: KeyedLocks::default(),
        }
    }

    /// An empty file that is deleted when dropped.
    pub async fn scratch(&self) -> Result<Scratch> {
        let dir = self.dir.clone();
        blocking(move || Ok(scratch_in(&dir)?)).await
    }

    /// Finds an entry, or has `make` write it to the path that it is given. Callers that want the
    /// same entry wait for the first.
    pub async fn entry<T, F>(
        &self,
        conversation: ConversationId,
        name: String,
        make: impl FnOnce(PathBuf) -> F,
    ) -> Result<Entry<T>>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        F: Future<Output = Result<T>>,
    {
        let dir = self.dir.join(conversation.to_string());
        let path = dir.join(name);
        let lock = self.locks.get(path.clone());
        let making = lock.lock().await;
        let (target, run) = (path.clone(), self.run);
        let summary = match blocking(move || Ok(recall(&target, run))).await? {
            Some(outcome) => outcome?,
            None => {
                let scratch = blocking(move || Ok(scratch_in(&dir)?)).await?;
                let outcome = make(scratch.to_path_buf()).await;
                let target = path.clone();
                blocking(move || keep(scratch, &target, run, outcome)).await?
            }
        };
        drop(making);
        Ok(Entry {
            path,
            summary,
            _in_use: lock,
        })
    }

    pub async fn forget(&self, conversation: ConversationId) {
        let folder = self.dir.join(conversation.to_string());
        let removed = blocking_for_nobody(|| std::fs::remove_dir_all(folder)).await;
        if let Ok(Err(error)) = removed
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(%conversation, %error, "cannot remove cached files");
        }
    }

    pub async fn trim(&self) {
        let in_use = self.locks.in_use();
        let (dir, max_bytes) = (self.dir.clone(), self.max_bytes);
        let _ = blocking_for_nobody(move || evict(&dir, max_bytes, &in_use)).await;
    }
}

fn scratch_in(dir: &Path) -> io::Result<Scratch> {
    fs::create_dir_all(dir)?;
    let file = NamedTempFile::with_prefix_in(SCRATCH_PREFIX, dir)?;
    Ok(Scratch::new(file.into_temp_path()))
}

fn record_path(entry: &Path) -> PathBuf {
    entry.with_added_extension("json")
}

fn recall<T: DeserializeOwned>(entry: &Path, run: Uuid) -> Option<Result<T>> {
    let record_path = record_path(entry);
    let record: Record<T> = serde_json::from_slice(&fs::read(&record_path).ok()?).ok()?;
    if record.run != run {
        return None;
    }
    if record.outcome.is_err() {
        let age = idle_time(&record_path.metadata().ok()?);
        return (age < FAILURE_KEPT).then_some(record.outcome);
    }
    for path in [entry, &record_path] {
        let file = File::options().write(true).open(path).ok()?;
        file.set_modified(SystemTime::now()).ok()?;
    }
    (entry.metadata().ok()?.len() == record.bytes).then_some(record.outcome)
}

fn keep<T: Serialize>(scratch: Scratch, entry: &Path, run: Uuid, outcome: Result<T>) -> Result<T> {
    let bytes = match &outcome {
        Ok(_) => {
            scratch.keep_as(entry)?;
            entry.metadata()?.len()
        }
        Err(error) if error.is_server_fault() => return outcome,
        Err(_) => 0,
    };
    let record = Record {
        run,
        bytes,
        outcome,
    };
    let json = serde_json::to_vec(&record).map_err(io::Error::from)?;
    fs::write(record_path(entry), json)?;
    record.outcome
}

fn idle_time(metadata: &fs::Metadata) -> Duration {
    let idle = metadata.modified().map(|time| time.elapsed());
    idle.ok().and_then(Result::ok).unwrap_or_default()
}

/// Whatever cannot be removed now is met again next time.
fn evict(dir: &Path, max_bytes: u64, in_use: &[PathBuf]) {
    let mut files = Vec::new();
    for entry in WalkDir::new(dir).min_depth(1).into_iter().flatten() {
        match fs::symlink_metadata(entry.path()) {
            Ok(found) if found.is_file() => files.push((idle_time(&found), found.len(), entry)),
            // This fails unless the folder is empty.
            Ok(found) if idle_time(&found) > MAX_IDLE => _ = fs::remove_dir(entry.path()),
            _ => {}
        }
    }
    files.sort_by_key(|(idle, ..)| std::cmp::Reverse(*idle));
    let mut total: u64 = files.iter().map(|(_, bytes, _)| bytes).sum();
    for (idle, bytes, entry) in files {
        let busy = entry
            .file_name()
            .to_string_lossy()
            .starts_with(SCRATCH_PREFIX)
            || in_use.iter().any(|path| path == entry.path());
        let unwanted = idle > MAX_IDLE || (total > max_bytes && !busy);
        if unwanted && fs::remove_file(entry.path()).is_ok() {
            total -= bytes;
        }
    }
}
