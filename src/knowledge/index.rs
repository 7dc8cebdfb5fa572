//! The full-text index: an SQLite file that holds nothing which cannot be made again.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest;
use base64::Engine;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Result, TransactionBehavior, params};

use super::hit::Hit;
use super::keys::{Collection, PassageId, term_prefix};
use super::ranking;
use super::terms::{terms, title_terms};
use crate::documents::passages;
use crate::domain::BASE64;

/// Raise this with any change to the schema, the terms or the passages. The file is then made anew.
const FORMAT: i64 = 2;
/// Documents are indexed together until they have this much text.
pub const BATCH_BYTES: usize = 1 << 20;
const SCHEMA: &str = include_str!("schema.sql");

/// Every method blocks. Searches never wait for a write.
pub struct Index {
    path: PathBuf,
    writer: Mutex<Connection>,
    idle_readers: Mutex<Vec<Connection>>,
}

impl Index {
    /// A file that is damaged, or of another format, is replaced by an empty one.
    pub fn open(path: &Path) -> Result<Self> {
        let writer = open_writer(path).or_else(|_| {
            for suffix in ["", "-wal", "-shm"] {
                let mut file = path.as_os_str().to_owned();
                file.push(suffix);
                let _ = std::fs::remove_file(file);
            }
            open_writer(path)
        })?;
        Ok(Self {
            path: path.to_owned(),
            writer: Mutex::new(writer),
            idle_readers: Mutex::default(),
        })
    }

    /// Adds or replaces documents, each a name and a text. An unchanged one costs only its hash.
    pub fn put(&self, collection: Collection, documents: &[(String, String)]) -> Result<()> {
        let mut writer = self.writer.lock();
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let collection = transaction.query_row(
            "INSERT INTO collections (org) VALUES (?1) ON CONFLICT DO UPDATE SET org = org RETURNING id",
            [collection.key()],
            |row| row.get(0),
        )?;
        for (name, text) in documents {
            put_document(&transaction, collection, name, text)?;
        }
        transaction.commit()
    }

    /// Removes the collection's documents that are not among `names`.
    pub fn retain(&self, collection: Collection, names: &HashSet<String>) -> Result<()> {
        let mut writer = self.writer.lock();
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let documents: Vec<(i64, String)> = transaction
            .prepare("SELECT id, name FROM documents WHERE collection = (SELECT id FROM collections WHERE org = ?1)")?
            .query_map([collection.key()], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<Result<_>>()?;
        for (document, _) in documents.iter().filter(|(_, name)| !names.contains(name)) {
            remove_document(&transaction, *document)?;
        }
        transaction.commit()
    }

    /// The hash of each document's text, by its name.
    pub fn hashes(&self, collection: Collection) -> Result<HashMap<String, String>> {
        self.with_snapshot(|snapshot| {
            snapshot
                .prepare_cached("SELECT name, hash FROM documents WHERE collection = (SELECT id FROM collections WHERE org = ?1)")?
                .query_map([collection.key()], |row| Ok((row.get(0)?, row.get(1)?)))?
                .collect()
        })
    }

    fn with_snapshot<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.idle_readers.lock().pop();
        let mut reader = idle.map_or_else(|| Connection::open(&self.path), Ok)?;
        let outcome = read(&*reader.transaction()?);
        self.idle_readers.lock().push(reader);
        outcome
    }

    /// The best passage of each of the best documents that are shared, or are the organization's.
    pub fn search(&self, org: &str, query: &str, limit: usize) -> Result<Vec<Hit>> {
        self.with_snapshot(|snapshot| ranking::search(snapshot, org, query, limit))
    }
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> io::Result<T> {
    let outcome = crate::fairness::blocking(work).await;
    outcome.map_err(io::Error::other)?.map_err(io::Error::other)
}

pub fn hash_of(text: &str) -> String {
    BASE64.encode(digest::digest(&digest::SHA256, text.as_bytes()))
}

fn open_writer(path: &Path) -> Result<Connection> {
    let mut writer = Connection::open(path)?;
    writer.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
         PRAGMA journal_size_limit = 4194304;",
    )?;
    let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let format: i64 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format != FORMAT {
        // This fails on the tables of another format.
        transaction.execute_batch(SCHEMA)?;
        transaction.pragma_update(None, "user_version", FORMAT)?;
    }
    transaction.commit()?;
    Ok(writer)
}

