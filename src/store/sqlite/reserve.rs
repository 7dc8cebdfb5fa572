//! Disk space that is kept aside, because on a full disk even a deletion has to be written first.

use std::fs::File;
use std::io;
use std::path::Path;

const FILE_NAME: &str = "reserve";
const FULL_SIZE: u64 = 32 << 20;

pub struct Reserve {
    file: File,
    size: u64,
}

impl Reserve {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .open(folder.join(FILE_NAME))?;
        let size = file.metadata()?.len();
        Ok(Self { file, size })
    }

    pub fn is_short(&self) -> bool {
        self.size < FULL_SIZE
    }

    pub fn release(&mut self) {
        if self.file.set_len(0).is_ok() {
            self.size = 0;
        }
    }

    /// Takes no more than half of the room that there is, so that other writes can go on.
    pub fn refill(&mut self) {
        #[cfg(unix)]
        if self.is_short()
            && let Ok(disk) = rustix::fs::fstatvfs(&self.file)
        {
            let room = disk
                .f_bavail
                .saturating_mul(disk.f_frsize)
                .saturating_add(self.size);
            let (size, flags) = (FULL_SIZE.min(room / 2), rustix::fs::FallocateFlags::empty());
            if size > self.size && rustix::fs::fallocate(&self.file, flags, 0, size).is_ok() {
                self.size = size;
            }
        }
    }
}
