//! Decodes a TIFF as fax machines and scanners write it. The image library knows only one of their
//! three compressions, and one of their two orders of bits.

use std::io::Cursor;

use hayro_ccitt::{DecodeSettings, EncodingMode};
use image::GrayImage;
use tiff::tags::Tag;

const T4_OPTIONS: Tag = Tag::Unknown(292);

/// `None` for any other image, and for a fax that cannot be decoded.
pub fn decode(bytes: &[u8]) -> Option<GrayImage> {
    let mut tiff = tiff::decoder::Decoder::new(Cursor::new(bytes)).ok()?;
    let (width, height) = tiff.dimensions().ok()?;
    let offsets = tiff.get_tag_u64_vec(Tag::StripOffsets).ok()?;
    let lengths = tiff.get_tag_u64_vec(Tag::StripByteCounts).ok()?;
    let mut tag = |tag| tiff.get_tag_u32(tag).ok();
    let compression = tag(Tag::Compression)?;
    let encoding = match compression {
        3 if tag(T4_OPTIONS).is_some_and(|options| options & 1 == 1) => EncodingMode::Group3_2D,
        2 | 3 => EncodingMode::Group3_1D,
        4 => EncodingMode::Group4,
        _ => return None,
    };
    let strip_rows = tag(Tag::RowsPerStrip).unwrap_or(height).min(height);
    let is_bit_reversed = tag(Tag::FillOrder) == Some(2);
    let mut page = Page {
        pixels: Vec::new(),
        width: width as usize,
        paper: if tag(Tag::PhotometricInterpretation) == Some(1) {
            0
        } else {
            255
        },
    };
    let mut rows_left = height;
    for (offset, length) in offsets.into_iter().zip(lengths) {
        let rows = strip_rows.min(rows_left);
        if rows == 0 {
            break;
        }
        let mut strip = bytes
            .get(offset as usize..)?
            .get(..length as usize)?
            .to_vec();
        if is_bit_reversed {
            strip
                .iter_mut()
                .for_each(|byte| *byte = byte.reverse_bits());
        }
        let settings = DecodeSettings {
            columns: width,
            rows,
            end_of_block: false,
            end_of_line: compression == 3,
            rows_are_byte_aligned: compression == 2,
            encoding,
            strict: false,
            cancel: None,
        };
        hayro_ccitt::decode(&strip, &mut page, &settings).ok()?;
        rows_left -= rows;
    }
    GrayImage::from_raw(width, height, page.pixels)
}

struct Page {
    pixels: Vec<u8>,
    width: usize,
    /// The shade that each row begins with.
    paper: u8,
}

impl hayro_ccitt::Decoder for Page {
    fn push_row(&mut self, changes: &[u32]) {
        let (start, mut shade) = (self.pixels.len(), self.paper);
        for end in changes.iter().map(|end| *end as usize).chain([self.width]) {
            let end = (start + end.min(self.width)).max(self.pixels.len());
            self.pixels.resize(end, shade);
            shade = !shade;
        }
    }
}
