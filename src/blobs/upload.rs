//! Writes a blob of any size in bounded memory. Dropped unfinished, it leaves nothing behind.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::BlobError;
use super::abandoned::partial_path;
use super::bucket::Bucket;
use crate::fairness::{BYTES_BETWEEN_SYNCS, pace, write_in_turn};

/// S3 wants 5 MiB at least, and some of its imitators want all parts but the last to be equal.
const BUCKET_PART: usize = 5 << 20;

pub struct Upload {
    store: Arc<dyn ObjectStore>,
    bucket: Option<Bucket>,
    path: Path,
    /// Where the blob will be, when it is a plain file.
    file: Option<PathBuf>,
    part_size: usize,
    waiting: Vec<Bytes>,
    waiting_bytes: usize,
    parts: Option<Box<dyn MultipartUpload>>,
    in_progress: TaskTrackerToken,
}

impl Upload {
    pub(super) fn new(
        store: Arc<dyn ObjectStore>,
        bucket: Option<Bucket>,
        path: Path,
        file: Option<PathBuf>,
        in_progress: TaskTrackerToken,
    ) -> Self {
        Self {
            store,
            bucket,
            path,
            part_size: if file.is_some() {
                BYTES_BETWEEN_SYNCS
            } else {
                BUCKET_PART
            },
            file,
            waiting: Vec::new(),
            waiting_bytes: 0,
            parts: None,
            in_progress,
        }
    }

    /// The latest chunk always waits, so a blob that comes as one chunk can be one write.
    pub async fn write(&mut self, chunk: Bytes) -> Result<(), BlobError> {
        while self.waiting_bytes >= self.part_size {
            self.send_part().await?;
        }
        self.waiting_bytes += chunk.len();
        // A small chunk may be a slice of a large buffer, which keeping it would pin.
        let small = chunk.len() < 32 << 10;
        self.waiting.push(match small {
            true => Bytes::copy_from_slice(&chunk),
            false => chunk,
        });
        Ok(())
    }

    pub async fn finish(mut self) -> Result<(), BlobError> {
        let disk_bytes = self.file.as_ref().map_or(0, |_| self.waiting_bytes);
        if self.parts.is_none() && take_turn(disk_bytes, self.write_whole()).await? {
            return Ok(());
        }
        while self.waiting_bytes > 0 {
            self.send_part().await?;
        }
        if let Some(parts) = &mut self.parts {
            parts.complete().await?;
        }
        self.parts = None;
        Ok(())
    }

    /// False when the blob is too large for one write, which would hold up others.
    async fn write_whole(&mut self) -> Result<bool, BlobError> {
        #[cfg(target_os = "linux")]
        if let (Some(file), [whole]) = (&self.file, self.waiting.as_slice())
            && super::direct::write(file.clone(), whole.clone()).await
        {
            return Ok(true);
        }
        if self.waiting_bytes > BUCKET_PART {
            return Ok(false);
        }
        let whole = self.waiting.iter().cloned().collect();
        self.store.put(&self.path, whole).await?;
        Ok(true)
    }

    async fn send_part(&mut self) -> Result<(), BlobError> {
        let mut room = self.part_size.min(self.waiting_bytes);
        self.waiting_bytes -= room;
        let front = self.waiting.iter_mut().map(|chunk| {
            let taken = chunk.split_to(room.min(chunk.len()));
            room -= taken.len();
            taken
        });
        let part: PutPayload = front.filter(|taken| !taken.is_empty()).collect();
        self.waiting.retain(|chunk| !chunk.is_empty());
        let parts = match &mut self.parts {
            Some(parts) => parts,
            none => none.insert(match &self.bucket {
                Some(bucket) => bucket.begin_upload(&self.path).await?,
                None => self.store.put_multipart(&self.path).await?,
            }),
        };
        let file = self.file.as_deref();
        let disk_bytes = file.map_or(0, |_| part.content_length());
        let write = async {
            parts.put_part(part).await?;
            // Left to the end, the sync of a large file would hold up every other user's commit.
            if let Some(file) = file {
                let partial = tokio::fs::File::open(partial_path(file, 1)).await?;
                partial.sync_data().await?;
            }
            Ok(())
        };
        take_turn(disk_bytes, write).await
    }
}

/// `disk_bytes` are those that go to our own disk.
async fn take_turn<T>(
    disk_bytes: usize,
    write: impl Future<Output = Result<T, BlobError>>,
) -> Result<T, BlobError> {
    pace().await;
    let written = write_in_turn(disk_bytes, write).await;
    written.map_err(std::io::Error::other)?
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut parts) = self.parts.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let tracker = self.in_progress.task_tracker();
            tracker.spawn_on(async move { parts.abort().await }, &runtime);
        }
    }
}
