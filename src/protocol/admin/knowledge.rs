//! The documents of the knowledge base.

use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::Citation;
use crate::protocol::view::timestamp;
use crate::store::KnowledgeDocument;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DocumentList {
    pub documents: Vec<ListedDocument>,
    pub next_cursor: Option<String>,
    /// With `query`: what a user of the org would find.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hits: Option<Vec<Citation>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedDocument {
    name: String,
    /// Bytes of the file that was sent.
    size: u64,
    /// RFC 3339.
    updated_at: String,
}

impl From<KnowledgeDocument> for ListedDocument {
    fn from(document: KnowledgeDocument) -> Self {
        Self {
            name: document.name,
            size: document.size,
            updated_at: timestamp(document.updated_at),
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KnowledgeOrgList {
    pub orgs: Vec<KnowledgeOrg>,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct KnowledgeOrg {
    /// `null` for the documents that everybody finds.
    org: Option<String>,
    documents: u64,
}

impl From<(String, u64)> for KnowledgeOrg {
    fn from((org, documents): (String, u64)) -> Self {
        let org = Some(org).filter(|org| !org.is_empty());
        Self { org, documents }
    }
}
