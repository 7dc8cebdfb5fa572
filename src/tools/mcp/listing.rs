//! Reads all pages of an MCP server's tool list. One malformed entry costs only that tool.

use std::time::Duration;

use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams, Tool};
use rmcp::{Peer, RoleClient, ServiceError};
use serde::Deserialize;
use serde_json::Value;

const MAX_PAGES: usize = 1000;
/// Many servers give a `ttlMs` of 0, which under load would mean a listing for every turn.
const SHORTEST_LIFE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Listing {
    pub entries: Vec<Value>,
    /// How long the server says that the list stays fresh.
    time_to_live: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
    ttl_ms: Option<u64>,
}

impl Listing {
    /// How long the list stays fresh, if the server says.
    pub fn life(&self) -> Option<Duration> {
        self.time_to_live.map(|life| life.max(SHORTEST_LIFE))
    }

    /// Unlike the library's listing, this is never answered from a cache, so it is a health check too.
    pub async fn fetch(peer: &Peer<RoleClient>) -> Result<Self, ServiceError> {
        let (mut listing, mut cursor) = (Self::default(), None);
        for _ in 0..MAX_PAGES {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
            let page = serde_json::to_value(peer.send_request(request).await?);
            let page: Page = page
                .and_then(serde_json::from_value)
                .or(Err(ServiceError::UnexpectedResponse))?;
            listing.entries.extend(page.tools);
            let lives = page.ttl_ms.map(Duration::from_millis).into_iter();
            listing.time_to_live = lives.chain(listing.time_to_live).min();
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(listing);
            }
        }
        Err(ServiceError::ListPaginationExceeded {
            max_pages: MAX_PAGES,
        })
    }
}

/// Leaves out malformed entries, and the tools that are meant only for the server's own interface.
pub fn tools_for_models(server: &str, entries: &[Value]) -> Vec<Tool> {
    let is_for_models = |entry: &&Value| {
        let visibility = entry["_meta"]["ui"]["visibility"].as_array();
        visibility.is_none_or(|readers| readers.iter().any(|reader| reader == "model"))
    };
    let decode = |entry: &Value| {
        let tool = entry["name"].as_str();
        let warn = |error: &serde_json::Error| tracing::warn!(server, tool, %error, "an MCP tool is malformed, and left out");
        Tool::deserialize(entry).inspect_err(warn).ok()
    };
    entries
        .iter()
        .filter(is_for_models)
        .filter_map(decode)
        .collect()
}
