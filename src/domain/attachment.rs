//! An image or a file as a client or a tool hands it over, before it is stored.

use std::borrow::Cow;

use bytes::Bytes;
use data_url::forgiving_base64;
use url::Url;

use super::encoding::decode_base64;
use super::file::Detail;

const MAX_URL_BYTES: usize = 8192;

#[derive(Debug, Default)]
pub struct Attachments {
    /// Each entry, or why it is malformed.
    pub entries: Vec<Result<Attachment, String>>,
    /// With those that were too many to keep.
    pub count: usize,
}

#[derive(Debug)]
pub struct Attachment {
    pub name: Option<String>,
    pub mime_type: Option<String>,
    pub detail: Option<Detail>,
    pub content: Content,
}

#[derive(Debug, PartialEq)]
pub enum Content {
    Inline { mime_type: String, bytes: Bytes },
    Link(Url),
}

impl Content {
    /// Takes bytes too, so that a large `data:` URL need not be checked for UTF-8 first.
    pub fn from_url(url: &(impl AsRef<[u8]> + ?Sized)) -> Result<Self, String> {
        let url = url.as_ref().trim_ascii();
        if let Some((scheme, rest)) = url.split_at_checked(5)
            && scheme.eq_ignore_ascii_case(b"data:")
        {
            return Self::from_data_url(rest);
        }
        if url.len() > MAX_URL_BYTES {
            return Err(format!(
                "`url` is no data: URL, and the limit for others is {MAX_URL_BYTES} bytes"
            ));
        }
        match str::from_utf8(url).map(|url| Url::parse(url.trim())) {
            Ok(Ok(link)) if matches!(link.scheme(), "http" | "https") => Ok(Self::Link(link)),
            _ => Err("`url` must be a data: or http(s) URL".to_owned()),
        }
    }

    fn from_data_url(after_scheme: &[u8]) -> Result<Self, String> {
        let comma = memchr::memchr(b',', after_scheme).ok_or("the data: URL has no comma")?;
        let header = String::from_utf8_lossy(&after_scheme[..comma]);
        let mime_type = header.split(';').next().unwrap_or_default();
        let encoding = header.rsplit_once(';').map_or("", |(_, last)| last.trim());
        let body = &after_scheme[comma + 1..];
        Self::inline(mime_type, body, encoding.eq_ignore_ascii_case("base64"))
    }

    pub fn inline(mime_type: &str, body: &[u8], is_base64: bool) -> Result<Self, String> {
        // A raw `#` or line break in an attachment is part of the file, though a URL would drop it.
        let unescaped = || Cow::from(percent_encoding::percent_decode(body));
        let bytes = match is_base64 {
            // Clean base64 is nearly all that arrives, and it decodes ten times faster this way.
            true => decode_base64(body)
                .or_else(|| Some(forgiving_base64::decode_to_vec(&unescaped()).ok()?.into()))
                .ok_or("the data: URL is not valid base64")?,
            false => unescaped().into_owned().into(),
        };
        Ok(Self::Inline {
            mime_type: mime_type[..mime_type.floor_char_boundary(255)].to_owned(),
            bytes,
        })
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::domain::BASE64;

    fn inline(url: &str) -> Vec<u8> {
        match Content::from_url(url) {
            Ok(Content::Inline { bytes, .. }) => bytes.to_vec(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn plain_data_urls_are_percent_decoded_whole() {
        assert_eq!(inline("DATA:text/plain,a%20b#c"), b"a b#c");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..Default::default() })]

        #[test]
        fn base64_may_be_wrapped_or_unpadded(
            bytes in prop::collection::vec(any::<u8>(), 0..300), width in 1..90usize, pad: bool,
        ) {
            let encoded = BASE64.encode(&bytes);
            let encoded = if pad { &encoded } else { encoded.trim_end_matches('=') };
            let lines: Vec<_> = encoded.as_bytes().chunks(width).map(String::from_utf8_lossy).collect();
            prop_assert_eq!(inline(&format!("data:a/b;base64,{}", lines.join("\r\n"))), bytes);
        }
    }
}
