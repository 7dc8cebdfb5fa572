//! A JSON request body in the making. Images stay bytes until they are sent.
//!
//! A long history is written in pieces of one size. Each is freed as soon as it is sent, and its
//! memory fits the next request, whatever that one's length.

use bytes::Bytes;

use super::streamed_body::{Segment, StreamedBody};
use crate::model::prompt::{ImageData, is_blank};

/// Bytes checked for escapes at once. The compiler turns the check into vector instructions.
const BLOCK: usize = 32;

const FIRST_BYTES: usize = 4 << 10;
const PIECE_BYTES: usize = 32 << 10;

pub struct Body {
    earlier: Vec<Segment>,
    /// The piece that is being written.
    json: Vec<u8>,
}

impl Body {
    pub fn new() -> Self {
        Self {
            earlier: Vec::new(),
            json: Vec::with_capacity(FIRST_BYTES),
        }
    }

    pub fn image_bytes(&self) -> usize {
        let bytes = |segment: &Segment| match segment {
            Segment::Json(_) => 0,
            Segment::Image(image) => image.len(),
        };
        self.earlier.iter().map(bytes).sum()
    }

    pub fn raw(&mut self, json: &str) -> &mut Self {
        self.put(json.as_bytes());
        self
    }

    /// Starts an array's next item with `json`.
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
        self.end_piece(0);
        self.earlier.push(Segment::Image(bytes.clone()));
        self
    }

    /// The whole history passes through here on every step, and serde_json looks at each byte alone.
    fn escaped(&mut self, text: &str) -> &mut Self {
        let mut rest = text.as_bytes();
        while let Some(at) = first_special(rest) {
            self.put(&rest[..at]);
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
        self.put(rest);
        self
    }

    fn put(&mut self, mut bytes: &[u8]) {
        while self.json.len() + bytes.len() > PIECE_BYTES {
            let (fitting, rest) = bytes.split_at(PIECE_BYTES - self.json.len());
            self.json.reserve_exact(fitting.len());
            self.json.extend_from_slice(fitting);
            self.end_piece(PIECE_BYTES);
            bytes = rest;
        }
        self.json.extend_from_slice(bytes);
    }

    fn end_piece(&mut self, next_capacity: usize) {
        let piece = std::mem::replace(&mut self.json, Vec::with_capacity(next_capacity));
        self.earlier.push(Segment::Json(piece.into()));
    }
}

fn first_special(bytes: &[u8]) -> Option<usize> {
    let is_special = |byte: &u8| (*byte < b' ') | (*byte == b'"') | (*byte == b'\\');
    let is_plain =
        |block: &&[u8; BLOCK]| !block.iter().fold(false, |any, byte| any | is_special(byte));
    let plain = bytes.as_chunks().0.iter().take_while(is_plain).count() * BLOCK;
    Some(plain + bytes[plain..].iter().position(is_special)?)
}

impl From<Body> for reqwest::Body {
    fn from(mut body: Body) -> Self {
        if body.earlier.is_empty() {
            return body.json.into();
        }
        body.end_piece(0);
        Self::wrap(StreamedBody::new(body.earlier))
    }
}

#[cfg(test)]
mod tests {
    use http_body::Body as _;
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn a_body_is_whole_wherever_its_pieces_end() {
        for length in (PIECE_BYTES - 24..PIECE_BYTES + 4).chain([0, 5 * PIECE_BYTES]) {
            let text = "x".repeat(length) + "é\n\u{1}";
            let mut body = Body::new();
            body.raw("[").item("").string(&text).item("[").item("1");
            body.item("\"").base64(&"abc".into()).raw("\"]]");
            assert_eq!(body.image_bytes(), 3);
            let body = reqwest::Body::from(body);
            let stated = body.size_hint().exact();
            let sent = body.collect().await.unwrap().to_bytes();
            let expected = serde_json::json!([text, [1, "YWJj"]]).to_string();
            assert!(sent == expected, "{length}");
            assert_eq!(stated, Some(sent.len() as u64));
        }
    }
}
