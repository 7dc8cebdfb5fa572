//! `GET` on a signed link, with ranges, and with headers that keep the file from running as our page.

use std::ops::Range;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};

use super::guard::client_address;
use super::headers;
use super::service::Service;
use crate::blobs::BlobKey;
use crate::domain::FileHandle;
use crate::fairness::CallerKey;
use crate::protocol::{ClientError, Code};
use crate::workspace::{LinkError, Links};

/// Types that a browser only draws. Anything else is offered for saving.
const SHOWN_INLINE: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) async fn download(
    State(service): State<Arc<Service>>,
    request: Parts,
) -> Result<Response, ClientError> {
    let files = &service.files;
    let missing = || ClientError::new(Code::FileNotFound, "There is no such file.");
    let query = request.uri.query().unwrap_or_default();
    let BlobKey(conversation, blob) =
        files
            .links
            .verify(request.uri.path(), query)
            .map_err(|error| match error {
                LinkError::Foreign => missing(),
                LinkError::Expired(_) => ClientError::new(
                    Code::LinkExpired,
                    "This link has expired. Open the conversation again for a new one.",
                ),
            })?;
    let file = files
        .store
        .file(conversation, blob)
        .await?
        .ok_or_else(missing)?
        .handle;

    let (size, tag) = (file.size, format!("\"{blob}\""));
    let unchanged =
        headers::text(&request.headers, header::IF_RANGE).is_none_or(|known| known == tag);
    let asked = headers::text(&request.headers, header::RANGE).filter(|_| unchanged);
    let (status, range, content_range) = match asked.and_then(|asked| parse_range(asked, size)) {
        None => (StatusCode::OK, 0..size, None),
        Some(range) if range.is_empty() => (
            StatusCode::RANGE_NOT_SATISFIABLE,
            0..0,
            Some(format!("bytes */{size}")),
        ),
        Some(Range { start, end }) => (
            StatusCode::PARTIAL_CONTENT,
            start..end,
            Some(format!("bytes {start}-{}/{size}", end - 1)),
        ),
    };
    let headers = [
        (header::CONTENT_TYPE, file.mime_type.clone()),
        (
            header::CONTENT_LENGTH,
            (range.end - range.start).to_string(),
        ),
        (header::CONTENT_DISPOSITION, disposition(&file)),
        (header::ETAG, tag),
    ];
    let protection = [
        (header::ACCEPT_RANGES, "bytes"),
        (header::CACHE_CONTROL, "private, max-age=300"),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; sandbox",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    // A link carries no token, so its downloads count against the file's owner.
    let row = files.store.conversation(conversation).await?;
    let address = client_address(&request, &service);
    CallerKey::of_owner(&row.ok_or_else(missing)?.owner, address).make_current();
    let body = match request.method {
        Method::HEAD => Body::empty(),
        _ => Body::from_stream(files.of(conversation).stream(&file, range).await?),
    };
    let content_range = AppendHeaders(content_range.map(|value| (header::CONTENT_RANGE, value)));
    Ok((status, headers, protection, content_range, body).into_response())
}

/// `None` for what is to be ignored, such as several ranges; an empty range for what cannot be met.
fn parse_range(header: &str, size: u64) -> Option<Range<u64>> {
    let number = |text: &str| text.trim().parse::<u64>().ok();
    match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", suffix) => Some(size.saturating_sub(number(suffix)?)..size),
        (first, "") => Some(number(first)?..size),
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then(|| first..last.saturating_add(1).min(size))
        }
    }
}

fn disposition(file: &FileHandle) -> String {
    let kind = if SHOWN_INLINE.contains(&&*file.mime_type) {
        "inline"
    } else {
        "attachment"
    };
    let plain = |c: char| c.is_ascii_alphanumeric() || " .-_()".contains(c);
    let ascii: String = file
        .name
        .chars()
        .map(|c| if plain(c) { c } else { '_' })
        .collect();
    format!(
        "{kind}; filename=\"{ascii}\"; filename*=UTF-8''{}",
        Links::escape(&file.name)
    )
}

#[cfg(test)]
pub(super) fn describe(api: &mut crate::protocol::OpenApi) {
    api.operation(
        "GET /v1/files/{conversation}/{blob}/{name}",
        "downloadFile",
        "Download a file by a link that the server gave",
    )
    .tokens(&[])
    .parameter::<i64>("query", "expires", "Part of the link.")
    .parameter::<String>("query", "signature", "Part of the link.")
    .returns_as::<String>(200, "*/*", "The file.")
    .returns_as::<String>(206, "*/*", "The range that was asked for.");
}
