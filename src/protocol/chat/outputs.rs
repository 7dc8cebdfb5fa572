//! What an ended turn gives beside its text and its calls.

use serde_json::{Map, Value};

use crate::domain::{Citation, Outcome, Progress, Skipped};
use crate::protocol::view::View;

pub(super) struct Outputs<'a> {
    pub skipped: &'a [Skipped],
    pub citations: Vec<&'a Citation>,
    /// Its `files` have their names and links. Only a completed turn has one.
    pub directive: Option<Map<String, Value>>,
}

impl<'a> Outputs<'a> {
    pub fn of(view: View<'_>, turn: Progress<'a>) -> Self {
        let extras = view.extras(turn, Vec::new());
        let is_completed = turn.outcome() == Some(&Outcome::Completed);
        Self {
            skipped: &turn.user.skipped,
            citations: extras.citations,
            directive: extras.directive.filter(|_| is_completed),
        }
    }

    /// The URL and the media type of each file that the turn has sent.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        let directive = self.directive.as_ref();
        let files = directive.and_then(|fields| fields.get("files")?.as_array());
        files.into_iter().flatten().filter_map(|file| {
            let mime_type = file["mimeType"].as_str();
            Some((
                file["url"].as_str()?,
                mime_type.unwrap_or("application/octet-stream"),
            ))
        })
    }
}
