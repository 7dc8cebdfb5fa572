//! Putting files into a workspace: first the bytes, then the name.

use std::path::Path;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use tokio_util::io::ReaderStream;
use url::Url;
use uuid::Uuid;

use super::{FileError, LinkError, Workspace, whole};
use crate::blobs::{BlobKey, Blobs};
use crate::documents::{SNIFFED_BYTES, sniff};
use crate::domain::{Content, FileHandle, Origin, byte_size, safe_name, take_free_name};
use crate::quotas::Reservation;
use crate::store::{StoreError, StoredFile};

const NAMING_ATTEMPTS: usize = 32;

/// Bytes that are stored but not yet part of the workspace. Dropping this removes them.
pub struct StagedFile {
    /// The name may still get a number when the file is added.
    pub file: FileHandle,
    /// False for a copy that only the model sees.
    pub listed: bool,
    unclaimed: Option<(Blobs, BlobKey)>,
    reservation: Option<Reservation>,
}

impl StagedFile {
    /// Whether these bytes are new to the workspace.
    pub fn is_new(&self) -> bool {
        self.unclaimed.is_some()
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if let Some((blobs, key)) = self.unclaimed.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move { blobs.delete(key).await });
        }
    }
}

impl Workspace {
    /// Stores bytes, and judges their type.
    pub async fn stage(
        &self,
        name: &str,
        declared_type: Option<&str>,
        mut bytes: BoxStream<'_, Result<Bytes, FileError>>,
    ) -> Result<StagedFile, FileError> {
        let name = safe_name(name);
        let key = BlobKey(self.conversation, Uuid::new_v4());
        let mut reservation = self.shared.quota.reserve(&self.caller).await?;
        let mut upload = self.shared.blobs.upload(key);
        let (mut head, mut size) = (Vec::new(), 0);
        while let Some(chunk) = bytes.next().await {
            let chunk = chunk?;
            size += chunk.len() as u64;
            self.check_size(&name, size)?;
            reservation.grow(chunk.len() as u64)?;
            head.extend_from_slice(&chunk[..chunk.len().min(SNIFFED_BYTES - head.len())]);
            self.unless_deleted(upload.write(chunk).await).await?;
        }
        if size == 0 {
            return Err(FileError::Unusable(format!("{name:?} is empty")));
        }
        self.unless_deleted(upload.finish().await).await?;
        Ok(StagedFile {
            file: FileHandle {
                mime_type: sniff(&head, &name, declared_type),
                name,
                size,
                blob: key.1,
            },
            listed: true,
            unclaimed: Some((self.shared.blobs.clone(), key)),
            reservation: Some(reservation),
        })
    }

    /// Stores what a URL holds. One of our own links needs no fetch, and within its own
    /// conversation no copy.
    pub async fn stage_url(
        &self,
        name: &str,
        declared_type: Option<&str>,
        content: Content,
    ) -> Result<StagedFile, FileError> {
        let link = match content {
            Content::Link(link) => link,
            Content::Inline { mime_type, bytes } => {
                let declared = declared_type.unwrap_or(&mime_type);
                return self.stage(name, Some(declared), whole(bytes)).await;
            }
        };
        match self.resolve_own_link(&link).await? {
            Some((home, file)) if home.conversation == self.conversation => Ok(StagedFile {
                file,
                listed: true,
                unclaimed: None,
                reservation: None,
            }),
            Some((home, file)) => {
                let bytes = home.stream(&file, 0..file.size).await?;
                self.stage(name, Some(&file.mime_type), bytes).await
            }
            None => {
                let (served_type, bytes) = self.shared.fetcher.fetch(link).await?;
                self.stage(name, declared_type.or(served_type.as_deref()), bytes)
                    .await
            }
        }
    }

    /// Stores the answer to a request to a host that the operator named, which may be private.
    pub async fn stage_download(
        &self,
        name: &str,
        declared_type: Option<&str>,
        request: reqwest::RequestBuilder,
    ) -> Result<StagedFile, FileError> {
        let (served_type, bytes) = self.shared.fetcher.download(request).await?;
        self.stage(name, declared_type.or(served_type.as_deref()), bytes)
            .await
    }

    /// Stores a file of this machine.
    pub async fn stage_file(&self, name: &str, path: &Path) -> Result<StagedFile, FileError> {
        let bytes = ReaderStream::with_capacity(tokio::fs::File::open(path).await?, 256 << 10);
        self.stage(name, None, bytes.err_into().boxed()).await
    }

    /// `None` for a link that we did not sign.
    pub async fn resolve_own_link(
        &self,
        link: &Url,
    ) -> Result<Option<(Self, FileHandle)>, FileError> {
        let query = link.query().unwrap_or_default();
        let BlobKey(conversation, blob) = match self.shared.links.verify(link.path(), query) {
            Ok(key) => key,
            Err(LinkError::Foreign) => return Ok(None),
            Err(expired) => return Err(FileError::Unusable(expired.to_string())),
        };
        let stored = self.shared.store.file(conversation, blob).await?;
        let deleted = || FileError::Unusable("the linked file was deleted".to_owned());
        let file = stored.ok_or_else(deleted)?.handle;
        Ok(Some((self.shared.of(conversation), file)))
    }

