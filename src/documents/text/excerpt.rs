//! Cuts as much out of an extracted text as one tool result holds.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::extracted::Gaps;
use crate::documents::error::{DocumentError, Result};

pub const MAX_RESULT_BYTES: usize = 24 << 10;
/// Leaves room for the next offset, and for notes on the images.
const EXCERPT_BYTES: usize = MAX_RESULT_BYTES - 1024;
/// Every provider takes this many images in one request.
const MAX_IMAGES: usize = 4;

#[derive(Debug)]
pub struct Excerpt {
    /// With the file's warnings before it, and the offset of the next excerpt after it.
    pub text: String,
    /// The pages in the excerpt that the model must see as images.
    pub image_pages: Vec<u32>,
}

pub fn excerpt(path: &Path, offset: u64, gaps: &Gaps) -> Result<Excerpt> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut text: String = gaps.warnings.iter().map(|w| format!("[{w}]\n")).collect();
    if length == 0 {
        text += "[The file holds no text.]";
    } else if offset >= length {
        return Err(DocumentError::Refused(format!(
            "offset {offset} is past the end of the text, which is at {length}"
        )));
    }
    let images = gaps.image_pages.iter().filter(|page| page.offset >= offset);
    let limit = images
        .clone()
        .nth(MAX_IMAGES)
        .map_or(length, |page| page.offset);
    let wanted = EXCERPT_BYTES.saturating_sub(text.len()) as u64;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset.min(length)))?;
    file.take(wanted.min(limit.saturating_sub(offset)))
        .read_to_end(&mut bytes)?;

    // Either end may fall inside a character.
    let start = bytes.iter().take_while(|byte| *byte & 0xC0 == 0x80).count();
    let mut body = bytes[start..]
        .utf8_chunks()
        .next()
        .map_or("", |c| c.valid());
    if offset + (bytes.len() as u64) < limit
        && let Some(line_end) = body.rfind('\n').filter(|end| *end > EXCERPT_BYTES / 2)
    {
        body = &body[..=line_end];
    }
    let next = offset + (start + body.len()) as u64;
    text.push_str(body);
    if next < length {
        text +=
            &format!("\n[More follows: read on with offset {next}. The text ends at {length}.]");
    }
    let image_pages = images.take_while(|page| page.offset < next);
    Ok(Excerpt {
        text,
        image_pages: image_pages.map(|page| page.number).collect(),
    })
}
