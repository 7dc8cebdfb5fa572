//! A file that reaches the disk as it is written. Hundreds of megabytes that the system flushed all
//! at once, at a time of its own choosing, would hold up every user's commit.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

/// Each commit may wait for this much, and a turn with a tool makes several in a row.
pub const BYTES_BETWEEN_SYNCS: usize = 1 << 20;

#[derive(Debug)]
pub struct SyncedFile {
    file: File,
    unsynced: usize,
}

impl SyncedFile {
    pub fn new(file: File) -> Self {
        Self { file, unsynced: 0 }
    }

    pub fn file(&self) -> &File {
        &self.file
    }
}

impl Write for SyncedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced == BYTES_BETWEEN_SYNCS {
            self.file.sync_data()?;
            self.unsynced = 0;
        }
        let room = BYTES_BETWEEN_SYNCS - self.unsynced;
        let written = self.file.write(&bytes[..room.min(bytes.len())])?;
        self.unsynced += written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for SyncedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_is_written_and_only_the_last_part_is_unsynced() {
        let path = tempfile::NamedTempFile::new().unwrap();
        let mut file = SyncedFile::new(path.reopen().unwrap());
        let bytes = b"ten bytes.".repeat(BYTES_BETWEEN_SYNCS / 4);
        file.write_all(&bytes).unwrap();
        assert_eq!(file.unsynced, BYTES_BETWEEN_SYNCS / 2);
        assert!(std::fs::read(path).unwrap() == bytes);
    }
}
