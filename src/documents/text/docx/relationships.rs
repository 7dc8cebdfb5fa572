//! What a part of a Word document refers to: the targets of links, and the text of charts, diagrams
//! and embedded pages.

use std::collections::HashMap;
use std::io::Read;

use crate::documents::error::{DocumentError, Result};
use crate::documents::format::Archive;
use crate::documents::text::html;
use crate::documents::text::markup::chart_text;
use crate::documents::text::markup::xml::{self, Node};

/// The text for each relationship's id.
pub type Relationships = HashMap<String, String>;

pub fn read(archive: &mut Archive, part: &str) -> Result<Relationships> {
    let (folder, file) = part.rsplit_once('/').unwrap_or_default();
    let mut listed = Vec::new();
    xml::read_optional_part(archive, &format!("{folder}/_rels/{file}.rels"), |node| {
        if let Node::Open("Relationship", attributes) = node {
            listed.push(["Id", "Type", "Target"].map(|n| attributes.text(n).unwrap_or_default()));
        }
    })?;
    let described = listed.into_iter().filter_map(|[id, kind, target]| {
        let name = xml::resolve(part, &target);
        let text = match kind.rsplit('/').next()? {
            "hyperlink" => target,
            "chart" | "chartEx" => chart_text(&bytes(archive, &name).ok()?[..]).ok()?,
            "diagramData" => diagram_text(archive, &name).ok()?,
            "aFChunk" if name.ends_with(".html") || name.ends_with(".htm") => {
                html::to_markdown(&String::from_utf8_lossy(&bytes(archive, &name).ok()?))
            }
            _ => return None,
        };
        Some((id, text))
    });
    Ok(described.collect())
}

fn bytes(archive: &mut Archive, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut part = archive.by_name(name).map_err(DocumentError::damaged)?;
    part.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn diagram_text(archive: &mut Archive, name: &str) -> Result<String> {
    let mut text = String::new();
    xml::read_part(archive, name, |node| match node {
        Node::Text(words) => text.push_str(words),
        Node::Close("p") => text.push('\n'),
        _ => {}
    })?;
    Ok(text)
}
