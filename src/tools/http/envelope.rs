//! The reply `{result, directive?, files?, citations?}`. JSON of any other shape is a result as it
//! stands, so that the model gets all that the tool said.

use std::io::BufReader;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::body::Body;
use crate::domain::{Attachments, Citation, replace_lone_surrogates, shorten};
use crate::workspace::FileError;

const MAX_CITATIONS: usize = 50;
const MAX_CITATION_CHARS: usize = 2000;

pub struct Envelope {
    pub result: String,
    pub directive: Option<Box<RawValue>>,
    pub files: Attachments,
    pub citations: Vec<Citation>,
}

/// The shape alone, which is cheap to check since nothing is kept.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "only whether it parses is of use")]
struct Shape {
    result: IgnoredAny,
    directive: Option<IgnoredAny>,
    files: Option<Vec<IgnoredAny>>,
    citations: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(borrow)]
    result: &'a RawValue,
    directive: Option<Box<RawValue>>,
    #[serde(borrow)]
    files: Option<Vec<&'a RawValue>>,
    citations: Option<Vec<WrittenCitation>>,
}

#[derive(Deserialize)]
struct Files {
    #[serde(default)]
    files: Attachments,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCitation {
    title: String,
    id: Option<String>,
    url: Option<String>,
    snippet: Option<String>,
    score: Option<f32>,
}

impl Envelope {
    pub async fn has_shape(body: &mut Body) -> Result<bool, FileError> {
        if !body.start.trim_ascii_start().starts_with(b"{") {
            return Ok(false);
        }
        let Some(spool) = &mut body.spool else {
            return Ok(serde_json::from_slice::<Shape>(&body.start).is_ok());
        };
        let parses = |file| Ok(serde_json::from_reader::<_, Shape>(BufReader::new(file)).is_ok());
        spool.read_with(parses).await
    }

    /// `None` if `files` or `citations` are data of the tool's own, such as a list of names.
    pub fn parse(json: &str) -> Option<Self> {
        let json = replace_lone_surrogates(json);
        let fields: Fields = serde_json::from_str(&json).ok()?;
        let mut files = Attachments::default();
        if let Some(entries) = fields.files.filter(|entries| !entries.is_empty()) {
            #[derive(Deserialize)]
            #[expect(dead_code, reason = "only whether it parses is of use")]
            struct HasUrl {
                url: IgnoredAny,
            }
            entries
                .iter()
                .find(|entry| serde_json::from_str::<HasUrl>(entry.get()).is_ok())?;
            files = serde_json::from_str::<Files>(&json).ok()?.files;
        }
        let result = fields.result.get();
        let citations = fields.citations.into_iter().flatten().take(MAX_CITATIONS);
        Some(Self {
            result: serde_json::from_str(result).unwrap_or_else(|_| result.to_owned()),
            directive: fields.directive,
            files,
            citations: citations.map(Citation::from).collect(),
        })
    }
}

impl From<WrittenCitation> for Citation {
    fn from(written: WrittenCitation) -> Self {
        let short = |text: &str| shorten(text, MAX_CITATION_CHARS, "…").into_owned();
        // Clients make a link of the URL, so it must not be a script.
        let is_link = |url: &String| {
            url.len() <= MAX_CITATION_CHARS
                && (url.starts_with("https://") || url.starts_with("http://"))
        };
        Self {
            id: short(
                written
                    .id
                    .as_ref()
                    .or(written.url.as_ref())
                    .unwrap_or(&written.title),
            ),
            title: short(&written.title),
            url: written.url.filter(is_link),
            snippet: short(&written.snippet.unwrap_or_default()),
            score: written
                .score
                .filter(|score| score.is_finite())
                .unwrap_or(1.0),
        }
    }
}
