//! Reads the text of a PDF, page by page. hayro gives the glyphs, and we lay them out.
//!
//! Glyphs become `spans`, spans become `lines`, and lines are parted into `columns` and written with
//! the tabs of their `tables`.

mod annotations;
mod bidi;
mod columns;
mod content;
mod lines;
mod page;
mod spans;
mod strikes;
mod strings;
mod tables;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use hayro::hayro_interpret::InterpreterCache;
use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::object::Dict;

use super::extracted::{Extracted, ImagePage};
use crate::documents::error::Result;
use crate::documents::open::open_pdf;
use crate::domain::shorten;
use page::Quality;

/// For each kind of page whose text falls short: its mark in the text, and the file's warning.
const SHORTFALLS: [(Quality, &str, &str); 4] = [
    (
        Quality::Scanned,
        "scanned",
        "Little or no text on {pages}. read_file shows such pages as images; a search cannot see into them.",
    ),
    (
        Quality::Untrusted,
        "text not reliable",
        "The text of {pages} cannot be trusted, since a font does not say which letters it draws. read_file shows such pages as images.",
    ),
    (
        Quality::Recognised,
        "text from OCR",
        "The text of {pages} was recognised from a scan and may have errors. read_file with `page` shows the scan.",
    ),
    (Quality::Damaged, "damaged", "Cannot read {pages}: damaged."),
];

pub fn read(path: &Path) -> Result<Extracted> {
    let pdf = open_pdf(path)?;
    let cache = InterpreterCache::new();
    let mut extracted = Extracted::new(String::new());
    let (mut qualities, mut earlier_rows) = (Vec::new(), tables::EarlierRows::default());
    for (page, number) in pdf.pages().iter().zip(1..) {
        // A panic of the library on one odd page must not cost the other pages.
        let read = catch_unwind(AssertUnwindSafe(|| {
            page::read(page, &cache, &mut earlier_rows)
        }));
        let (text, quality) = read.unwrap_or((String::new(), Quality::Damaged));
        if matches!(quality, Quality::Scanned | Quality::Untrusted) {
            let offset = extracted.text.len() as u64;
            let image_pages = &mut extracted.gaps.image_pages;
            image_pages.push(ImagePage { number, offset });
        }
        let shortfall = SHORTFALLS.iter().find(|(kind, ..)| *kind == quality);
        let mark = shortfall.map_or(String::new(), |(_, mark, _)| format!(", {mark}"));
        extracted.text += &format!("[Page {number}{mark}]\n{text}\n");
        qualities.push(quality);
    }
    let warnings = SHORTFALLS.iter().filter_map(|(kind, _, warning)| {
        Some(warning.replace("{pages}", &page_list(&qualities, *kind)?))
    });
    extracted.gaps.warnings.extend(warnings);
    let attached = "The PDF has attached files, which are not read.";
    let xfa = "The PDF has an XFA form. Values that only that form holds are not read.";
    Ok(extracted
        .with_warning(catalog_has(&pdf, "Names", "EmbeddedFiles"), attached)
        .with_warning(catalog_has(&pdf, "AcroForm", "XFA"), xfa))
}

fn catalog_has(pdf: &Pdf, section: &str, key: &str) -> bool {
    let catalog = pdf.xref().get::<Dict>(pdf.xref().root_id());
    let section = catalog.and_then(|catalog| catalog.get::<Dict>(section));
    section.is_some_and(|section| section.contains_key(key))
}

/// "page 3 of 9", or "pages 1-4, 7 of 9".
fn page_list(qualities: &[Quality], wanted: Quality) -> Option<String> {
    let numbers = (1..).zip(qualities).filter(|(_, kind)| **kind == wanted);
    let pages: Vec<u32> = numbers.map(|(number, _)| number).collect();
    let runs: Vec<String> = pages
        .chunk_by(|page, next| page + 1 == *next)
        .map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        })
        .collect();
    let noun = if pages.len() == 1 { "page" } else { "pages" };
    let (runs, count) = (runs.join(", "), qualities.len());
    (!pages.is_empty()).then(|| format!("{noun} {} of {count}", shorten(&runs, 100, "…")))
}
