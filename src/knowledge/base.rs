//! The knowledge base: searching it as a user, and changing it as the operator.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::folder::index_folder;
use super::hit::Hit;
use super::index::{Index, blocking, hash_of};
use super::stored::StoredDocuments;
use crate::domain::{byte_size, now_ms, safe_name};
use crate::fairness::{Pool, cores};
use crate::store::{KnowledgeDocument, StoreError};
use crate::workspace::{ByteStream, FileError, Files};

const INDEX_FILE: &str = "knowledge.db";
const SEARCH_WAIT: Duration = Duration::from_secs(30);
/// A document's text is in memory while it is stored and indexed.
const MAX_TEXT_BYTES: usize = 16 << 20;

pub struct Knowledge {
    folder: Option<PathBuf>,
    files: Arc<Files>,
    /// Set once the index matches the folder. After a failure the next search tries again.
    index: OnceCell<Arc<Index>>,
    stored: StoredDocuments,
    /// Stays true once there has been a document, so that agents' tools do not come and go.
    has_documents: AtomicBool,
    /// Other replicas may add the first document.
    is_shared: bool,
    searches: Pool,
}

impl Knowledge {
    /// Indexes the folder in the background, so the server starts at once and only searches wait.
    pub async fn start(
        folder: Option<PathBuf>,
        files: Arc<Files>,
        is_shared: bool,
    ) -> Result<Arc<Self>, StoreError> {
        let knowledge = Arc::new(Self {
            has_documents: (folder.is_some() || files.store.has_knowledge().await?).into(),
            stored: StoredDocuments::new(files.store.clone()),
            index: OnceCell::new(),
            searches: Pool::new("knowledge searches", 4 * cores(), SEARCH_WAIT),
            folder,
            files,
            is_shared,
        });
        if knowledge.folder.is_some() {
            let indexing = knowledge.clone();
            tokio::spawn(async move {
                if let Err(error) = indexing.index().await {
                    tracing::error!(%error, "could not index --knowledge-dir");
                }
            });
        }
        Ok(knowledge)
    }

    /// Whether agents should search at all.
    pub async fn is_in_use(&self) -> bool {
        if !self.is_known_in_use()
            && self.is_shared
            && self.files.store.has_knowledge().await.unwrap_or(false)
        {
            self.has_documents.store(true, Ordering::Relaxed);
        }
        self.is_known_in_use()
    }

    /// As [`Self::is_in_use`] last found.
    pub fn is_known_in_use(&self) -> bool {
        self.has_documents.load(Ordering::Relaxed)
    }

    /// The best passage of each of the best documents that a user of `org` may find.
    pub async fn search(
        &self,
        org: Option<&str>,
        query: &str,
        limit: usize,
    ) -> Result<Vec<Hit>, FileError> {
        let org = org.unwrap_or_default().to_owned();
        let current = async {
            let index = self.index().await?;
            self.stored.sync(index, &org).await.map(|()| index.clone())
        };
        let late = |_| io::Error::other("the documents are still being indexed");
        let index = timeout(SEARCH_WAIT, current).await.map_err(late)??;
        let query = query.to_owned();
        let hits = self
            .searches
            .blocking(move || index.search(&org, &query, limit))
            .await;
        Ok(hits.map_err(io::Error::other)?.map_err(io::Error::other)?)
    }

    /// Adds or replaces a document. Without an `org`, everybody finds it.
    pub async fn put(
        &self,
        org: Option<&str>,
        name: &str,
        bytes: ByteStream,
    ) -> Result<KnowledgeDocument, FileError> {
        let (size, text) = self.read(name, bytes).await?;
        let (org, name) = (org.unwrap_or_default(), name.to_owned());
        let document = KnowledgeDocument {
            name: name.clone(),
            hash: hash_of(&text),
            size,
            updated_at: now_ms(),
        };
        self.has_documents.store(true, Ordering::Relaxed);
        self.files
            .store
            .put_knowledge(org, &document, &text)
            .await?;
        self.stored
            .index_one(self.index().await?, org, (name, text))
            .await?;
        Ok(document)
    }

    /// False when there is no such document.
    pub async fn remove(&self, org: Option<&str>, name: &str) -> Result<bool, FileError> {
        let org = org.unwrap_or_default();
        let removed = self.files.store.remove_knowledge(org, name).await?;
        self.stored.sync(self.index().await?, org).await?;
        Ok(removed)
    }

    /// By name, from the first after `after`.
    pub async fn list(
        &self,
        org: Option<&str>,
        after: &str,
        limit: u32,
    ) -> Result<Vec<KnowledgeDocument>, StoreError> {
        self.files
            .store
            .knowledge_documents(org.unwrap_or_default(), after, limit)
            .await
    }

    /// The orgs that have documents, from `first` on, and how many each has. Everybody's is empty.
    pub async fn orgs(&self, first: &str, limit: u32) -> Result<Vec<(String, u64)>, StoreError> {
        self.files.store.knowledge_orgs(first, limit).await
    }

    /// The file's size and its text.
    async fn read(&self, name: &str, mut bytes: ByteStream) -> Result<(u64, String), FileError> {
        let parent = self.files.cache_dir.clone();
        let making =
            move || std::fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(parent));
        let scratch = tokio::task::spawn_blocking(making)
            .await
            .map_err(io::Error::other)??;
        let path = scratch.path().join(safe_name(name));
        let (mut file, mut size) = (tokio::fs::File::create(&path).await?, 0);
        while let Some(chunk) = bytes.next().await {
            let chunk = chunk?;
            size += chunk.len() as u64;
            self.files.check_size(name, size)?;
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        let text = self.files.documents.extract_text(&path).await;
        crate::fairness::clean_up(|| drop(scratch));
        // Postgres cannot store a NUL, and the stored text must be the one that is hashed.
        match text?.replace('\0', " ") {
            text if text.trim().is_empty() => {
                Err(FileError::Unusable(format!("{name:?} holds no text")))
            }
            text if text.len() > MAX_TEXT_BYTES => Err(FileError::TooLarge(format!(
                "{name:?} is over the limit of {} of text a document",
                byte_size(MAX_TEXT_BYTES as u64)
            ))),
            text => Ok((size, text)),
        }
    }

    async fn index(&self) -> io::Result<&Arc<Index>> {
        let open = async || {
            // The file lies beside the cache, since inside it could be evicted.
            let file = self.files.cache_dir.with_file_name(INDEX_FILE);
            let index = Arc::new(blocking(move || Index::open(&file)).await?);
            index_folder(index.clone(), self.folder.as_deref(), &self.files.documents).await?;
            Ok(index)
        };
        self.index.get_or_try_init(|| Box::pin(open())).await
    }
}
