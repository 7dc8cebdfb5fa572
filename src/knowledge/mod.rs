//! The documents of `--knowledge-dir`, cut into passages and ranked by BM25.

mod index;
mod keys;
mod ranking;
mod terms;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::StreamExt;
use index::Index;
pub use ranking::Hit;
use tokio::sync::{OnceCell, Semaphore};

use crate::domain::{Citation, shorten};
use crate::workspace::Files;

const INDEX_FILE: &str = "knowledge.db";
const SNIPPET_CHARS: usize = 280;
/// Each search holds a thread and a connection.
const SEARCHES_AT_ONCE: usize = 4;
/// Documents are indexed together until they have this much text.
const BATCH_BYTES: usize = 1 << 20;

pub struct Knowledge {
    folder: PathBuf,
    files: Arc<Files>,
    /// Set once the index matches the folder. After a failure the next search tries again.
    index: OnceCell<Arc<Index>>,
    search_permits: Semaphore,
}

impl Knowledge {
    /// Updates the index in the background, so the server starts at once and only searches wait.
    pub fn start(folder: PathBuf, files: Arc<Files>) -> Arc<Self> {
        let knowledge = Arc::new(Self {
            folder,
            files,
            index: OnceCell::new(),
            search_permits: Semaphore::new(SEARCHES_AT_ONCE),
        });
        let indexing = knowledge.clone();
        tokio::spawn(async move {
            if let Err(error) = indexing.index().await {
                tracing::error!(%error, "could not index --knowledge-dir");
            }
        });
        knowledge
    }

    /// The best passage of each of the best documents.
    pub async fn search(&self, query: &str, limit: usize) -> Vec<Hit> {
        let searched = async {
            let (index, query) = (self.index().await?.clone(), query.to_owned());
            let _permit = self.search_permits.acquire().await;
            blocking(move || index.search(None, &query, limit)).await
        };
        let hits = searched.await;
        let hits = hits.inspect_err(|error| tracing::error!(%error, "the knowledge search failed"));
        hits.unwrap_or_default()
    }

    async fn index(&self) -> io::Result<&Arc<Index>> {
        self.index.get_or_try_init(|| self.index_folder()).await
    }

    async fn index_folder(&self) -> io::Result<Arc<Index>> {
        // Beside the cache and not in it, where it could be evicted.
        let file = self.files.cache_dir.with_file_name(INDEX_FILE);
        let folder = self.folder.clone();
        let opening = move || Ok((Arc::new(Index::open(&file)?), documents_in(&folder)));
        let (index, paths) = blocking(opening).await?;
        let extract =
            |path: PathBuf| async move { (self.files.documents.extract_text(&path).await, path) };
        let mut extracted = futures_util::stream::iter(paths).map(extract).buffered(4);
        let (mut names, mut batch, mut batch_bytes) = (HashSet::new(), Vec::new(), 0);
        while let Some((text, path)) = extracted.next().await {
            let name = path.strip_prefix(&self.folder).unwrap_or(&path);
            let name = name.display().to_string();
            match text {
                Ok(text) => {
                    batch_bytes += text.len();
                    names.insert(name.clone());
                    batch.push((name, text));
                }
                Err(error) => {
                    tracing::warn!(source = name, %error, "left out of the knowledge base")
                }
            }
            if batch_bytes >= BATCH_BYTES {
                let (index, batch) = (index.clone(), std::mem::take(&mut batch));
                blocking(move || index.put(None, &batch)).await?;
                batch_bytes = 0;
            }
        }
        blocking(move || {
            index.put(None, &batch)?;
            index.retain(None, &names)?;
            tracing::info!(documents = names.len(), "indexed the knowledge base");
            Ok(index)
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> rusqlite::Result<T> + Send + 'static,
) -> io::Result<T> {
    let outcome = crate::fairness::blocking(work).await;
    outcome.map_err(io::Error::other)?.map_err(io::Error::other)
}

fn documents_in(folder: &Path) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name();
    let hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
    walk.into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !hidden(entry.file_name()))
        .filter_map(|entry| {
            entry
                .inspect_err(|error| tracing::warn!(%error, "left out of the knowledge base"))
                .ok()
        })
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .collect()
}

impl Hit {
    pub fn citation(&self) -> Citation {
        Citation {
            id: self.source.clone(),
            title: self.source.clone(),
            url: None,
            snippet: shorten(&self.passage, SNIPPET_CHARS, "…").into_owned(),
            score: self.score,
        }
    }

    /// The hits as a model reads them.
    pub fn passages(hits: &[Self]) -> String {
        let each = hits
            .iter()
            .map(|hit| format!("From {}:\n{}", hit.source, hit.passage));
        each.collect::<Vec<_>>().join("\n\n")
    }
}
