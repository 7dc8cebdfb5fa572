//! Reads an e-mail as Outlook saves it (MSG): a compound file with a stream for each property.

use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use cfb::CompoundFile;
use encoding_rs::{Encoding, UTF_16LE, WINDOWS_1252};

use super::message::{Attachment, Body, Message};
use crate::documents::error::{DocumentError, Result};

// The ids of properties, from [MS-OXPROPS].
const SUBJECT: u16 = 0x0037;
const SUBMIT_TIME: u16 = 0x0039;
const RECIPIENT_TYPE: u16 = 0x0C15;
const SENDER_NAME: u16 = 0x0C1A;
const SENDER_ADDRESSES: [u16; 2] = [0x5D01, 0x0C1F];
const DELIVERY_TIME: u16 = 0x0E06;
const PLAIN_BODY: u16 = 0x1000;
const RTF_BODY: u16 = 0x1009;
const HTML_BODY: u16 = 0x1013;
const DISPLAY_NAME: u16 = 0x3001;
const RECIPIENT_ADDRESSES: [u16; 2] = [0x39FE, 0x3003];
const ATTACHMENT_DATA: u16 = 0x3701;
const ATTACHMENT_NAMES: [u16; 3] = [0x3707, 0x3704, DISPLAY_NAME];
const INTERNET_CODE_PAGE: u16 = 0x3FDE;
const MESSAGE_CODE_PAGE: u16 = 0x3FFD;

const FIXED_PROPERTIES: &str = "__properties_version1.0";
const ATTACHED_MESSAGE: &str = "__substg1.0_3701000D";

pub fn parse(bytes: &[u8]) -> Result<Message> {
    let mut mail = Mail {
        file: CompoundFile::open(Cursor::new(bytes)).map_err(DocumentError::damaged)?,
        encoding: WINDOWS_1252,
    };
    let root = Path::new("/");
    if !mail.file.exists(FIXED_PROPERTIES) {
        return Err(DocumentError::damaged("it holds no Outlook message"));
    }
    let html_encoding = mail.encoding_in(INTERNET_CODE_PAGE);
    let encoding = mail.encoding_in(MESSAGE_CODE_PAGE).or(html_encoding);
    mail.encoding = encoding.unwrap_or(WINDOWS_1252);

    let mut headers = vec![("From", mail.person(root, SENDER_NAME, SENDER_ADDRESSES))];
    let mut recipients = [("To", Vec::new()), ("Cc", Vec::new()), ("Bcc", Vec::new())];
    for storage in mail.storages("__recip_") {
        let kind = mail.number(&storage, RECIPIENT_TYPE).unwrap_or(1) & 3;
        let person = mail.person(&storage, DISPLAY_NAME, RECIPIENT_ADDRESSES);
        recipients[kind.saturating_sub(1) as usize].1.push(person);
    }
    headers.extend(recipients.map(|(name, people)| (name, people.join(", "))));
    headers.extend(mail.date().map(|date| ("Date", date)));
    headers.extend(mail.text(root, SUBJECT).map(|text| ("Subject", text)));
    headers.retain(|(_, value)| !value.is_empty());

    let attachments = mail.storages("__attach_").into_iter();
    let attachments = attachments.map(|storage| mail.attachment(&storage));
    let attachments = attachments.collect::<io::Result<_>>();
    Ok(Message {
        headers,
        attachments: attachments.map_err(DocumentError::damaged)?,
        bodies: Vec::from_iter(mail.body(html_encoding.unwrap_or(mail.encoding))),
    })
}

struct Mail<'a> {
    file: CompoundFile<Cursor<&'a [u8]>>,
    /// Of strings that are not UTF-16.
    encoding: &'static Encoding,
}

