//! Reads CSV and its relatives.

use std::io::{self, Read};
use std::path::Path;

use csv::StringRecord;
use encoding_rs::{Encoding, UTF_8};
use memchr::{memchr, memchr_iter, memmem};

use super::dialect::{Place, QuoteCheck, Quoting, find_delimiter, reader};
use super::grid::{Cell, EachSheet, Grid, Row, Sheet, SheetKind, Visit};
use crate::documents::decode::{Utf8Reader, detect_encoding};
use crate::documents::error::{DocumentError, Result};
use crate::documents::open::read_head;

const SAMPLED_BYTES: u64 = 64 << 10;

struct Delimited<'a> {
    path: &'a Path,
    encoding: &'static Encoding,
    delimiter: u8,
    quoting: Quoting,
    /// Whether the first line is Excel's `sep=;`.
    names_delimiter: bool,
    /// Whether the file has spaces between a delimiter and an opening quote.
    padded: bool,
}

pub fn read(path: &Path, each: EachSheet) -> Result<()> {
    let encoding = detect_encoding(path)?;
    let mut sample = Vec::new();
    lines(path, encoding)?
        .take(SAMPLED_BYTES)
        .read_to_end(&mut sample)?;
    let named = match sample.strip_prefix(b"sep=") {
        Some([delimiter @ ..0x80, b'\n', ..]) => Some(*delimiter),
        _ => None,
    };
    let delimiter = named.unwrap_or_else(|| find_delimiter(&String::from_utf8_lossy(&sample)));
    let mut file = Delimited {
        path,
        encoding,
        delimiter,
        quoting: Quoting::Doubled,
        names_delimiter: named.is_some(),
        padded: false,
    };
    let mut notes = Vec::new();
    if encoding != UTF_8 && Encoding::for_bom(&read_head(path)?).is_none() {
        notes.push(format!(
            "The file is not UTF-8, and was read as {}; if letters look wrong, ask for it as UTF-8.",
            encoding.name()
        ));
    }
    file.choose_quoting(&mut notes)?;
    each(Sheet {
        name: None,
        kind: if delimiter == b',' {
            SheetKind::CommaSeparated
        } else {
            SheetKind::Free
        },
        grid: &mut file,
        notes,
        appendix: Vec::new(),
    })
}

impl Delimited<'_> {
    /// Reads the whole file, since one stray quotation mark anywhere can swallow rows.
    fn choose_quoting(&mut self, notes: &mut Vec<String>) -> Result<()> {
        let (doubled, has_bad_bytes) = self.check(Quoting::Doubled)?;
        self.padded = doubled.is_padded;
        if has_bad_bytes {
            notes.push("Some bytes are not valid text, and show as \u{fffd}.".to_owned());
        }
        if doubled.has_escaped_quote && self.check(Quoting::Backslash)?.0.misfit().is_none() {
            self.quoting = Quoting::Backslash;
            return Ok(());
        }
        let Some(line) = doubled.misfit() else {
            return Ok(());
        };
        if matches!(self.delimiter, b'\t' | b'|') {
            self.quoting = Quoting::None;
            notes.push(format!(
                "Quotation marks were read as text, since the one in line {line} encloses no cell."
            ));
        } else if let Some(line) = doubled.unclosed() {
            return Err(DocumentError::damaged(format!(
                "a quotation mark in the row at line {line} is never closed"
            )));
        } else {
            notes.push(format!(
                "A quotation mark in line {line} does not enclose a whole cell, so cells or rows there may have run together."
            ));
        }
        Ok(())
    }

    /// Also says whether the text holds bytes that could not be decoded.
    fn check(&self, quoting: Quoting) -> Result<(QuoteCheck, bool)> {
        let (mut check, mut has_bad_bytes) = (QuoteCheck::new(self.delimiter, quoting), false);
        let (mut text, mut chunk) = (lines(self.path, self.encoding)?, vec![0; 64 << 10]);
        while let length @ 1.. = text.read(&mut chunk)? {
            check.feed(&chunk[..length]);
            has_bad_bytes |= memmem::find(&chunk[..length], "\u{fffd}".as_bytes()).is_some();
        }
        Ok((check, has_bad_bytes))
    }

    /// Drops the spaces at the start of cells, since the csv crate knows a quote only as a first byte.
    fn unpadded<R: Read>(&self, text: R) -> impl Read + use<R> {
        let (mut place, delimiter, quoting, padded) =
            (Place::CellStart, self.delimiter, self.quoting, self.padded);
        let keep = move |bytes: &mut [u8]| match padded {
            false => bytes.len(),
            true => retain(bytes, |byte| {
                place = place.after(byte, delimiter, quoting);
                (place != Place::CellStart || byte != b' ').then_some(byte)
            }),
        };
        Filtered { text, keep }
    }
}

impl Grid for Delimited<'_> {
    fn scan(&mut self, visit: Visit) -> Result<()> {
        let text = self
            .unpadded(lines(self.path, self.encoding)?)
            .chain(&b"\n"[..]);
        let mut reader = reader(text, self.delimiter, self.quoting);
        let (mut record, mut previous) = (StringRecord::new(), 0);
        while reader
            .read_record(&mut record)
            .map_err(DocumentError::damaged)?
        {
            let last_line = reader.position().line() - 1;
            let inner_lines = match last_line == previous + 1 {
                true => 0,
                false => memchr_iter(b'\n', record.as_slice().as_bytes()).count() as u64,
            };
            previous = last_line;
            let mut row = Row::new(
                last_line.saturating_sub(inner_lines),
                Vec::with_capacity(record.len()),
            );
            row.cells.extend(record.iter().map(Cell::exported));
            row.extra_lines = inner_lines as u32;
            if !(self.names_delimiter && row.number == 1 || row.offer(visit)?) {
                break;
            }
        }
        Ok(())
    }
}

/// The text as UTF-8, with each kind of line break as a line feed.
fn lines(path: &Path, encoding: &'static Encoding) -> Result<impl Read + use<>> {
    let mut after_return = false;
    let keep = move |bytes: &mut [u8]| match after_return || memchr(b'\r', bytes).is_some() {
        false => bytes.len(),
        true => retain(bytes, |byte| {
            match (std::mem::replace(&mut after_return, byte == b'\r'), byte) {
                (true, b'\n') => None,
                (_, b'\r') => Some(b'\n'),
                _ => Some(byte),
            }
        }),
    };
    Ok(Filtered {
        text: Utf8Reader::with_encoding(path, encoding)?,
        keep,
    })
}

#[inline]
fn retain(bytes: &mut [u8], mut change: impl FnMut(u8) -> Option<u8>) -> usize {
    let mut kept = 0;
    for index in 0..bytes.len() {
        if let Some(byte) = change(bytes[index]) {
            bytes[kept] = byte;
            kept += 1;
        }
    }
    kept
}

struct Filtered<R, F> {
    text: R,
    /// Moves the bytes to keep to the front of the buffer, and counts them.
    keep: F,
}

impl<R: Read, F: FnMut(&mut [u8]) -> usize> Read for Filtered<R, F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.text.read(out)?;
            let kept = (self.keep)(&mut out[..read]);
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
