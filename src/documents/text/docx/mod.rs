//! Reads Word documents as they stand with all tracked changes accepted.
//!
//! office_oxide, which reads the other Office formats, would lose the numbers of clauses and flatten
//! equations.

mod colours;
mod fields;
mod numbering;
mod part;
mod relationships;
mod styles;

use std::path::Path;

use super::extracted::Extracted;
use crate::documents::error::{DocumentError, Result};
use crate::documents::open::open_archive;
use crate::documents::xml::{walk_optional_part, walk_part};
use part::{Document, Part};

/// The parts that hold text, by the start of their names, and the title that each is given.
const PARTS: [(&str, &str); 6] = [
    ("word/document", ""),
    ("word/footnotes", "\n[Footnotes]\n"),
    ("word/endnotes", "\n[Endnotes]\n"),
    ("word/comments.", "\n[Comments]\n"),
    ("word/header", "\n[Page header]\n"),
    ("word/footer", "\n[Page footer]\n"),
];

pub fn read(path: &Path) -> Result<Extracted> {
    let mut archive = open_archive(path)?;
    let names: Vec<String> = archive.file_names().flatten().map(Into::into).collect();
    if !names.iter().any(|name| name.starts_with(PARTS[0].0)) {
        return Err(DocumentError::damaged("it holds no Word document"));
    }
    let mut document = Document::default();
    walk_optional_part(&mut archive, "word/numbering.xml", |node| {
        document.numbering.define(node);
    })?;
    walk_optional_part(&mut archive, "word/styles.xml", |node| {
        document.styles.define(node);
    })?;
    let mut text = String::new();
    for (prefix, title) in PARTS {
        let is_part = |name: &&String| name.starts_with(prefix) && name.ends_with(".xml");
        for name in names.iter().filter(is_part) {
            let mut part = Part::new(&mut document, relationships::read(&mut archive, name)?);
            walk_part(&mut archive, name, |node| part.read(node))?;
            let part = part.finish();
            if !part.is_empty() {
                text.extend([title, &part]);
            }
        }
    }
    Ok(Extracted::new(text).with_tracked_changes(document.has_deletions))
}
