//! What HTTP tools and MCP servers share as peers on the network.

use std::collections::BTreeMap;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::config::{ConfigError, Secret};

/// Whether a proxy gives this status for a request that may have reached the server behind it.
/// 520 to 524 are Cloudflare's.
pub fn is_gateway_failure(status: StatusCode) -> bool {
    matches!(status.as_u16(), 502..=504 | 520..=524)
}

/// The parts of a peer's address and headers that its errors must not show to a model or a user.
pub fn private_parts(url: &Url, headers: &BTreeMap<String, Secret>) -> Vec<String> {
    let host = url.host_str().unwrap_or_default();
    let port = url
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    let mut parts = vec![url.to_string(), format!("{host}{port}")];
    parts.extend(
        url.password()
            .into_iter()
            .chain(url.query())
            .map(str::to_owned),
    );
    parts.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    parts.extend(headers.values().map(|secret| secret.0.clone()));
    parts
}

/// The `headers` of the table or entry that `setting` names.
pub fn header_map(
    setting: &str,
    written: &BTreeMap<String, Secret>,
) -> Result<HeaderMap, ConfigError> {
    let mut headers = HeaderMap::new();
    for (header, value) in written {
        let (Ok(name), Ok(mut value)) = (
            HeaderName::try_from(header),
            HeaderValue::try_from(&value.0),
        ) else {
            let setting = format!("{setting}.headers.{header}");
            return Err(ConfigError::new(setting, "is no valid header"));
        };
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}
