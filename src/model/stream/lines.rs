//! Splits bytes into lines that end in LF, CRLF or CR. Only a line that spans reads is copied.

use crate::model::error::AttemptError;
use crate::model::limits::MAX_REPLY_BYTES;

#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    /// The last read ended in CR, so an LF at the start of the next belongs to it.
    after_cr: bool,
}

impl Lines {
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        mut line: impl FnMut(&[u8]) -> Result<(), AttemptError>,
    ) -> Result<(), AttemptError> {
        while let Some((&first, rest)) = bytes.split_first() {
            if std::mem::take(&mut self.after_cr) && first == b'\n' {
                bytes = rest;
                continue;
            }
            let end = match first {
                b'\n' => Some(0),
                _ => memchr::memchr2(b'\n', b'\r', bytes),
            };
            if self.partial.len() + end.unwrap_or(bytes.len()) > MAX_REPLY_BYTES {
                return Err(AttemptError::TooLarge);
            }
            let Some(end) = end else {
                self.partial.extend_from_slice(bytes);
                break;
            };
            if self.partial.is_empty() {
                line(&bytes[..end])?;
            } else {
                self.partial.extend_from_slice(&bytes[..end]);
                line(&self.take_rest())?;
            }
            self.after_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        Ok(())
    }

    pub fn held_bytes(&self) -> usize {
        self.partial.len()
    }

    /// The line that has not ended yet.
    pub fn take_rest(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.partial)
    }
}
