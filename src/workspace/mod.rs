//! A conversation's files, by name: the one place where names, rows and blobs meet.

mod fetch;
mod file_link;
mod images;
mod links;
mod members;
mod saving;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
pub use fetch::{Fetcher, name_in_url};
pub use file_link::FileLink;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
pub use links::{LinkError, Links};
pub use saving::Draft;
use tokio::io::AsyncWriteExt;

use crate::blobs::{BlobError, BlobKey, Blobs};
use crate::config::Limits;
use crate::documents::{DocumentError, Documents, Source};
use crate::domain::{ConversationId, FileHandle, safe_name};
use crate::fairness::CallerKey;
use crate::quotas::{QuotaError, StorageQuota};
use crate::store::{Store, StoreError};
use crate::telemetry::METRICS;

/// Why a file could not be read or saved. The text is fit for a user or a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// No file has this name.
    #[error("there is no file named {0:?}; list_files shows the names")]
    NotFound(String),
    /// The file, or the conversation with it, would pass a limit.
    #[error("{0}")]
    TooLarge(String),
    /// The bytes did not arrive, or are not what they should be.
    #[error("{0}")]
    Unusable(String),
    /// The caller has stored all that they may today.
    #[error("{message}")]
    OverQuota {
        /// Names the limit.
        message: String,
        /// The time until the limit starts anew.
        retry_after: std::time::Duration,
    },
    /// The conversation was deleted.
    #[error("the conversation no longer exists")]
    Gone,
    /// The database or the blob store failed. The cause is in the log.
    #[error("the server's storage failed; try again")]
    Storage,
}

impl FileError {
    fn storage(cause: &dyn std::error::Error) -> Self {
        tracing::error!(%cause, "file storage failed");
        METRICS.storage_errors.inc();
        Self::Storage
    }
}

impl From<StoreError> for FileError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Gone => Self::Gone,
            _ => Self::storage(&error),
        }
    }
}

impl From<QuotaError> for FileError {
    fn from(error: QuotaError) -> Self {
        match error {
            QuotaError::Store(error) => error.into(),
            QuotaError::Reached { retry_after, .. } => Self::OverQuota {
                message: error.to_string(),
                retry_after,
            },
        }
    }
}

impl From<BlobError> for FileError {
    fn from(error: BlobError) -> Self {
        Self::storage(&error)
    }
}

impl From<std::io::Error> for FileError {
    fn from(error: std::io::Error) -> Self {
        Self::storage(&error)
    }
}

impl From<DocumentError> for FileError {
    fn from(error: DocumentError) -> Self {
        match error.is_server_fault() {
            true => Self::storage(&error),
            false => Self::Unusable(error.to_string()),
        }
    }
}

pub type ByteStream = BoxStream<'static, Result<Bytes, FileError>>;

/// What the workspaces of all conversations share.
pub struct Files {
    pub store: Store,
    pub blobs: Blobs,
    pub documents: Documents,
    pub links: Links,
    pub fetcher: Fetcher,
    pub limits: Limits,
    pub quota: Arc<StorageQuota>,
    pub cache_dir: PathBuf,
}

#[derive(Clone)]
pub struct Workspace {
    pub shared: Arc<Files>,
    pub conversation: ConversationId,
    /// Whose quota new files count against.
    caller: CallerKey,
}

impl Files {
    pub fn of(self: &Arc<Self>, conversation: ConversationId) -> Workspace {
        Workspace {
            shared: self.clone(),
            conversation,
            caller: CallerKey::current(),
        }
    }

    /// Removes the bytes of a conversation whose rows are gone, and says whether all of them went.
    pub async fn remove_bytes(&self, conversation: ConversationId) -> bool {
        let removed = self.blobs.delete_all(conversation).await;
        self.documents.forget(conversation).await;
        if let Err(error) = &removed {
            METRICS.storage_errors.inc();
            tracing::error!(%conversation, %error, "could not delete files; will try again");
        }
        removed.is_ok()
    }

    /// Makes sure of the bytes of every deleted conversation. One that fails holds up no other.
    pub async fn finish_deletions(&self) -> Result<(), FileError> {
        let mut after = None;
        loop {
            let deleted = self.store.unfinished_deletions(after).await?;
            let Some(last) = deleted.last() else {
                return Ok(());
            };
            after = Some(*last);
            let remove = |id| async move { self.remove_bytes(id).await.then_some(id) };
            let removals = futures_util::stream::iter(deleted)
                .map(remove)
                .buffer_unordered(8);
            let finished: Vec<_> = removals.filter_map(std::future::ready).collect().await;
            self.store.finish_deletions(&finished).await?;
        }
    }
}

