//! The text of an e-mail, and the list of the files in an e-mail or archive.

use std::fs::File;
use std::path::Path;

use super::extracted::Extracted;
use super::{html, rtf};
use crate::documents::containers::{Body, ListMembers, read_message};
use crate::documents::error::Result;
use crate::documents::format::ContainerFormat;
use crate::documents::worker::Job;
use crate::domain::byte_size;

pub fn read(path: &Path, format: ContainerFormat, name: &str) -> Result<Extracted> {
    let mut text = String::new();
    if let Some(message) = read_message(&File::open(path)?, format)? {
        for (header, value) in message.headers {
            text += &format!("{header}: {value}\n");
        }
        for body in message.bodies {
            text.extend(["\n", text_of(body).trim_end(), "\n\n"]);
        }
    }
    let path = path.to_owned();
    let listing = ListMembers { path, format }.run()?;
    if !listing.members.is_empty() {
        text += "[It holds these files. Every tool takes them by these names.]\n";
    }
    for member in listing.members {
        let details = match member.problem {
            Some(problem) => format!("cannot be used: {problem}"),
            None => byte_size(member.size),
        };
        text += &format!("{name}/{} ({details})\n", member.path);
    }
    let mut extracted = Extracted::new(text);
    extracted.gaps.warnings = listing.warnings;
    Ok(extracted)
}

pub fn text_of(body: Body) -> String {
    match body {
        Body::Plain(plain) => plain.replace("\r\n", "\n"),
        Body::Html(page) => html::to_markdown(&page),
        Body::Rtf(bytes) => rtf::read(&bytes).text,
    }
}
