//! Finds and reads the files of a conversation, and removes those of deleted ones.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;

use super::buffers::FileBuffers;
use super::error::FileError;
use super::fetch::Fetcher;
use super::links::Links;
use super::stream::ByteStream;
use crate::blobs::{BlobError, BlobKey, Blobs};
use crate::config::Limits;
use crate::documents::{Documents, Source};
use crate::domain::{ConversationId, FileHandle, safe_name};
use crate::fairness::{CallerKey, KeyedLocks, SyncedFile, blocking};
use crate::quotas::StorageQuota;
use crate::store::Store;
use crate::telemetry::METRICS;

/// What the workspaces of all conversations share.
pub struct Files {
    pub store: Store,
    pub blobs: Blobs,
    pub buffers: FileBuffers,
    pub documents: Documents,
    pub links: Links,
    pub fetcher: Fetcher,
    pub limits: Limits,
    pub quota: Arc<StorageQuota>,
    pub cache_dir: PathBuf,
    pub naming: KeyedLocks<ConversationId>,
}

#[derive(Clone)]
pub struct Workspace {
    pub shared: Arc<Files>,
    pub conversation: ConversationId,
    /// Whose quota new files count against.
    pub(super) caller: CallerKey,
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

    /// Removes what deleted conversations still have. One that fails holds up no other.
    pub async fn finish_deletions(&self) -> Result<(), FileError> {
        let mut rows = Ok(());
        for conversation in self.store.half_deleted().await? {
            rows = rows.and(self.store.remove_rest(conversation).await);
        }
        let mut after = None;
        loop {
            let deleted = self.store.unfinished_deletions(after).await?;
            let Some(last) = deleted.last() else {
                return Ok(rows?);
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
        let mut copy = SyncedFile::new(tokio::fs::File::create(path).await?.into_std().await);
        let mut bytes = self.stream(file, 0..file.size).await?;
        while let Some(chunk) = bytes.next().await {
            let chunk = chunk?;
            let written = blocking(move || copy.write_all(&chunk).map(|()| copy));
            copy = written.await.map_err(std::io::Error::other)??;
        }
        Ok(())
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

    pub(super) fn cache_folder(&self) -> PathBuf {
        self.shared.cache_dir.join(self.conversation.to_string())
    }

    async fn cached_copy(&self, file: &FileHandle) -> Result<PathBuf, FileError> {
        let folder = self.cache_folder();
        let path = folder.join(format!("{}.raw", file.blob));
        let used = path.clone();
        // The cache evicts by the time of the last change.
        let touch = move || {
            let copy = std::fs::File::options().write(true).open(used)?;
            copy.set_modified(std::time::SystemTime::now())?;
            copy.metadata()
        };
        let cached = blocking(touch).await.map_err(std::io::Error::other)?;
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
    pub(super) async fn unless_deleted<T>(
        &self,
        outcome: Result<T, BlobError>,
    ) -> Result<T, FileError> {
        if outcome.is_err()
            && let Ok(None) = self.shared.store.conversation(self.conversation).await
        {
            return Err(FileError::Gone);
        }
        Ok(outcome?)
    }

    pub(super) fn key(&self, file: &FileHandle) -> BlobKey {
        BlobKey(self.conversation, file.blob)
    }
}
