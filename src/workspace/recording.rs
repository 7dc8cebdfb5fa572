//! The second step of a new file: it gets a free name and a row, and counts against the quota.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::OwnedMutexGuard;
use uuid::Uuid;

use super::{FileError, Files, StagedFile, Workspace, whole};
use crate::domain::{FileHandle, Origin, byte_size, take_free_name};
use crate::store::{StoreError, StoredFile};

/// How often a write is tried whose names another replica takes first.
pub const NAMING_ATTEMPTS: usize = 32;

/// The rows that one write is to add to a workspace.
pub struct FilePlan {
    shared: Arc<Files>,
    origin: Origin,
    /// In lower case. These and the two counts include the planned rows.
    taken_names: HashSet<String>,
    files: usize,
    bytes: u64,
    pub rows: Vec<StoredFile>,
}

impl FilePlan {
    /// Plans a row for each new file, or for none. Gives every file as it will be named.
    pub fn add(&mut self, staged_files: &[&StagedFile]) -> Result<Vec<FileHandle>, FileError> {
        let new = || staged_files.iter().filter(|staged| staged.is_new());
        let (files, bytes) = (new().count(), new().map(|new| new.file.size).sum());
        if files > 0 {
            self.check_room(files, bytes)?;
        }
        (self.files, self.bytes) = (self.files + files, self.bytes + bytes);
        Ok(staged_files.iter().map(|file| self.name(file)).collect())
    }

    fn name(&mut self, staged: &StagedFile) -> FileHandle {
        let (mut handle, listed) = (staged.file.clone(), staged.listed);
        if staged.is_new() {
            if listed {
                handle.name = take_free_name(&handle.name, &mut self.taken_names);
            }
            self.rows.push(StoredFile {
                handle: handle.clone(),
                origin: self.origin,
                listed,
            });
        }
        handle
    }

    pub(super) fn check_room(&self, files: usize, bytes: u64) -> Result<(), FileError> {
        let limits = &self.shared.limits;
        let passed = if self.bytes + bytes > limits.max_conversation_bytes {
            let limit = byte_size(limits.max_conversation_bytes);
            format!("{limit} of files (--max-conversation-bytes)")
        } else if self.files + files > limits.max_conversation_files {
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

impl Workspace {
    /// Held from a plan to its write, so that files which come together do not race for their names.
    pub async fn lock_names(&self) -> OwnedMutexGuard<()> {
        self.shared.naming.get(self.conversation).lock_owned().await
    }

    /// Only a tool may take a name that is in use, and only from a file that a tool made.
    pub async fn plan(&self, origin: Origin) -> Result<FilePlan, FileError> {
        let existing = self.shared.store.files(self.conversation).await?;
        let replaceable = |file: &StoredFile| origin == Origin::Tool && file.origin == Origin::Tool;
        let kept = existing.iter().filter(|f| f.listed && !replaceable(f));
        Ok(FilePlan {
            shared: self.shared.clone(),
            origin,
            taken_names: kept.map(|file| file.handle.name.to_lowercase()).collect(),
            files: existing.len(),
            bytes: existing.iter().map(|file| file.handle.size).sum(),
            rows: Vec::new(),
        })
    }

    /// Charges the new files to the quota, and gives the outcome of `write`, which stores their
    /// planned rows. After a conflict they are still staged.
    pub async fn record(
        &self,
        mut staged_files: Vec<&mut StagedFile>,
        write: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<Result<(), StoreError>, FileError> {
        staged_files.retain(|staged| staged.is_new());
        if staged_files.is_empty() {
            return Ok(write.await);
        }
        let bytes = staged_files.iter().map(|new| new.file.size).sum();
        self.shared.quota.charge(&self.caller, bytes).await?;
        let outcome = claim(staged_files, write).await;
        if outcome.is_err() {
            self.shared.quota.refund(&self.caller, bytes).await;
        }
        Ok(outcome)
    }

    /// Adds all of the files, or none, in a write of their own. Gives them as they were named.
    pub async fn add(
        &self,
        staged_files: &mut [StagedFile],
        origin: Origin,
    ) -> Result<Vec<FileHandle>, FileError> {
        if !staged_files.iter().any(StagedFile::is_new) {
            return Ok(staged_files.iter().map(|old| old.file.clone()).collect());
        }
        let _names = self.lock_names().await;
        for _ in 0..NAMING_ATTEMPTS {
            let mut plan = self.plan(origin).await?;
            let named = plan.add(&Vec::from_iter(&*staged_files))?;
            let write = self.shared.store.add_files(self.conversation, &plan.rows);
            let staged_files = staged_files.iter_mut().collect();
            match self.record(staged_files, write).await? {
                Ok(()) => return Ok(named),
                Err(StoreError::Conflict) => {}
                Err(failure) => return Err(failure.into()),
            }
        }
        Err(StoreError::Conflict.into())
    }

    pub async fn add_one(
        &self,
        staged: StagedFile,
        origin: Origin,
    ) -> Result<FileHandle, FileError> {
        Ok(self.add(&mut [staged], origin).await?.swap_remove(0))
    }

    /// Keeps a tool's short reply, unlisted. Like a turn's other text it is counted but never
    /// refused, so that the turn can end.
    pub async fn add_text(&self, name: &str, text: Bytes) -> Result<FileHandle, FileError> {
        let writing = self.write_blob(Uuid::new_v4(), name, None, whole(text), None);
        let mut staged = writing.await?;
        let file = staged.file.clone();
        let rows = [StoredFile {
            handle: file.clone(),
            origin: Origin::Tool,
            listed: false,
        }];
        let write = self.shared.store.add_files(self.conversation, &rows);
        claim(vec![&mut staged], write).await?;
        self.shared.quota.add_text(&self.caller, file.size);
        Ok(file)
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
}

/// Runs `write`, which stores the files' rows. A row may exist even if the write seems to fail, so
/// the bytes stay unless it was refused.
async fn claim(
    mut staged_files: Vec<&mut StagedFile>,
    write: impl Future<Output = Result<(), StoreError>>,
) -> Result<(), StoreError> {
    let take = |new: &mut &mut StagedFile| {
        new.reservation = None;
        new.unclaimed.take()
    };
    let claims: Vec<_> = staged_files.iter_mut().map(take).collect();
    let outcome = write.await;
    if let Err(StoreError::Conflict | StoreError::Gone) = outcome {
        for (staged, claim) in staged_files.into_iter().zip(claims) {
            staged.unclaimed = claim;
        }
    }
    outcome
}
