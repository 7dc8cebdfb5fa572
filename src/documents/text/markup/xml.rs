//! Streams the XML parts of a zipped document. Names are compared without their namespace.

use std::io::{BufRead, BufReader};
use std::str::FromStr;

use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use crate::documents::error::{DocumentError, Result};
use crate::documents::format::Archive;

/// An empty element comes as an `Open` and a `Close`.
pub enum Node<'a> {
    Open(&'a str, Attributes<'a>),
    Close(&'a str),
    Text(&'a str),
}

#[derive(Clone, Copy)]
pub struct Attributes<'a>(&'a BytesStart<'a>);

impl Attributes<'_> {
    pub fn get<T: FromStr>(self, name: &str) -> Option<T> {
        let mut attributes = self.0.attributes();
        let mut attributes = attributes.with_checks(false).flatten();
        let found = attributes.find(|found| found.key.local_name().into_inner() == name)?;
        unescape(&found.value).ok()?.parse().ok()
    }

    pub fn text(self, name: &str) -> Option<String> {
        self.get(name)
    }

    pub fn is(self, name: &str, value: &str) -> bool {
        self.text(name).is_some_and(|found| found == value)
    }
}

pub fn read_part(archive: &mut Archive, name: &str, visit: impl FnMut(Node)) -> Result<()> {
    let part = archive.by_name(name).map_err(DocumentError::damaged)?;
    read(BufReader::new(part), visit)
}

/// Does nothing if the document has no such part.
pub fn read_optional_part(
    archive: &mut Archive,
    name: &str,
    visit: impl FnMut(Node),
) -> Result<()> {
    match archive.index_for_name(name) {
        Some(_) => read_part(archive, name, visit),
        None => Ok(()),
    }
}

pub fn read(xml: impl BufRead, mut visit: impl FnMut(Node)) -> Result<()> {
    let mut reader = quick_xml::Reader::from_reader(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    loop {
        let event = reader.read_event_into(&mut buffer);
        match event.map_err(DocumentError::damaged)? {
            Event::Eof => return Ok(()),
            Event::Start(tag) => visit(Node::Open(tag.local_name().into_inner(), Attributes(&tag))),
            Event::End(tag) => visit(Node::Close(tag.local_name().into_inner())),
            Event::Text(text) => visit(Node::Text(&text)),
            Event::CData(text) => visit(Node::Text(&text)),
            Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                Ok(Some(character)) => visit(Node::Text(character.encode_utf8(&mut [0; 4]))),
                _ => visit(Node::Text(resolve_predefined_entity(&entity).unwrap_or(""))),
            },
            _ => {}
        }
        buffer.clear();
    }
}

/// The name of the part that the part `base` refers to as `target`.
pub fn resolve(base: &str, target: &str) -> String {
    let mut path: Vec<&str> = base.split('/').collect();
    path.pop();
    if target.starts_with('/') {
        path.clear();
    }
    for segment in target.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = path.pop(),
            _ => path.push(segment),
        }
    }
    let path = path.join("/");
    let decoded = percent_encoding::percent_decode_str(&path).decode_utf8_lossy();
    decoded.into_owned()
}
