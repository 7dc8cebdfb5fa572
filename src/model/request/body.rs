//! A JSON request body in the making. Images stay bytes until they are sent.

use bytes::{Bytes, BytesMut};

use super::streamed_body::StreamedBody;
use crate::model::prompt::{ImageData, is_blank};

/// Bytes checked for escapes at once. The compiler turns the check into vector instructions.
const BLOCK: usize = 32;
/// The HTTP client keeps a plain body until the model answers, in order to send it again if an
/// HTTP/2 connection was closing. A larger body is freed as it is sent, and left to our own retry.
const MAX_KEPT_BYTES: usize = 32 << 10;

pub struct Body {
    /// Its appends are inlined, unlike those of a `Vec`, and most here are of a few constant bytes.
    json: BytesMut,
    /// Each goes in as base64 at its offset.
    images: Vec<(usize, Bytes)>,
}

impl Body {
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            json: BytesMut::with_capacity(bytes),
            images: Vec::new(),
        }
    }

    pub fn image_bytes(&self) -> usize {
        self.images.iter().map(|(_, image)| image.len()).sum()
    }

    #[inline]
    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.json.extend_from_slice(json.as_bytes());
        self
    }

    /// Starts an array's next item with `json`.
    #[inline]
    pub fn item(&mut self, json: &str) -> &mut Self {
        if self.json.last() != Some(&b'[') {
            self.raw(",");
        }
        self.raw(json)
    }

    /// Starts a field that is not its object's first.
    pub fn key(&mut self, name: &str) -> &mut Self {
        self.raw(",").string(name).raw(":")
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.raw("\"").escaped(text).raw("\"")
    }

    /// One string of two paragraphs, either of which may be blank.
    pub fn paragraphs(&mut self, first: &str, second: &str) -> &mut Self {
        match (is_blank(first), is_blank(second)) {
            (_, true) => self.string(first),
            (true, _) => self.string(second),
            _ => self
                .raw("\"")
                .escaped(first)
                .raw(r"\n\n")
                .escaped(second)
                .raw("\""),
        }
    }

    /// A string that holds the image's link, or its bytes as a `data:` URL.
    pub fn image_url(&mut self, image: &ImageData) -> &mut Self {
        match image {
            ImageData::Link(url) => self.string(url),
            ImageData::Bytes { mime_type, bytes } => {
                self.raw("\"data:").escaped(mime_type).raw(";base64,");
                self.base64(bytes).raw("\"")
            }
        }
    }

    pub fn base64(&mut self, bytes: &Bytes) -> &mut Self {
        self.images.push((self.json.len(), bytes.clone()));
        self
    }

    /// The whole history passes through here on every step, and serde_json looks at each byte alone.
    fn escaped(&mut self, text: &str) -> &mut Self {
        let mut rest = text.as_bytes();
        while let Some(at) = first_special(rest) {
            self.json.extend_from_slice(&rest[..at]);
            match rest[at] {
                b'"' => self.raw("\\\""),
                b'\\' => self.raw(r"\\"),
                b'\n' => self.raw(r"\n"),
                b'\r' => self.raw(r"\r"),
                b'\t' => self.raw(r"\t"),
                control => self.raw(&format!(r"\u{control:04x}")),
            };
            rest = &rest[at + 1..];
        }
        self.json.extend_from_slice(rest);
        self
    }
}

fn first_special(bytes: &[u8]) -> Option<usize> {
    let is_special = |byte: &u8| (*byte < b' ') | (*byte == b'"') | (*byte == b'\\');
    let is_plain =
        |block: &&[u8; BLOCK]| !block.iter().fold(false, |any, byte| any | is_special(byte));
    let plain = bytes.as_chunks().0.iter().take_while(is_plain).count() * BLOCK;
    // Most texts are plain to their end, which a block that overlaps the one before shows at once.
    if bytes.len() - plain < BLOCK && bytes.last_chunk().is_some_and(|last| is_plain(&last)) {
        return None;
    }
    Some(plain + bytes[plain..].iter().position(is_special)?)
}

impl From<Body> for reqwest::Body {
    fn from(body: Body) -> Self {
        match body.images.is_empty() && body.json.len() <= MAX_KEPT_BYTES {
            true => body.json.freeze().into(),
            false => Self::wrap(StreamedBody::new(body.json.freeze(), body.images)),
        }
    }
}
