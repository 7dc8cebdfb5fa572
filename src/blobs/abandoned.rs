//! Removes what a crash left half written in a folder.
//!
//! A blob is written as `ID#N` and renamed when it is whole, so no row ever names such a file. A
//! whole blob is never removed for lack of a row: that would make a wrong database cost the files.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::fs::{DirEntry, read_dir, remove_file};
use uuid::Uuid;

/// A write that is under way, also on another replica, touches its file more often than this.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Where a blob lies while it is written. `object_store` numbers its own writes from 1.
pub fn partial_path(blob: &Path, number: u8) -> PathBuf {
    let mut partial = blob.to_owned();
    partial.as_mut_os_string().push(format!("#{number}"));
    partial
}

pub async fn remove(root: &Path) -> io::Result<()> {
    let mut folders = read_dir(root).await?;
    while let Some(folder) = folders.next_entry().await? {
        if !is_id(&folder.file_name().to_string_lossy()) {
            continue;
        }
        match remove_from(&folder.path()).await {
            // The conversation was deleted meanwhile, or a write has just ended.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

async fn remove_from(folder: &Path) -> io::Result<()> {
    let mut files = read_dir(folder).await?;
    while let Some(file) = files.next_entry().await? {
        if is_abandoned(&file).await? {
            remove_file(file.path()).await?;
        }
    }
    Ok(())
}

async fn is_abandoned(file: &DirEntry) -> io::Result<bool> {
    match file.file_name().to_string_lossy().split_once('#') {
        Some((blob, _)) if is_id(blob) => {
            let age = file.metadata().await?.modified()?.elapsed();
            Ok(age.is_ok_and(|age| age > ABANDONED_AFTER))
        }
        _ => Ok(false),
    }
}

fn is_id(name: &str) -> bool {
    Uuid::try_parse(name).is_ok()
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::blobs::{BlobKey, Blobs};
    use crate::domain::ConversationId;

    #[tokio::test]
    async fn only_a_write_that_stopped_long_ago_is_removed() {
        let data = tempfile::tempdir().unwrap();
        let blobs = Blobs::open(None, data.path()).await.unwrap();
        let conversation = ConversationId::random();
        let begin = async |blob| {
            let mut upload = blobs.upload(BlobKey(conversation, blob));
            for _ in 0..2 {
                upload.write(vec![7; 2 << 20].into()).await.unwrap();
            }
            upload
        };
        let files = || {
            let all = walkdir::WalkDir::new(data.path()).min_depth(3).into_iter();
            all.map(|entry| entry.unwrap().into_path())
                .collect::<Vec<_>>()
        };
        let [whole, cut_off, under_way] = [(); 3].map(|()| Uuid::new_v4());
        begin(whole).await.finish().await.unwrap();
        std::mem::forget(begin(cut_off).await);
        for path in files() {
            let file = std::fs::File::options().write(true).open(path).unwrap();
            file.set_modified(SystemTime::now() - ABANDONED_AFTER * 2)
                .unwrap();
        }
        let upload = begin(under_way).await;
        assert_eq!(files().len(), 3);

        blobs.remove_abandoned().await.unwrap();
        upload.finish().await.unwrap();
        assert_eq!(files().len(), 2);
        for blob in [whole, under_way] {
            let bytes = blobs.get(BlobKey(conversation, blob)).await.unwrap();
            assert_eq!(bytes.len(), 4 << 20);
        }
    }
}
