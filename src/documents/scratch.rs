//! A file that a worker fills, and that goes when it has been used.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::fairness::clean_up;

#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    file: Option<TempPath>,
}

impl Scratch {
    pub(super) fn new(file: TempPath) -> Self {
        Self {
            path: file.to_path_buf(),
            file: Some(file),
        }
    }

    /// Moves the file to `target`, where it stays. Blocks.
    pub(super) fn keep_as(mut self, target: &Path) -> std::io::Result<()> {
        (self.file.take()).map_or(Ok(()), |file| Ok(file.persist(target)?))
    }
}

impl Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for Scratch {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(file) = self.file.take() {
            clean_up(|| drop(file));
        }
    }
}
