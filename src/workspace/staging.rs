//! The first step of a new file: its bytes are stored, under no name yet.

use std::path::Path;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use url::Url;
use uuid::Uuid;

use super::stream::of_file;
use super::{FileError, Files, LinkError, Workspace, whole};
use crate::blobs::{BlobKey, Blobs};
use crate::documents::{SNIFFED_BYTES, sniff};
use crate::domain::{Content, FileHandle, Origin, byte_size, safe_name};
use crate::quotas::Reservation;
use crate::store::StoredFile;

/// Bytes that are stored but not yet part of the workspace. Dropping this removes them.
pub struct StagedFile {
    /// The name may still get a number when the file is added.
    pub file: FileHandle,
    /// False for a copy that only the model sees.
    pub listed: bool,
    pub(super) unclaimed: Option<(Blobs, BlobKey)>,
    pub(super) reservation: Option<Reservation>,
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
        bytes: BoxStream<'_, Result<Bytes, FileError>>,
    ) -> Result<StagedFile, FileError> {
        self.stage_as(Uuid::new_v4(), name, declared_type, bytes)
            .await
    }

    /// `blob` must be new.
    pub(super) async fn stage_as(
        &self,
        blob: Uuid,
        name: &str,
        declared_type: Option<&str>,
        bytes: BoxStream<'_, Result<Bytes, FileError>>,
    ) -> Result<StagedFile, FileError> {
        let reservation = self.shared.quota.reserve(&self.caller).await?;
        self.write_blob(blob, name, declared_type, bytes, Some(reservation))
            .await
    }

    /// Without a reservation, the quota does not hold the bytes back.
    pub(super) async fn write_blob(
        &self,
        blob: Uuid,
        name: &str,
        declared_type: Option<&str>,
        mut bytes: BoxStream<'_, Result<Bytes, FileError>>,
        mut reservation: Option<Reservation>,
    ) -> Result<StagedFile, FileError> {
        let (name, key) = (safe_name(name), BlobKey(self.conversation, blob));
        let mut upload = self.shared.blobs.upload(key);
        let (mut head, mut size) = (Vec::new(), 0);
        while let Some(chunk) = bytes.next().await {
            let chunk = chunk?;
            size += chunk.len() as u64;
            self.shared.check_size(&name, size)?;
            if let Some(reservation) = &mut reservation {
                reservation.grow(chunk.len() as u64)?;
            }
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
                blob,
            },
            listed: true,
            unclaimed: Some((self.shared.blobs.clone(), key)),
            reservation,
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
            // Tools find files by name, and a file that was replaced has none.
            Some((home, stored)) if home.conversation == self.conversation && stored.listed => {
                Ok(StagedFile {
                    file: stored.handle,
                    listed: true,
                    unclaimed: None,
                    reservation: None,
                })
            }
            Some((home, StoredFile { handle: file, .. })) => {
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
        self.stage(name, None, of_file(path).await?).await
    }

    /// `None` for a link that we did not sign.
    pub async fn resolve_own_link(
        &self,
        link: &Url,
    ) -> Result<Option<(Self, StoredFile)>, FileError> {
        let query = link.query().unwrap_or_default();
        let BlobKey(conversation, blob) = match self.shared.links.verify(link.path(), query) {
            Ok(key) => key,
            // An edit in a tab that has long been open sends the links that it was once given.
            Err(LinkError::Expired(key)) if key.0 == self.conversation => key,
            Err(LinkError::Foreign) => return Ok(None),
            Err(expired) => return Err(FileError::Unusable(expired.to_string())),
        };
        let stored = self.shared.store.file(conversation, blob).await?;
        let deleted = || FileError::Unusable("the linked file was deleted".to_owned());
        Ok(Some((
            self.shared.of(conversation),
            stored.ok_or_else(deleted)?,
        )))
    }

    /// Refuses a file of a known size before any of it is read.
    pub async fn check_room(&self, name: &str, size: u64) -> Result<(), FileError> {
        self.shared.check_size(&safe_name(name), size)?;
        self.shared.quota.check(&self.caller, size).await?;
        self.plan(Origin::Upload).await?.check_room(1, size)
    }
}

impl Files {
    pub fn check_size(&self, name: &str, size: u64) -> Result<(), FileError> {
        let limit = self.limits.max_upload;
        if size > limit {
            return Err(FileError::TooLarge(format!(
                "{name:?} is over the limit of {} a file (--max-upload)",
                byte_size(limit)
            )));
        }
        Ok(())
    }
}
