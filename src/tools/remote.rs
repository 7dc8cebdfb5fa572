//! What HTTP tools, APIs and MCP servers share as peers on the network.

use std::collections::BTreeMap;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::output::ToolOutput;
use crate::config::{ConfigError, Secret};
use crate::redact::Redactor;

/// Whether a proxy gives this status for a request that may have reached the server behind it.
/// 520 to 524 are Cloudflare's.
pub fn is_gateway_failure(status: StatusCode) -> bool {
    matches!(status.as_u16(), 502..=504 | 520..=524)
}

/// The parts of a peer's address and headers that its errors must not show to a model or a user.
pub fn private_parts(url: &Url, headers: &HeaderMap) -> Vec<String> {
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
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    parts.extend(headers.values().map(text));
    parts
}

/// A server may quote the user's token, which must reach neither the store nor the model.
pub fn hide_token(output: &mut ToolOutput, token: Option<&str>) {
    if let Some(token) = token.filter(|token| output.text.contains(token)) {
        output.text = Redactor::new([token.to_owned()]).without_secrets(&output.text);
    }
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
