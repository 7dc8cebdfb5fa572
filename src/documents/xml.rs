//! Streams XML, and finds the XML parts of zipped documents. Names come without their namespace.

use std::io::{BufReader, Read};
use std::str::FromStr;

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::error::{DocumentError, Result};
use super::open::Archive;

/// An empty element comes as an `Open` and a `Close`.
pub enum Node<'a> {
    Open(&'a str, Attributes<'a>),
    Text(&'a str),
    Close(&'a str),
}

#[derive(Clone, Copy)]
pub struct Attributes<'a>(&'a BytesStart<'a>);

impl Attributes<'_> {
    pub fn get<T: FromStr>(self, name: &str) -> Option<T> {
        let mut all = self.0.attributes();
        let mut all = all.with_checks(false).flatten();
        let found = all.find(|found| found.key.local_name().into_inner() == name)?;
        let value = found.normalized_value(XmlVersion::Implicit1_0).ok()?;
        value.parse().ok()
    }

    pub fn text(self, name: &str) -> Option<String> {
        self.get(name)
    }

    pub fn text_or_empty(self, name: &str) -> String {
        self.text(name).unwrap_or_default()
    }

    pub fn is(self, name: &str, value: &str) -> bool {
        self.text(name).is_some_and(|found| found == value)
    }

    pub fn is_true(self, name: &str) -> bool {
        matches!(self.text(name).as_deref(), Some("1" | "true"))
    }
}

pub fn walk(mut xml: impl Read, mut visit: impl FnMut(Node)) -> Result<()> {
    walk_dyn(&mut xml, &mut visit)
}

/// Not generic, so that the parser is compiled once.
fn walk_dyn(xml: &mut dyn Read, visit: &mut dyn FnMut(Node)) -> Result<()> {
    let mut reader = Reader::from_reader(BufReader::with_capacity(64 << 10, xml));
    // Programs that write these files by joining strings leave ampersands unescaped.
    reader.config_mut().allow_dangling_amp = true;
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        let event = reader
            .read_event_into(&mut buffer)
            .map_err(DocumentError::damaged)?;
        match &event {
            Event::Start(element) | Event::Empty(element) => {
                let name = element.local_name().into_inner();
                visit(Node::Open(name, Attributes(element)));
                if matches!(event, Event::Empty(_)) {
                    visit(Node::Close(name));
                }
            }
            Event::End(element) => visit(Node::Close(element.local_name().into_inner())),
            Event::Text(text) => visit(Node::Text(text)),
            Event::CData(text) => visit(Node::Text(text)),
            Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                Ok(Some(character)) => visit(Node::Text(character.encode_utf8(&mut [0; 4]))),
                _ => visit(Node::Text(resolve_predefined_entity(entity).unwrap_or(" "))),
            },
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

pub fn part<'a>(archive: &'a mut Archive, name: &str) -> Result<impl Read + use<'a>> {
    archive.by_name(name).map_err(DocumentError::damaged)
}

pub fn walk_part(archive: &mut Archive, name: &str, visit: impl FnMut(Node)) -> Result<()> {
    walk(part(archive, name)?, visit)
}

/// Does nothing if the document has no such part.
pub fn walk_optional_part(
    archive: &mut Archive,
    name: &str,
    visit: impl FnMut(Node),
) -> Result<()> {
    match archive.index_for_name(name) {
        Some(_) => walk_part(archive, name, visit),
        None => Ok(()),
    }
}

/// What a part of an Office file refers to.
pub struct Relationship {
    pub id: String,
    /// Such as `chart` or `hyperlink`.
    pub kind: String,
    /// The name of another part, or a link as the file has it.
    pub target: String,
}

/// Those of the part `source`, or of the whole file if that is empty.
pub fn relationships(archive: &mut Archive, source: &str) -> Result<Vec<Relationship>> {
    let (folder, file) = source.rsplit_once('/').unwrap_or(("", source));
    let list = format!("{folder}/_rels/{file}.rels");
    let mut found = Vec::new();
    walk_optional_part(archive, list.trim_start_matches('/'), |node| {
        if let Node::Open("Relationship", attributes) = node {
            let [id, kind, target] =
                ["Id", "Type", "Target"].map(|name| attributes.text_or_empty(name));
            let kind = kind.rsplit('/').next().unwrap_or_default().to_owned();
            let target = match kind == "hyperlink" || attributes.is("TargetMode", "External") {
                true => target,
                false => resolve(source, &target),
            };
            found.push(Relationship { id, kind, target });
        }
    })?;
    Ok(found)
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
    path.join("/")
}
