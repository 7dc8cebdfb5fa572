//! Reads a text file of any encoding as UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, Encoding};

use super::error::{DocumentError, Result};
use super::media_type::is_text;
use super::open::read_head;

const CHUNK_BYTES: usize = 32 << 10;
/// Detection is slow, so it stops a few chunks after the first byte that is not ASCII.
const DETECTED_CHUNKS: usize = 3;

pub(super) struct Utf8Reader {
    file: BufReader<File>,
    /// `None` once the file has ended.
    decoder: Option<Decoder>,
    decoded: Cursor<Vec<u8>>,
}

impl Utf8Reader {
    pub fn open(path: &Path) -> Result<Self> {
        Self::with_encoding(path, detect_encoding(path)?)
    }

    pub fn with_encoding(path: &Path, encoding: &'static Encoding) -> Result<Self> {
        Ok(Self {
            file: BufReader::with_capacity(CHUNK_BYTES, File::open(path)?),
            decoder: Some(encoding.new_decoder()),
            decoded: Cursor::default(),
        })
    }
}

/// Blocks.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(io::read_to_string(Utf8Reader::open(path)?)?)
}

pub(super) fn detect_encoding(path: &Path) -> Result<&'static Encoding> {
    if !is_text(&read_head(path)?) {
        return Err(DocumentError::Refused(
            "the file holds binary data and no text; if it is text, save it as UTF-8".into(),
        ));
    }
    let (mut file, mut chunk) = (File::open(path)?, vec![0; CHUNK_BYTES]);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut detected = 0;
    while detected < DETECTED_CHUNKS {
        let length = file.read(&mut chunk)?;
        detected += usize::from(detector.feed(&chunk[..length], length == 0));
        if length == 0 {
            break;
        }
    }
    Ok(detector.guess(None, Utf8Detection::Allow))
}

impl Read for Utf8Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder
            && self.decoded.fill_buf()?.is_empty()
        {
            let chunk = self.file.fill_buf()?;
            let last = chunk.is_empty();
            self.decoded.set_position(0);
            let decoded = self.decoded.get_mut();
            decoded.resize(chunk.len() + 16, 0);
            let (_, read, written, _) = decoder.decode_to_utf8(chunk, decoded, last);
            decoded.truncate(written);
            self.file.consume(read);
            if last {
                self.decoder = None;
            }
        }
        self.decoded.read(out)
    }
}
