//! The bytes of files, in a folder or a bucket. A blob never changes once it is written.

mod abandoned;
mod bucket;
#[cfg(target_os = "linux")]
mod direct;
mod error;
mod recent;
mod upload;

use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bucket::Bucket;
use bytes::Bytes;
pub use error::BlobError;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{GetOptions, GetResultPayload, ObjectStore, ObjectStoreExt};
use tokio_util::task::TaskTracker;
pub use upload::Upload;
use url::Url;
use uuid::Uuid;

use crate::domain::ConversationId;
use crate::fairness::{blocking_for_nobody, pay_for_received, read_in_pieces};

#[derive(Debug, Clone, Copy)]
pub struct BlobKey(pub ConversationId, pub Uuid);

impl BlobKey {
    fn path(self) -> Path {
        Path::from(format!("{}/{}", self.0, self.1))
    }
}

#[derive(Clone)]
pub struct Blobs {
    store: Arc<dyn ObjectStore>,
    /// Set when the blobs are plain files.
    folder: Option<PathBuf>,
    /// Set when they are not.
    bucket: Option<Bucket>,
    recent: Arc<recent::RecentWrites>,
    uploads: TaskTracker,
}

impl Blobs {
    /// The store that `url` names, or else the one in the data folder.
    pub async fn open(url: Option<&Url>, data_dir: &std::path::Path) -> Result<Self, BlobError> {
        match url {
            Some(url) => Self::at_url(url).await,
            None => Self::in_folder(data_dir.join("blobs")).await,
        }
    }

    async fn in_folder(folder: PathBuf) -> Result<Self, BlobError> {
        tokio::fs::create_dir_all(&folder).await?;
        let folder = tokio::fs::canonicalize(folder).await?;
        let store = LocalFileSystem::new_with_prefix(&folder)?.with_fsync(true);
        Ok(Self {
            store: Arc::new(store),
            folder: Some(folder),
            bucket: None,
            recent: Arc::default(),
            uploads: TaskTracker::new(),
        })
    }

    async fn at_url(url: &Url) -> Result<Self, BlobError> {
        match (url.scheme(), url.host_str()) {
            ("file", _) => Self::in_folder(url.to_file_path().or(Err(BlobError::Url))?).await,
            ("s3", Some(name)) => {
                let bucket = Bucket::open(name, url.path()).await?;
                Ok(Self {
                    store: bucket.0.clone(),
                    folder: None,
                    bucket: Some(bucket),
                    recent: Arc::default(),
                    uploads: TaskTracker::new(),
                })
            }
            _ => Err(BlobError::Url),
        }
    }

    /// The endpoint, bucket and prefix that `url` stands for. `None` for a folder.
    pub fn bucket_address(url: &Url) -> Option<String> {
        let s3 = object_store::aws::AmazonS3Builder::from_env();
        let endpoint = s3.get_config_value(&object_store::aws::AmazonS3ConfigKey::Endpoint);
        (url.scheme() == "s3").then(|| format!("{url} {}", endpoint.unwrap_or_default()))
    }

    pub fn upload(&self, key: BlobKey) -> Upload {
        Upload::new(
            self.store.clone(),
            self.bucket.clone(),
            key.path(),
            self.local_path(key),
            self.uploads.token(),
        )
    }

    /// Returns when no upload is being written or aborted.
    pub async fn uploads_ended(&self) {
        self.uploads.close();
        self.uploads.wait().await;
    }

    /// Spares the next [`Self::get`] of this blob its read.
    pub fn cache_for_next_read(&self, key: BlobKey, bytes: Bytes) {
        self.recent.put(key.1, bytes);
    }

    pub async fn get(&self, key: BlobKey) -> Result<Bytes, BlobError> {
        if let Some(bytes) = self.recent.take(key.1) {
            return Ok(bytes);
        }
        let found = self.store.get(&key.path()).await?;
        let Some(bucket) = &self.bucket else {
            return pay_for_received(found.bytes().await?).await;
        };
        let size = found.meta.size;
        let body = bucket.resuming(key.path(), 0..size, found.into_stream());
        let body = body.and_then(pay_for_received).boxed();
        Ok(object_store::collect_bytes(body, Some(size)).await?)
    }

    pub async fn stream(
        &self,
        key: BlobKey,
        range: Range<u64>,
    ) -> Result<BoxStream<'static, Result<Bytes, BlobError>>, BlobError> {
        if range.is_empty() {
            return Ok(futures_util::stream::empty().boxed());
        }
        let options = GetOptions::new().with_range(Some(range.clone()));
        let found = self.store.get_opts(&key.path(), options).await?;
        Ok(match (found.payload, &self.bucket) {
            (GetResultPayload::Stream(body), Some(bucket)) => bucket
                .resuming(key.path(), found.range, body)
                .and_then(pay_for_received)
                .err_into()
                .boxed(),
            (GetResultPayload::Stream(body), None) => body.err_into().boxed(),
            // The library's own stream goes to the blocking pool for every 8 KiB.
            (GetResultPayload::File(mut file, _), _) => {
                file.seek(SeekFrom::Start(range.start))?;
                read_in_pieces(file, range.end - range.start)
                    .err_into()
                    .boxed()
            }
        })
    }

    /// Where the blob is on this machine, if it is.
    pub fn local_path(&self, key: BlobKey) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(key.path().as_ref()))
    }

    pub async fn delete(&self, key: BlobKey) -> Result<(), BlobError> {
        Ok(self.store.delete(&key.path()).await?)
    }

    /// Removes the writes that a crash cut off long ago.
    pub async fn remove_abandoned(&self) -> Result<(), BlobError> {
        if let Some(folder) = &self.folder {
            abandoned::remove(folder).await?;
        }
        if let Some(bucket) = &self.bucket {
            bucket.abort_abandoned_uploads().await?;
        }
        Ok(())
    }

    /// Removes half-written blobs too.
    pub async fn delete_all(&self, conversation: ConversationId) -> Result<(), BlobError> {
        let prefix = conversation.to_string();
        if let Some(bucket) = &self.bucket {
            bucket.delete_under(&Path::from(prefix.as_str())).await?;
        }
        let Some(folder) = &self.folder else {
            return Ok(());
        };
        // The system takes tens of milliseconds to free a large file.
        let remove = async || {
            let folder = folder.join(&prefix);
            blocking_for_nobody(|| std::fs::remove_dir_all(folder)).await?
        };
        let removed = match remove().await {
            // An upload that was under way has just added its file.
            Err(error) if error.kind() == std::io::ErrorKind::DirectoryNotEmpty => remove().await,
            removed => removed,
        };
        match removed {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Copies a blob of `size` bytes into another store.
    pub async fn copy_to(&self, target: &Self, key: BlobKey, size: u64) -> Result<(), BlobError> {
        let (mut bytes, mut upload) = (self.stream(key, 0..size).await?, target.upload(key));
        while let Some(chunk) = bytes.try_next().await? {
            upload.write(chunk).await?;
        }
        upload.finish().await
    }
}