impl Workspace {
    /// Oldest first.
    pub async fn list(&self) -> Result<Vec<FileHandle>, FileError> {
        let stored = self.shared.store.files(self.conversation).await?;
        let listed = stored.into_iter().filter(|file| file.listed);
        Ok(listed.map(|file| file.handle).collect())
    }

    /// Finds a file by the name that it was given, in any letter case. `outer.zip/inner.csv` finds
    /// a member of an archive or e-mail.
    pub async fn find(&self, name: &str) -> Result<FileHandle, FileError> {
        if let Some(member) = self.find_member(name).await? {
            return self.store_member(member).await;
        }
        let wanted = safe_name(name).to_lowercase();
        let mut files = self.list().await?.into_iter();
        let found = files.find(|file| file.name.to_lowercase() == wanted);
        found.ok_or_else(|| FileError::NotFound(safe_name(name)))
    }

    pub async fn read(&self, file: &FileHandle) -> Result<Bytes, FileError> {
        self.unless_deleted(self.shared.blobs.get(self.key(file)).await)
            .await
    }

    pub async fn stream(
        &self,
        file: &FileHandle,
        range: std::ops::Range<u64>,
    ) -> Result<ByteStream, FileError> {
        let bytes = self.shared.blobs.stream(self.key(file), range).await;
        let bytes = self.unless_deleted(bytes).await?;
        Ok(bytes.map(|chunk| Ok(chunk?)).boxed())
    }

    /// The file at a path on this machine, for a parser to read.
    pub async fn source(&self, file: FileHandle) -> Result<Source, FileError> {
        let path = match self.shared.blobs.local_path(self.key(&file)) {
            Some(path) => path,
            None => self.cached_copy(&file).await?,
        };
        Ok(Source {
            conversation: self.conversation,
            file,
            path,
        })
    }

    pub async fn copy_to(
        &self,
        file: &FileHandle,
        path: &std::path::Path,
    ) -> Result<(), FileError> {
        let mut copy = tokio::fs::File::create(path).await?;
        let mut bytes = self.stream(file, 0..file.size).await?;
        while let Some(chunk) = bytes.next().await {
            copy.write_all(&chunk?).await?;
        }
        Ok(copy.flush().await?)
    }

    /// A new, private folder. Whatever a crash leaves in it goes when the conversation does.
    pub async fn scratch_folder(&self) -> Result<PathBuf, FileError> {
        let folder = self.cache_folder().join(uuid::Uuid::new_v4().to_string());
        let mut private = tokio::fs::DirBuilder::new();
        #[cfg(unix)]
        private.mode(0o700);
        private.recursive(true).create(&folder).await?;
        Ok(folder)
    }

    fn cache_folder(&self) -> PathBuf {
        self.shared.cache_dir.join(self.conversation.to_string())
    }

    async fn cached_copy(&self, file: &FileHandle) -> Result<PathBuf, FileError> {
        let folder = self.cache_folder();
        let path = folder.join(format!("{}.raw", file.blob));
        let cached = tokio::fs::metadata(&path).await;
        if !cached.is_ok_and(|cached| cached.len() == file.size) {
            tokio::fs::create_dir_all(&folder).await?;
            let partial = folder.join(format!("{}.part", uuid::Uuid::new_v4()));
            self.copy_to(file, &partial).await?;
            // Without this, a power cut could leave the name without its bytes.
            tokio::fs::File::open(&partial).await?.sync_data().await?;
            tokio::fs::rename(&partial, &path).await?;
        }
        Ok(path)
    }

    /// A deletion takes the blobs from under whoever is using them, which is no failure of the storage.
    async fn unless_deleted<T>(&self, outcome: Result<T, BlobError>) -> Result<T, FileError> {
        if outcome.is_err()
            && let Ok(None) = self.shared.store.conversation(self.conversation).await
        {
            return Err(FileError::Gone);
        }
        Ok(outcome?)
    }

    fn key(&self, file: &FileHandle) -> BlobKey {
        BlobKey(self.conversation, file.blob)
    }
}

pub fn whole(bytes: Bytes) -> impl Stream<Item = Result<Bytes, FileError>> + Send + Unpin {
    futures_util::stream::iter([Ok(bytes)])
}
