//! Writes the text of a file of any format that we read.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::extracted::{Extracted, Gaps};
use super::{container, docx, epub, html, json, odf, office, pdf, rtf};
use crate::documents::decode::{Utf8Reader, read_text};
use crate::documents::error::Result;
use crate::documents::format::{Format, Input};
use crate::documents::open::open_output;
use crate::documents::sheets;
use crate::documents::worker::Job;

#[derive(Serialize, Deserialize)]
pub struct ExtractText {
    pub input: Input,
    /// The names of a container's members begin with this one.
    pub name: String,
    pub output: PathBuf,
}

impl Job for ExtractText {
    const NAME: &str = "extract_text";
    type Output = Gaps;

    fn run(self) -> Result<Gaps> {
        let mut output = BufWriter::new(open_output(&self.output)?);
        let gaps = extract(&self.input, &self.name, &mut output)?;
        output.flush()?;
        Ok(gaps)
    }
}

pub fn extract(Input { path, format }: &Input, name: &str, output: &mut dyn Write) -> Result<Gaps> {
    let Extracted { text, gaps } = match *format {
        Format::Pdf => pdf::read(path)?,
        Format::Docx => docx::read(path)?,
        Format::OfficeBinary => office::read_binary(path)?,
        Format::Pptx => office::read_pptx(path)?,
        Format::OpenDocument => odf::read(path)?,
        Format::Epub => epub::read(path)?,
        Format::Rtf => rtf::read(&fs::read(path)?),
        Format::Html => Extracted::new(html::to_markdown(&read_text(path)?)),
        Format::Container(format) => container::read(path, format, name)?,
        // These can be large, so they are written as they are read.
        Format::Plain | Format::Delimited => {
            io::copy(&mut Utf8Reader::open(path)?, output)?;
            return Ok(Gaps::default());
        }
        Format::Json => {
            json::write_unescaped(&read_text(path)?, output)?;
            return Ok(Gaps::default());
        }
        Format::Workbook(format) => {
            sheets::write_text(path, format, output)?;
            return Ok(Gaps::default());
        }
    };
    output.write_all(text.as_bytes())?;
    Ok(gaps)
}
