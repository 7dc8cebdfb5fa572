//! What a part of a Word document refers to: the targets of links, and the text of charts, diagrams
//! and embedded pages.

use std::collections::HashMap;
use std::io::Read;

use percent_encoding::percent_decode_str;

use crate::documents::containers::parse_mime;
use crate::documents::error::Result;
use crate::documents::open::Archive;
use crate::documents::text::markup::chart_text;
use crate::documents::text::{container, html};
use crate::documents::xml::{self, Node, Relationship};

/// The text for each relationship's id.
pub type Relationships = HashMap<String, String>;

pub fn read(archive: &mut Archive, part: &str) -> Result<Relationships> {
    let listed = xml::relationships(archive, part)?;
    let described = listed
        .into_iter()
        .filter_map(|Relationship { id, kind, target }| {
            let name = percent_decode_str(&target).decode_utf8_lossy().into_owned();
            let text = match kind.as_str() {
                "hyperlink" => target,
                "chart" | "chartEx" => chart_text(&bytes(archive, &name).ok()?).ok()?,
                "diagramData" => diagram_text(archive, &name).ok()?,
                "aFChunk" if name.ends_with(".html") || name.ends_with(".htm") => {
                    html::to_markdown(&String::from_utf8_lossy(&bytes(archive, &name).ok()?))
                }
                "aFChunk" if name.ends_with(".mht") || name.ends_with(".mhtml") => {
                    let page = parse_mime(&bytes(archive, &name).ok()?).ok()?;
                    page.bodies.into_iter().map(container::text_of).collect()
                }
                _ => return None,
            };
            Some((id, text))
        });
    Ok(described.collect())
}

fn bytes(archive: &mut Archive, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    xml::part(archive, name)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn diagram_text(archive: &mut Archive, name: &str) -> Result<String> {
    let mut text = String::new();
    xml::walk_part(archive, name, |node| match node {
        Node::Text(words) => text.push_str(words),
        Node::Close("p") => text.push('\n'),
        _ => {}
    })?;
    Ok(text)
}
