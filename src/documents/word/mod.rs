//! Writes a Word file from Markdown.

mod markdown;
mod picture;
mod style;
mod table;

use std::io::{self, Cursor, Write};
use std::path::PathBuf;

use office_oxide::DocumentFormat;
use office_oxide::create::create_from_ir_to_writer;
use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::error::{DocumentError, Result};
use super::open::open_output;
use super::worker::Job;
pub(super) use picture::Picture;

#[derive(Serialize, Deserialize)]
pub(super) struct WriteWord {
    pub markdown: String,
    /// The workspace's images that the text may name.
    pub pictures: Vec<Picture>,
    pub output: PathBuf,
}

impl Job for WriteWord {
    const NAME: &str = "write_word";
    type Output = ();

    fn run(self) -> Result<()> {
        let document = style::document(markdown::convert(&self.markdown, &self.pictures)?);
        let mut package = Cursor::new(Vec::new());
        create_from_ir_to_writer(&document, DocumentFormat::Docx, &mut package).map_err(
            |error| DocumentError::Refused(format!("the Word file cannot be written: {error}")),
        )?;
        Ok(open_output(&self.output)?.write_all(&number_from_one(package)?)?)
    }
}

/// office_oxide leaves out where a list starts, and the format's default is 0.
fn number_from_one(package: Cursor<Vec<u8>>) -> io::Result<Vec<u8>> {
    const NUMBERING: &str = "word/numbering.xml";
    let mut parts = ZipArchive::new(package)?;
    let mut output = ZipWriter::new(Cursor::new(Vec::new()));
    let numbering = parts.index_for_name(NUMBERING);
    for index in 0..parts.len() {
        let part = parts.by_index(index)?;
        if Some(index) == numbering {
            let xml = io::read_to_string(part)?;
            let xml = xml.replace("<w:numFmt ", "<w:start w:val=\"1\"/><w:numFmt ");
            output.start_file(NUMBERING, SimpleFileOptions::default())?;
            output.write_all(xml.as_bytes())?;
        } else {
            output.raw_copy_file(part)?;
        }
    }
    Ok(output.finish()?.into_inner())
}
