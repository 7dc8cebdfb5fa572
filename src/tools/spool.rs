//! A large reply waits in a temporary file, so that parallel calls do not each hold one in memory.

use std::io::{Read, Seek, Write};

use bytes::Bytes;
use futures_util::stream;

use crate::fairness;
use crate::workspace::{FileError, StagedFile, Workspace};

const READ_BYTES: u64 = 1 << 20;

/// A file without a name, which goes when this is dropped.
#[derive(Debug)]
pub struct Spool {
    file: std::fs::File,
    size: u64,
}

impl Spool {
    pub async fn new(workspace: &Workspace) -> Result<Self, FileError> {
        let folder = workspace.shared.cache_dir.clone();
        let file = blocking(move || {
            std::fs::create_dir_all(&folder)?;
            tempfile::tempfile_in(folder)
        });
        Ok(Self {
            file: file.await?,
            size: 0,
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub async fn append(&mut self, bytes: Bytes) -> Result<(), FileError> {
        self.size += bytes.len() as u64;
        let mut file = self.file.try_clone()?;
        blocking(move || file.write_all(&bytes)).await
    }

    /// Runs `read` on the whole file, off the runtime's threads.
    pub async fn read_with<T: Send + 'static>(
        &mut self,
        read: impl FnOnce(std::fs::File) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T, FileError> {
        let mut file = self.file.try_clone()?;
        blocking(move || {
            file.rewind()?;
            read(file)
        })
        .await
    }

    pub async fn into_text(mut self) -> Result<String, FileError> {
        self.read_with(|mut file| {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let text = String::from_utf8(bytes);
            Ok(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
        })
        .await
    }

    pub async fn stage(
        mut self,
        workspace: &Workspace,
        name: &str,
    ) -> Result<StagedFile, FileError> {
        let file = self.read_with(Ok).await?;
        // The last read closes the last handle, which takes milliseconds for a large file.
        drop(self);
        let pieces = stream::try_unfold(file, |file| {
            blocking(move || {
                let mut piece = Vec::with_capacity(READ_BYTES as usize);
                (&file).take(READ_BYTES).read_to_end(&mut piece)?;
                Ok((!piece.is_empty()).then(|| (piece.into(), file)))
            })
        });
        workspace.stage(name, None, Box::pin(pieces)).await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, FileError> {
    let done = fairness::blocking(work).await;
    Ok(done.map_err(std::io::Error::other)??)
}
