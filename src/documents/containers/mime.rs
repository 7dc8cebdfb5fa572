//! Reads an e-mail in the Internet's format (EML).

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::{Addr, Address, Encoding, MessageParser, MessagePart, MimeHeaders, PartType};

use super::message::{Attachment, Body, Message};
use crate::documents::error::{DocumentError, Result};
use crate::documents::media_type::extension_for;

pub fn parse(bytes: &[u8]) -> Result<Message> {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    // The library drops a last header that no line end follows.
    let mut bytes = [bytes.trim_ascii_start(), b"\n"].concat();
    // Old Macs end lines with a carriage return alone.
    if memchr::memchr(b'\n', &bytes) == Some(bytes.len() - 1) {
        let line_ends = bytes.iter_mut().filter(|byte| **byte == b'\r');
        line_ends.for_each(|byte| *byte = b'\n');
    }
    let mail = MessageParser::default().parse(&bytes);
    let mail = mail.ok_or_else(|| DocumentError::damaged("it has no headers of an e-mail"))?;
    let headers = [
        ("From", mail.from().map(addresses)),
        ("To", mail.to().map(addresses)),
        ("Cc", mail.cc().map(addresses)),
        ("Bcc", mail.bcc().map(addresses)),
        ("Reply-To", mail.reply_to().map(addresses)),
        ("Date", mail.date().map(|date| date.to_rfc3339())),
        ("Subject", mail.subject().map(str::to_owned)),
    ];
    let headers = headers
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)));
    // The HTML version has the tables and links. Where there is none, this gives the plain one.
    let bodies = mail.html_bodies().filter_map(|part| match &part.body {
        PartType::Html(html) => Some(Body::Html(html.to_string())),
        PartType::Text(text) => Some(Body::Plain(text.to_string())),
        _ => None,
    });
    Ok(Message {
        headers: headers.collect(),
        bodies: bodies.collect(),
        attachments: mail
            .attachments()
            .map(|part| attachment(part, mail.raw_message()))
            .collect(),
    })
}

fn addresses(list: &Address) -> String {
    let written = |person: &Addr| match (person.name(), person.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().to_owned(),
    };
    list.iter().map(written).collect::<Vec<_>>().join(", ")
}

fn attachment(part: &MessagePart, mail: &[u8]) -> Attachment {
    let name = match (part.attachment_name(), part.message()) {
        (Some(name), Some(_)) if !name.ends_with(".eml") => format!("{name}.eml"),
        (Some(name), _) => name.to_owned(),
        (None, Some(mail)) => format!("{}.eml", mail.subject().unwrap_or("message")),
        (None, None) => {
            let declared = part.content_type();
            let declared = declared.map(|t| format!("{}/{}", t.ctype(), t.subtype().unwrap_or("")));
            format!(
                "attachment.{}",
                extension_for(&declared.unwrap_or_default())
            )
        }
    };
    // The library converts text to UTF-8, and would spoil a CSV file whose charset is not declared.
    let encoded = mail.get(part.offset_body as usize..part.offset_end as usize);
    let original = encoded
        .filter(|_| part.is_text())
        .and_then(|encoded| match part.encoding {
            Encoding::Base64 => base64_decode(encoded),
            Encoding::QuotedPrintable => quoted_printable_decode(encoded),
            Encoding::None => Some(encoded.to_vec()),
        });
    Attachment {
        name,
        bytes: original.unwrap_or_else(|| part.contents().to_vec()),
    }
}