    /// Gives each file a free name and records them all, or none.
    pub async fn add(
        &self,
        staged_files: &mut [&mut StagedFile],
        origin: Origin,
    ) -> Result<(), FileError> {
        let staged_files = staged_files.iter_mut().map(|staged| &mut **staged);
        let mut new: Vec<_> = staged_files.filter(|staged| staged.is_new()).collect();
        if new.is_empty() {
            return Ok(());
        }
        let (quota, bytes) = (
            &self.shared.quota,
            new.iter().map(|new| new.file.size).sum(),
        );
        quota.charge(&self.caller, bytes).await?;
        new.iter_mut().for_each(|new| new.reservation = None);
        let recorded = self.record(&mut new, bytes, origin).await;
        if recorded.is_err() {
            quota.refund(&self.caller, bytes).await;
        }
        recorded
    }

    async fn record(
        &self,
        new: &mut [&mut StagedFile],
        new_bytes: u64,
        origin: Origin,
    ) -> Result<(), FileError> {
        let store = &self.shared.store;
        for _ in 0..NAMING_ATTEMPTS {
            let existing = store.files(self.conversation).await?;
            self.check_conversation_limits(&existing, new.len(), new_bytes)?;
            let named = with_free_names(new, &existing, origin);
            // From here a row may exist even if the write seems to fail, so the bytes must stay.
            let claims: Vec<_> = new.iter_mut().map(|new| new.unclaimed.take()).collect();
            let outcome = store.add_files(self.conversation, &named).await;
            if let Err(StoreError::Conflict | StoreError::Gone) = outcome {
                for (staged, claim) in new.iter_mut().zip(claims) {
                    staged.unclaimed = claim;
                }
            }
            // Somebody took one of the names meanwhile.
            if let Err(StoreError::Conflict) = outcome {
                continue;
            }
            outcome?;
            for (staged, stored) in new.iter_mut().zip(named) {
                staged.file = stored.handle;
            }
            return Ok(());
        }
        Err(StoreError::Conflict.into())
    }

    pub async fn add_one(
        &self,
        mut staged: StagedFile,
        origin: Origin,
    ) -> Result<FileHandle, FileError> {
        self.add(&mut [&mut staged], origin).await?;
        Ok(staged.file.clone())
    }

    pub async fn remove(&self, files: &[FileHandle]) -> Result<(), FileError> {
        let store = &self.shared.store;
        for file in files {
            store.remove_file(self.conversation, file.blob).await?;
            self.shared.blobs.delete(self.key(file)).await?;
            self.shared.quota.refund(&self.caller, file.size).await;
        }
        Ok(())
    }

    /// Refuses a file of a known size before any of it is read.
    pub async fn check_room(&self, name: &str, size: u64) -> Result<(), FileError> {
        self.check_size(&safe_name(name), size)?;
        self.shared.quota.check(&self.caller, size).await?;
        self.check_conversation_limits(&self.shared.store.files(self.conversation).await?, 1, size)
    }

    fn check_size(&self, name: &str, size: u64) -> Result<(), FileError> {
        let limit = self.shared.limits.max_upload;
        if size > limit {
            return Err(FileError::TooLarge(format!(
                "{name:?} is over the limit of {} a file (--max-upload)",
                byte_size(limit)
            )));
        }
        Ok(())
    }

    fn check_conversation_limits(
        &self,
        have: &[StoredFile],
        files: usize,
        bytes: u64,
    ) -> Result<(), FileError> {
        let limits = &self.shared.limits;
        let used: u64 = have.iter().map(|file| file.handle.size).sum();
        let passed = if used + bytes > limits.max_conversation_bytes {
            let limit = byte_size(limits.max_conversation_bytes);
            format!("{limit} of files (--max-conversation-bytes)")
        } else if have.len() + files > limits.max_conversation_files {
            let limit = limits.max_conversation_files;
            format!("{limit} files (--max-conversation-files)")
        } else {
            return Ok(());
        };
        Err(FileError::TooLarge(format!(
            "this conversation would pass its limit of {passed}; start a new one"
        )))
    }
}

/// Only a tool may take a name that is in use, and only from a file that a tool made.
fn with_free_names(
    staged_files: &[&mut StagedFile],
    existing: &[StoredFile],
    origin: Origin,
) -> Vec<StoredFile> {
    let replaceable = |file: &StoredFile| origin == Origin::Tool && file.origin == Origin::Tool;
    let kept = existing.iter().filter(|f| f.listed && !replaceable(f));
    let mut taken = kept.map(|file| file.handle.name.to_lowercase()).collect();
    let mut named = Vec::new();
    for staged in staged_files {
        let (mut handle, listed) = (staged.file.clone(), staged.listed);
        if listed {
            handle.name = take_free_name(&handle.name, &mut taken);
        }
        named.push(StoredFile {
            handle,
            origin,
            listed,
        });
    }
    named
}
