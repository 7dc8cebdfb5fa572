//! Walks through XML that may be too large to hold in memory.

use std::io::{BufReader, Read};
use std::str::FromStr;

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::documents::error::{DocumentError, Result};

/// Names are without their prefix.
pub enum Node<'a> {
    Open(&'a str, Attributes<'a>),
    Text(&'a str),
    Close(&'a str),
}

pub struct Attributes<'a>(&'a BytesStart<'a>);

impl Attributes<'_> {
    pub fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        let mut all = self.0.attributes();
        let found = all
            .with_checks(false)
            .flatten()
            .find(|found| found.key.local_name().into_inner() == name)?;
        found
            .normalized_value(XmlVersion::Implicit1_0)
            .ok()?
            .parse()
            .ok()
    }

    pub fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default()
    }

    pub fn is_true(&self, name: &str) -> bool {
        matches!(self.text(name).as_str(), "1" | "true")
    }
}

pub fn walk(xml: impl Read, mut visit: impl FnMut(Node)) -> Result<()> {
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
