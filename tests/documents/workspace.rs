//! A conversation's files, and the `Documents` that reads them.

use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;
use turnwire::documents::{
    DocumentError, Documents, DocumentsConfig, QueryRequest, SaveFormat, Source, sniff,
};
use uuid::Uuid;

pub struct Workspace {
    pub documents: Documents,
    pub sources: Vec<Source>,
    pub conversation: Uuid,
    pub cache_dir: PathBuf,
    dir: TempDir,
}

impl Workspace {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(configure: impl FnOnce(&mut DocumentsConfig)) -> Self {
        let dir = TempDir::with_prefix("odd ?name' ").unwrap();
        let cache_dir = dir.path().join("cache");
        let mut config = DocumentsConfig::new(cache_dir.clone());
        config.worker = Some(env!("CARGO_BIN_EXE_turnwire").into());
        configure(&mut config);
        Self {
            documents: Documents::new(config),
            sources: Vec::new(),
            conversation: Uuid::new_v4(),
            cache_dir,
            dir,
        }
    }

    pub fn add(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> Source {
        let (bytes, blob) = (bytes.as_ref(), Uuid::new_v4());
        let path = self.dir.path().join(blob.to_string());
        std::fs::write(&path, bytes).unwrap();
        let mime_type = sniff(bytes, name, None);
        let file = json!({"name": name, "mime_type": mime_type, "size": bytes.len(), "blob": blob});
        let source = Source {
            conversation: serde_json::from_value(json!(self.conversation)).unwrap(),
            file: serde_json::from_value(file).unwrap(),
            path,
        };
        self.sources.push(source.clone());
        source
    }

    /// Adds the file and gives its first page, or the error's text.
    pub async fn read(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        let source = self.add(name, bytes);
        shown(self.documents.read(&source, 0).await.map(|read| read.text))
    }

    pub async fn query(&self, sql: &str) -> String {
        let output = self
            .documents
            .query(&self.sources, QueryRequest::new(sql))
            .await;
        shown(output.map(|output| output.text))
    }

    pub async fn save(&self, sql: &str, name: &str) -> Vec<u8> {
        let save = Some(SaveFormat::table(name).unwrap());
        let request = QueryRequest {
            save,
            ..QueryRequest::new(sql)
        };
        let output = self.documents.query(&self.sources, request).await;
        std::fs::read(output.unwrap().saved.unwrap()).unwrap()
    }

    pub async fn describe(&self) -> String {
        shown(self.documents.describe_tables(&self.sources).await)
    }

    pub async fn search(&self, query: &str) -> String {
        shown(self.documents.search(&self.sources, query).await)
    }
}

fn shown(outcome: Result<String, DocumentError>) -> String {
    outcome.unwrap_or_else(|error| format!("error: {error}"))
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