impl Mail<'_> {
    fn storages(&self, prefix: &str) -> Vec<PathBuf> {
        let entries = self.file.read_root_storage();
        let entries = entries.filter(|entry| entry.name().starts_with(prefix));
        entries.map(|entry| entry.path().to_owned()).collect()
    }

    fn stream(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.open_stream(path)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn property(&mut self, storage: &Path, id: u16, kind: &str) -> Option<Vec<u8>> {
        let path = storage.join(format!("__substg1.0_{id:04X}{kind}"));
        self.stream(&path).ok()
    }

    fn binary(&mut self, storage: &Path, id: u16) -> Option<Vec<u8>> {
        self.property(storage, id, "0102")
    }

    fn text(&mut self, storage: &Path, id: u16) -> Option<String> {
        let (encoding, bytes) = match self.property(storage, id, "001F") {
            Some(bytes) => (UTF_16LE, bytes),
            None => (self.encoding, self.property(storage, id, "001E")?),
        };
        let text = encoding.decode(&bytes).0.replace('\0', "");
        Some(text).filter(|text| !text.trim().is_empty())
    }

    /// After a header of varying length, each record has a type, an id, flags and a value.
    fn number(&mut self, storage: &Path, id: u16) -> Option<u64> {
        let bytes = self.stream(&storage.join(FIXED_PROPERTIES)).ok()?;
        let mut records = bytes.as_rchunks::<16>().1.iter();
        let record = records.rfind(|record| record[2..4] == id.to_le_bytes())?;
        Some(u64::from_le_bytes(*record.last_chunk()?))
    }

    fn encoding_in(&mut self, id: u16) -> Option<&'static Encoding> {
        codepage::to_encoding(self.number(Path::new("/"), id)? as u16)
    }

    fn person(&mut self, storage: &Path, name: u16, addresses: [u16; 2]) -> String {
        let name = self.text(storage, name);
        let mut addresses = addresses
            .into_iter()
            .filter_map(|id| self.text(storage, id));
        match (name, addresses.find(|address| address.contains('@'))) {
            (Some(name), Some(address)) if name != address => format!("{name} <{address}>"),
            (name, address) => name.or(address).unwrap_or_default(),
        }
    }

    fn date(&mut self) -> Option<String> {
        // Windows counts tenths of a microsecond since 1601.
        const SECONDS_UNTIL_1970: i64 = 11_644_473_600;
        let mut times = [SUBMIT_TIME, DELIVERY_TIME].into_iter();
        let ticks = times.find_map(|id| self.number(Path::new("/"), id))?;
        let seconds = (ticks / 10_000_000) as i64 - SECONDS_UNTIL_1970;
        Some(chrono::DateTime::from_timestamp(seconds, 0)?.to_rfc3339())
    }

    fn body(&mut self, html_encoding: &'static Encoding) -> Option<Body> {
        let root = Path::new("/");
        let html = self.binary(root, HTML_BODY);
        let html = html.map(|bytes| html_encoding.decode(&bytes).0.into_owned());
        let html = html.or_else(|| self.text(root, HTML_BODY)).map(Body::Html);
        let text = html.or_else(|| self.text(root, PLAIN_BODY).map(Body::Plain));
        text.or_else(|| {
            let packed = self
                .binary(root, RTF_BODY)
                .filter(|bytes| bytes.len() > 16)?;
            let rtf = compressed_rtf::decompress_rtf(&packed).ok()?;
            // The library gives each byte as one character.
            Some(Body::Rtf(rtf.chars().map(|byte| byte as u8).collect()))
        })
    }

    fn attachment(&mut self, storage: &Path) -> io::Result<Attachment> {
        let mut names = ATTACHMENT_NAMES.into_iter();
        let name = names.find_map(|id| self.text(storage, id));
        let name = name.unwrap_or("attachment".to_owned());
        let inner = storage.join(ATTACHED_MESSAGE);
        Ok(match self.file.exists(inner.join(FIXED_PROPERTIES)) {
            true => Attachment {
                name: format!("{}.msg", name.trim_end_matches(".msg")),
                bytes: self.as_own_file(&inner)?,
            },
            false => Attachment {
                name,
                bytes: self.binary(storage, ATTACHMENT_DATA).unwrap_or_default(),
            },
        })
    }

    /// An attached message is a folder within the file.
    fn as_own_file(&mut self, storage: &Path) -> io::Result<Vec<u8>> {
        /// The header of an attached message's properties lacks the last 8 bytes.
        const SHORT_HEADER: usize = 24;
        let mut copy = CompoundFile::create(Cursor::new(Vec::new()))?;
        for entry in self.file.walk_storage(storage)?.skip(1).collect::<Vec<_>>() {
            let path = entry
                .path()
                .strip_prefix(storage)
                .map_err(io::Error::other)?;
            if entry.is_storage() {
                copy.create_storage(path)?;
                continue;
            }
            let mut bytes = self.stream(entry.path())?;
            if path == Path::new(FIXED_PROPERTIES) && bytes.len() >= SHORT_HEADER {
                bytes.splice(SHORT_HEADER..SHORT_HEADER, [0; 8]);
            }
            copy.create_stream(path)?.write_all(&bytes)?;
        }
        copy.flush()?;
        Ok(copy.into_inner().into_inner())
    }
}
