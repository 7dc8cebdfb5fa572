//! Reads an EPUB book: a ZIP of web pages, and a list that gives their order.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use percent_encoding::percent_decode_str;

use super::extracted::Extracted;
use super::html;
use crate::documents::error::{DocumentError, Result};
use crate::documents::open::{Archive, open_archive};
use crate::documents::xml::{Node, resolve, walk_optional_part, walk_part};

pub fn read(path: &Path) -> Result<Extracted> {
    let mut archive = open_archive(path)?;
    let (mut text, chapters) = title_and_chapters(&mut archive)?;
    let mut is_locked = false;
    walk_optional_part(&mut archive, "META-INF/encryption.xml", |node| {
        if let Node::Open("CipherReference", attributes) = node {
            is_locked |= attributes
                .text("URI")
                .is_some_and(|part| chapters.contains(&part));
        }
    })?;
    if is_locked {
        let problem = "the book is protected by DRM; attach a copy without it";
        return Err(DocumentError::Refused(problem.into()));
    }
    for name in chapters {
        let mut bytes = Vec::new();
        let chapter = archive.by_name(&name).ok();
        match chapter.map(|mut chapter| chapter.read_to_end(&mut bytes)) {
            Some(Ok(_)) => text += &chapter_text(&encoding_rs::UTF_8.decode(&bytes).0),
            _ => text += &format!("[The chapter {name} is missing or damaged]\n"),
        }
        text.push('\n');
    }
    Ok(Extracted::new(text))
}

fn title_and_chapters(archive: &mut Archive) -> Result<(String, Vec<String>)> {
    let mut package = None;
    walk_part(archive, "META-INF/container.xml", |node| {
        if let (Node::Open("rootfile", attributes), None) = (node, &package) {
            package = attributes.text("full-path");
        }
    })?;
    let package = package.ok_or_else(|| DocumentError::damaged("it has no list of chapters"))?;
    let (mut files, mut order) = (HashMap::new(), Vec::new());
    let (mut title, mut in_title) = (String::new(), false);
    walk_part(archive, &package, |node| match node {
        Node::Open("item", item) => files.extend(item.text("id").zip(item.text("href"))),
        Node::Open("itemref", item) => order.extend(item.text("idref")),
        Node::Open("title" | "creator", _) => in_title = true,
        Node::Text(text) if in_title => title.push_str(text),
        Node::Close(_) if std::mem::take(&mut in_title) => title.push('\n'),
        _ => {}
    })?;
    // Each file is read once, however often the list names it.
    let chapters = order.iter().filter_map(|id| files.remove(id));
    let part_name = |url: String| {
        percent_decode_str(&resolve(&package, &url))
            .decode_utf8_lossy()
            .into_owned()
    };
    let chapters = chapters.map(part_name).collect();
    Ok((title + "\n", chapters))
}

/// Chapters are XHTML, in which `<title/>` and `<script/>` are closed. An HTML parser would leave
/// them open, and take the rest of the chapter for their content.
fn chapter_text(xhtml: &str) -> String {
    let mut page = String::with_capacity(xhtml.len());
    for piece in xhtml.split_inclusive("/>") {
        let tag = piece.rsplit_once('<').map_or("", |(_, tag)| tag);
        let name = tag.split([' ', '/', '\n', '\r', '\t']).next().unwrap_or("");
        match piece.strip_suffix("/>") {
            Some(open) if name != "br" => page.extend([open, "></", name, ">"]),
            _ => page.push_str(piece),
        }
    }
    html::to_markdown(&page)
}