fn put_document(transaction: &Connection, collection: i64, name: &str, text: &str) -> Result<()> {
    let hash = hash_of(text);
    let stored = transaction
        .prepare_cached("SELECT id, hash = ?3 FROM documents WHERE collection = ?1 AND name = ?2")?
        .query_row(params![collection, name, hash], |row| {
            Ok((row.get(0)?, row.get(1)?))
        });
    match stored.optional()? {
        Some((_, true)) => return Ok(()),
        Some((changed, false)) => remove_document(transaction, changed)?,
        None => {}
    }
    let document: i64 = transaction
        .prepare_cached("SELECT COALESCE(MAX(id), 0) + 1 FROM documents")?
        .query_row([], |row| row.get(0))?;
    let title = title_terms(name);
    let mut add_text = transaction.prepare_cached("INSERT INTO passages VALUES (?1, ?2)")?;
    let mut add_terms =
        transaction.prepare_cached("INSERT INTO postings (rowid, terms) VALUES (?1, ?2)")?;
    let (mut count, mut total_length) = (0, 0);
    let prefix = format!(" {}", term_prefix(collection));
    for (_, passage) in passages(text) {
        let body = terms(passage);
        let length = title.len() + body.len();
        let all = title.iter().chain(&body);
        let prefixed: String = all.flat_map(|term| [prefix.as_str(), term]).collect();
        let id = PassageId::new(document, count, length);
        add_text.execute(params![id.0, passage])?;
        add_terms.execute(params![id.0, prefixed])?;
        count += 1;
        total_length += length as i64;
    }
    let mut add =
        transaction.prepare_cached("INSERT INTO documents VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?;
    add.execute(params![
        document,
        collection,
        name,
        hash,
        count,
        total_length
    ])?;
    Ok(())
}

fn remove_document(transaction: &Connection, document: i64) -> Result<()> {
    let ids = [document, document + 1].map(|document| PassageId::new(document, 0, 0).0);
    transaction.execute("DELETE FROM postings WHERE rowid >= ?1 AND rowid < ?2", ids)?;
    transaction.execute("DELETE FROM passages WHERE id >= ?1 AND id < ?2", ids)?;
    transaction.execute("DELETE FROM documents WHERE id = ?1", [document])?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(index: &Index, org: Option<&str>, name: &str, text: &str) {
        index
            .put(
                org.map_or(Collection::Folder, Collection::Stored),
                &[(name.into(), text.into())],
            )
            .unwrap();
    }

    fn found(index: &Index, org: Option<&str>, query: &str) -> Vec<(String, f32)> {
        let hits = index
            .search(org.unwrap_or_default(), query, 9)
            .unwrap()
            .into_iter();
        hits.map(|hit| (hit.passage, hit.score)).collect()
    }

    fn texts(index: &Index, org: Option<&str>, query: &str) -> Vec<String> {
        let hits = found(index, org, query).into_iter();
        hits.map(|(passage, _)| passage).collect()
    }

    #[test]
    fn a_rare_word_outweighs_a_common_one_even_among_two_documents() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(&folder.path().join("index")).unwrap();
        put(&index, None, "1.md", "parcel parcel parcel");
        put(&index, None, "2.md", "parcel damaged wet torn");
        assert_eq!(
            texts(&index, None, "damaged parcels")[0],
            "parcel damaged wet torn"
        );
        assert_eq!(texts(&index, None, "parcels")[0], "parcel parcel parcel");
    }

    #[test]
    fn skipping_the_postings_of_common_words_changes_no_hit() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(&folder.path().join("index")).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut words = |count| {
            let word = |_| format!("w{} ", 3000_f32.powf(random.f32()) as u32);
            (0..count).map(word).collect::<String>()
        };
        let documents: Vec<_> = (0..3000)
            .map(|n| (format!("w{}.{n}", n % 9), words(20 + n % 20)))
            .collect();
        index.put(Collection::Folder, &documents).unwrap();
        for _ in 0..20 {
            let query = format!("w1 w2 {}", words(3));
            let best = |limit| {
                let hits = index.search("", &query, limit).unwrap().into_iter();
                hits.take(3)
                    .map(|hit| (hit.source, hit.score))
                    .collect::<Vec<_>>()
            };
            // When every document is asked for, nothing can be skipped.
            assert_eq!(best(3), best(3000));
        }
    }

    #[test]
    fn another_organization_changes_neither_the_hits_nor_their_scores() {
        let folder = tempfile::tempdir().unwrap();
        let index = Index::open(&folder.path().join("index")).unwrap();
        put(&index, None, "all.md", "refunds take a week or two");
        put(&index, Some("acme"), "own.md", "acme refunds");
        let before = found(&index, Some("acme"), "refund");
        put(&index, Some("other"), "own.md", "secret refunds");
        assert_eq!(before.len(), 2);
        assert_eq!(found(&index, Some("acme"), "refund"), before);
        assert_eq!(
            texts(&index, None, "secret acme refund"),
            ["refunds take a week or two"]
        );
    }

    #[test]
    fn replaced_and_removed_documents_leave_no_trace_and_the_rest_outlasts_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("index");
        std::fs::write(&path, "not a database, but long enough to have a header").unwrap();
        let index = Index::open(&path).unwrap();
        put(&index, None, "kept.md", "kiwi");
        let alone = found(&index, None, "kiwi");
        put(&index, None, "edited.md", "kiwi mango");
        put(&index, None, "edited.md", "kiwi lemon");
        assert_eq!(texts(&index, None, "mango"), [""; 0]);
        assert_eq!(texts(&index, None, "lemon"), ["kiwi lemon"]);
        index
            .retain(Collection::Folder, &["kept.md".to_owned()].into())
            .unwrap();
        drop(index);
        assert_eq!(
            found(&Index::open(&path).unwrap(), None, "kiwi lemon"),
            alone
        );
    }
}
