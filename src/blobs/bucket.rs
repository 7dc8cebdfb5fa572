//! What S3 needs beyond a folder: the parts of an unfinished upload stay there unseen until the
//! upload is aborted by its id, and a long download may break.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{
    Error, GetOptions, MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload, PutResult, Result,
    RetryConfig, UploadPart,
};
use parking_lot::Mutex;
use url::Url;

use crate::http_client;

/// While a blob is uploaded in parts, the upload's id is kept at its path under this prefix.
const UPLOADS: &str = "uploads";
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone)]
pub struct Bucket(pub Arc<PrefixStore<AmazonS3>>);

impl Bucket {
    /// The endpoint, region and keys come from the usual `AWS_*` variables.
    pub async fn open(name: &str, prefix: &str) -> Result<Self> {
        let retry = RetryConfig {
            max_retries: 3,
            ..RetryConfig::default()
        };
        let mut s3 = AmazonS3Builder::from_env().with_bucket_name(name);
        let endpoint = s3.get_config_value(&AmazonS3ConfigKey::Endpoint);
        if let Some(endpoint) = endpoint.and_then(|endpoint| Url::parse(&endpoint).ok())
            && http_client::is_loopback(&endpoint)
        {
            // A proxy cannot reach our loopback. The client ignores `HTTP_PROXY` only when it is
            // given a proxy of its own, so it gets one that it never uses.
            s3 = s3
                .with_proxy_url(endpoint)
                .with_proxy_excludes(http_client::LOOPBACK);
        }
        let store = PrefixStore::new(s3.with_retry(retry).build()?, prefix);
        // A wrong bucket or key should stop the start, not the first upload.
        store.put(&Path::from("probe"), "ok".into()).await?;
        Ok(Self(Arc::new(store)))
    }

    pub async fn begin_upload(&self, path: &Path) -> Result<Box<dyn MultipartUpload>> {
        let id = self.0.create_multipart(path).await?;
        self.0.put(&upload_record(path), id.clone().into()).await?;
        Ok(Box::new(Multipart {
            bucket: self.clone(),
            path: path.clone(),
            id,
            parts: Arc::default(),
        }))
    }

    /// Goes on past an object that cannot be deleted, and then gives its error.
    pub async fn delete_under(&self, prefix: &Path) -> Result<()> {
        let aborted = self
            .abort_uploads(&upload_record(prefix), Duration::ZERO)
            .await;
        let paths = self.0.list(Some(prefix)).map_ok(|object| object.location);
        let deletions = self.0.delete_stream(paths.boxed());
        let keep_first_error =
            |outcome: Result<()>, next: Result<Path>| async { outcome.and(next.map(drop)) };
        deletions.fold(aborted, keep_first_error).await
    }

    pub async fn abort_abandoned_uploads(&self) -> Result<()> {
        self.abort_uploads(&UPLOADS.into(), ABANDONED_AFTER).await
    }

    async fn abort_uploads(&self, records: &Path, min_age: Duration) -> Result<()> {
        let (mut records, mut outcome) = (self.0.list(Some(records)), Ok(()));
        while let Some(record) = records.try_next().await? {
            let age = (chrono::Utc::now() - record.last_modified).to_std();
            if age.unwrap_or_default() >= min_age {
                let abort = async {
                    let id = self.0.get(&record.location).await?.bytes().await?;
                    let blob = record.location.parts().skip(1).collect();
                    self.abort(&blob, &String::from_utf8_lossy(&id).into_owned())
                        .await
                };
                outcome = outcome.and(unless_gone(abort.await));
            }
        }
        outcome
    }

    async fn abort(&self, path: &Path, id: &String) -> Result<()> {
        unless_gone(self.0.abort_multipart(path, id).await)?;
        self.0.delete(&upload_record(path)).await
    }

    /// The client's time limit covers a request's whole body, and S3 drops a reader that pauses.
    /// So a response that breaks after giving some bytes is followed by a request for the rest.
    pub fn resuming(
        &self,
        path: Path,
        range: Range<u64>,
        body: BoxStream<'static, Result<Bytes>>,
    ) -> BoxStream<'static, Result<Bytes>> {
        let download = Download {
            bucket: self.clone(),
            path,
            requested_from: range.start,
            rest: range,
            body,
        };
        stream::try_unfold(download, Download::next_chunk).boxed()
    }
}

fn upload_record(path: &Path) -> Path {
    Path::from(format!("{UPLOADS}/{path}"))
}

fn unless_gone(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(Error::NotFound { .. }) => Ok(()),
        outcome => outcome,
    }
}

struct Download {
    bucket: Bucket,
    path: Path,
    requested_from: u64,
    rest: Range<u64>,
    body: BoxStream<'static, Result<Bytes>>,
}

impl Download {
    async fn next_chunk(mut self) -> Result<Option<(Bytes, Self)>> {
        loop {
            match self.body.next().await {
                Some(Ok(chunk)) => {
                    self.rest.start += chunk.len() as u64;
                    return Ok(Some((chunk, self)));
                }
                Some(Err(error)) if self.rest.start == self.requested_from => return Err(error),
                Some(Err(_)) if !self.rest.is_empty() => {
                    let rest = GetOptions::new().with_range(Some(self.rest.clone()));
                    self.body = self
                        .bucket
                        .0
                        .get_opts(&self.path, rest)
                        .await?
                        .into_stream();
                    self.requested_from = self.rest.start;
                }
                _ => return Ok(None),
            }
        }
    }
}

/// Takes one part at a time.
struct Multipart {
    bucket: Bucket,
    path: Path,
    id: String,
    parts: Arc<Mutex<Vec<PartId>>>,
}

impl std::fmt::Debug for Multipart {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

#[async_trait]
impl MultipartUpload for Multipart {
    fn put_part(&mut self, data: PutPayload) -> UploadPart {
        let (store, parts) = (self.bucket.0.clone(), self.parts.clone());
        let (path, id, index) = (self.path.clone(), self.id.clone(), parts.lock().len());
        Box::pin(async move {
            let part = store.put_part(&path, &id, index, data).await?;
            parts.lock().push(part);
            Ok(())
        })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let (store, parts) = (&self.bucket.0, std::mem::take(&mut *self.parts.lock()));
        let completed = store
            .complete_multipart(&self.path, &self.id, parts)
            .await?;
        // A record that stays is removed later, as that of an abandoned upload.
        let _ = store.delete(&upload_record(&self.path)).await;
        Ok(completed)
    }

    async fn abort(&mut self) -> Result<()> {
        self.bucket.abort(&self.path, &self.id).await
    }
}
