//! How a file is described to clients and to HTTP tools.

use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::{FileHandle, ImageRef};

/// A file and where to get it. An image that was attached as a link has only `name` and `url`.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileLink<'a> {
    pub name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    pub url: String,
}

impl<'a> FileLink<'a> {
    pub fn of_file(file: &'a FileHandle, link: impl Fn(&FileHandle) -> String) -> Self {
        Self {
            name: &file.name,
            mime_type: Some(&file.mime_type),
            size: Some(file.size),
            url: link(file),
        }
    }

    pub fn of_image(image: &'a ImageRef, link: impl Fn(&FileHandle) -> String) -> Self {
        match image.file() {
            Some(file) => Self::of_file(file, link),
            None => Self {
                name: image.name(),
                mime_type: None,
                size: None,
                url: image.name().to_owned(),
            },
        }
    }
}
