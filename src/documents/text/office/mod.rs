//! Reads DOC, PPT and PPTX with office_oxide.

mod elements;
mod presentation;

use std::fs;
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use office_oxide::doc::DocError;
use office_oxide::ir::{DocumentIR, Element, List, Section};
use office_oxide::options::ParseOptions;
use office_oxide::ppt::PptError;
use office_oxide::{Document, DocumentFormat, OfficeError};

use super::extracted::Extracted;
use crate::documents::error::{DocumentError, Result};
use crate::documents::open::open_archive;

const HIDDEN_WARNING: &str = "The document has hidden text, which is left out.";
const NUMBERS_WARNING: &str = "The automatic numbers of lists and clauses are left out. A copy saved as DOCX or PDF has them.";
const BOXES_WARNING: &str = "Check boxes are left out. A copy saved as DOCX has them.";

pub fn read_binary(path: &Path) -> Result<Extracted> {
    let bytes: Arc<[u8]> = fs::read(path)?.into();
    // The library repairs some files whose list of streams is damaged, so those go to it too.
    let streams = cfb::CompoundFile::open(Cursor::new(&bytes[..]));
    let has = |stream: &str| streams.as_ref().is_ok_and(|file| file.exists(stream));
    if has("EncryptedPackage") {
        Err(DocumentError::Encrypted)
    } else if has("PowerPoint Document") {
        read_ppt(bytes.clone())
    } else if has("WordDocument") {
        read_doc(bytes.clone())
    } else {
        read_ppt(bytes.clone()).or_else(|_| read_doc(bytes.clone()))
    }
}

fn read_doc(bytes: Arc<[u8]>) -> Result<Extracted> {
    let open_with = |include_hidden_text, include_deleted_text| {
        let mut options = ParseOptions::default();
        options.include_hidden_text = include_hidden_text;
        options.include_deleted_text = include_deleted_text;
        open(bytes.clone(), DocumentFormat::Doc, &options)
    };
    // The library does not say which text is hidden or deleted, so we compare the lengths.
    let document = open_with(false, false)?;
    let shown = document.plain_text().len();
    let is_longer = |hidden, deleted| -> Result<bool> {
        Ok(open_with(hidden, deleted)?.plain_text().len() > shown)
    };
    let has_more = is_longer(true, true)?;
    let mut content = document.to_ir();
    let mut has_numbers = false;
    for section in &mut content.sections {
        remove_list_numbers(&mut section.elements, &mut has_numbers);
    }
    let field = "FORMCHECKBOX";
    let wide_field: Vec<u8> = field.bytes().flat_map(|byte| [byte, 0]).collect();
    let has_boxes = [field.as_bytes(), &wide_field]
        .iter()
        .any(|name| memmem::find(&bytes, name).is_some());
    Ok(extract(content, elements::pages)
        .with_warning(has_numbers, NUMBERS_WARNING)
        .with_warning(has_boxes, BOXES_WARNING)
        .with_warning(has_more && is_longer(true, false)?, HIDDEN_WARNING)
        .with_tracked_changes(has_more && is_longer(false, true)?))
}

/// The library counts a DOC's list from 1 again after each interruption, so its numbers are often
/// not those on the page.
fn remove_list_numbers(elements: &mut [Element], had_numbers: &mut bool) {
    fn remove(list: &mut List, had_numbers: &mut bool) {
        *had_numbers |= std::mem::take(&mut list.ordered);
        let nested = list.items.iter_mut().flat_map(|item| &mut item.nested);
        nested.for_each(|list| remove(list, had_numbers));
    }
    for element in elements {
        match element {
            Element::List(list) => remove(list, had_numbers),
            Element::Table(table) => {
                for cell in table.rows.iter_mut().flat_map(|row| &mut row.cells) {
                    remove_list_numbers(&mut cell.content, had_numbers);
                }
            }
            _ => {}
        }
    }
}

fn read_ppt(bytes: Arc<[u8]>) -> Result<Extracted> {
    let document = open(bytes, DocumentFormat::Ppt, &ParseOptions::default())?;
    Ok(extract(document.to_ir(), elements::slides))
}

pub fn read_pptx(path: &Path) -> Result<Extracted> {
    let (bytes, charts) = presentation::simplify(open_archive(path)?)?;
    let document = open(bytes.into(), DocumentFormat::Pptx, &ParseOptions::default())?;
    let mut extracted = extract(document.to_ir(), elements::slides);
    extracted.text = presentation::fill_in_charts(&extracted.text, &charts);
    Ok(extracted)
}

fn open(bytes: Arc<[u8]>, format: DocumentFormat, options: &ParseOptions) -> Result<Document> {
    Document::from_reader_with(Cursor::new(bytes), format, options).map_err(|error| match error {
        OfficeError::Doc(DocError::Encrypted) | OfficeError::Ppt(PptError::Encrypted) => {
            DocumentError::Encrypted
        }
        other => DocumentError::damaged(other),
    })
}

fn extract(content: DocumentIR, write: fn(&[Section]) -> String) -> Extracted {
    let warning = "Part of the file is damaged or too large, and is left out.";
    Extracted::new(write(&content.sections)).with_warning(content.metadata.text_truncated, warning)
}
