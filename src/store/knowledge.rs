//! The documents that were added to the knowledge base while the server ran. An `org` is empty for
//! those that everybody may find.

use uuid::Uuid;

use super::sql::{Statement, sql};
use super::{Store, StoreError};

pub struct KnowledgeDocument {
    pub name: String,
    pub hash: String,
    /// Bytes of the file that was sent.
    pub size: u64,
    pub updated_at: i64,
}

impl Store {
    pub async fn put_knowledge(
        &self,
        org: &str,
        document: &KnowledgeDocument,
        text: &str,
    ) -> Result<(), StoreError> {
        let put = sql!(
            "INSERT INTO knowledge_documents (org, name, hash, size, updated_at, text) VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (org, name) DO UPDATE SET hash = $3, size = $4, updated_at = $5, text = $6",
            org, document.name.as_str(), document.hash.as_str(), document.size, document.updated_at, text
        );
        self.write(vec![new_version(org), put]).await
    }

    /// False when there is no such document.
    pub async fn remove_knowledge(&self, org: &str, name: &str) -> Result<bool, StoreError> {
        let find = sql!(
            "SELECT size FROM knowledge_documents WHERE org = $1 AND name = $2",
            org,
            name
        );
        if self.read_one(find, |_| Ok(())).await?.is_none() {
            return Ok(false);
        }
        let remove = sql!(
            "DELETE FROM knowledge_documents WHERE org = $1 AND name = $2",
            org,
            name
        );
        self.write(vec![new_version(org), remove]).await?;
        Ok(true)
    }

    /// By name, from the first after `after`.
    pub async fn knowledge_documents(
        &self,
        org: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<KnowledgeDocument>, StoreError> {
        let list = sql!(
            "SELECT name, hash, size, updated_at FROM knowledge_documents
             WHERE org = $1 AND name > $2 ORDER BY name LIMIT $3",
            org,
            after,
            limit
        );
        self.read(list, |row| {
            Ok(KnowledgeDocument {
                name: row.take()?,
                hash: row.take()?,
                size: row.take()?,
                updated_at: row.take()?,
            })
        })
        .await
    }

    /// The orgs that have documents, from `first` on, and how many each has.
    pub async fn knowledge_orgs(
        &self,
        first: &str,
        limit: u32,
    ) -> Result<Vec<(String, u64)>, StoreError> {
        let list = sql!(
            "SELECT org, COUNT(*) FROM knowledge_documents WHERE org >= $1 GROUP BY org ORDER BY org LIMIT $2",
            first,
            limit
        );
        self.read(list, |row| Ok((row.take()?, row.take()?))).await
    }

    pub async fn knowledge_text(
        &self,
        org: &str,
        name: &str,
    ) -> Result<Option<String>, StoreError> {
        let find = sql!(
            "SELECT text FROM knowledge_documents WHERE org = $1 AND name = $2",
            org,
            name
        );
        self.read_one(find, |row| row.take()).await
    }

    /// The versions of the org's documents and of everybody's, where there have ever been any.
    pub async fn knowledge_versions(&self, org: &str) -> Result<Vec<(String, Uuid)>, StoreError> {
        let list = sql!(
            "SELECT org, version FROM knowledge_versions WHERE org IN ('', $1)",
            org
        );
        self.read(list, |row| Ok((row.take()?, row.take()?))).await
    }

    pub async fn has_knowledge(&self) -> Result<bool, StoreError> {
        let find = sql!("SELECT org FROM knowledge_versions LIMIT 1");
        Ok(self.read_one(find, |_| Ok(())).await?.is_some())
    }

    /// A document of the same name in `target` is replaced.
    pub async fn copy_knowledge(&self, target: &Self) -> Result<(), StoreError> {
        let orgs = sql!("SELECT org FROM knowledge_versions");
        for org in self.read(orgs, |row| row.take::<String>()).await? {
            for document in self.knowledge_documents(&org, "", u32::MAX).await? {
                let text = self.knowledge_text(&org, &document.name).await?;
                target
                    .put_knowledge(&org, &document, &text.unwrap_or_default())
                    .await?;
            }
        }
        Ok(())
    }
}

fn new_version(org: &str) -> Statement {
    sql!(
        "INSERT INTO knowledge_versions (org, version) VALUES ($1, $2) ON CONFLICT (org) DO UPDATE SET version = $2",
        org,
        Uuid::new_v4()
    )
}
