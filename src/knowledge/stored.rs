//! Keeps this process's index of each org's documents equal to what the store has.
//!
//! An org is brought up to date when it is searched. So a start waits for nothing, and a change on
//! one replica shows in the very next search on every other.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use uuid::Uuid;

use super::index::{BATCH_BYTES, Index, blocking};
use super::keys::Collection;
use crate::fairness::CallerKey;
use crate::store::Store;

/// The version of an org's documents that the index is known to have. Whoever changes the org's
/// part of the index holds this lock.
type IndexedVersion = Arc<tokio::sync::Mutex<Option<Uuid>>>;

pub(super) struct StoredDocuments {
    store: Store,
    indexed: Mutex<HashMap<String, IndexedVersion>>,
}

impl StoredDocuments {
    pub fn new(store: Store) -> Self {
        Self {
            store,
            indexed: Mutex::default(),
        }
    }

    /// Brings in what has changed for the org, and for everybody.
    pub async fn sync(&self, index: &Arc<Index>, org: &str) -> io::Result<()> {
        let versions = self.store.knowledge_versions(org).await;
        let mut versions = versions.map_err(io::Error::other)?;
        // The index may be left from a database that had documents where this one has none.
        for org in ["", org] {
            if versions.iter().all(|(known, _)| known != org) {
                versions.push((org.to_owned(), Uuid::nil()));
            }
        }
        for (org, version) in versions {
            let indexed = self.version_of(&org);
            let mut indexed = indexed.lock().await;
            if *indexed != Some(version) {
                *indexed = None;
                // Others wait for the lock, so this must not be paced as the caller who came first.
                Box::pin(CallerKey::Server.scope(self.index_changes(index, org))).await?;
                *indexed = Some(version);
            }
        }
        Ok(())
    }

    /// Indexes a document that was just stored, so that no user's search has to.
    pub async fn index_one(
        &self,
        index: &Arc<Index>,
        org: &str,
        document: (String, String),
    ) -> io::Result<()> {
        let indexed = self.version_of(org);
        let mut indexed = indexed.lock_owned().await;
        // Another request may have changed the document since, which the next search will see.
        *indexed = None;
        let (index, org) = (index.clone(), org.to_owned());
        blocking(move || {
            let _indexed = indexed;
            index.put(Collection::Stored(&org), &[document])
        })
        .await
    }

    fn version_of(&self, org: &str) -> IndexedVersion {
        self.indexed
            .lock()
            .entry(org.to_owned())
            .or_default()
            .clone()
    }

    async fn index_changes(&self, index: &Arc<Index>, org: String) -> io::Result<()> {
        let store = &self.store;
        let stored = store
            .knowledge_documents(&org, "", u32::MAX)
            .await
            .map_err(io::Error::other)?;
        let mut known = in_index(index, &org, Index::hashes).await?;
        let (mut batch, mut batch_bytes) = (Vec::new(), 0);
        for (number, document) in (1..).zip(&stored) {
            if known.remove(&document.name).as_ref() != Some(&document.hash)
                && let Some(text) = store
                    .knowledge_text(&org, &document.name)
                    .await
                    .map_err(io::Error::other)?
            {
                batch_bytes += text.len();
                batch.push((document.name.clone(), text));
            }
            if batch_bytes >= BATCH_BYTES || number == stored.len() && !batch.is_empty() {
                let batch = std::mem::take(&mut batch);
                in_index(index, &org, move |index, org| index.put(org, &batch)).await?;
                batch_bytes = 0;
            }
        }
        if !known.is_empty() {
            let names = stored.into_iter().map(|kept| kept.name).collect();
            in_index(index, &org, move |index, org| index.retain(org, &names)).await?;
        }
        Ok(())
    }
}

/// Works on the org's part of the index, off the async runtime.
async fn in_index<T: Send + 'static>(
    index: &Arc<Index>,
    org: &str,
    work: impl FnOnce(&Index, Collection) -> rusqlite::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (index, org) = (index.clone(), org.to_owned());
    blocking(move || work(&index, Collection::Stored(&org))).await
}
