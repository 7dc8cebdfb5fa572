//! Which reader a file needs.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::{DocumentError, Result};
use super::media_type;
use crate::domain::FileHandle;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Format {
    Plain,
    Delimited,
    Json,
    Html,
    Pdf,
    Docx,
    Pptx,
    /// DOC or PPT. The head of a large file does not say which.
    OfficeBinary,
    /// A text or a presentation.
    OpenDocument,
    Rtf,
    Epub,
    Container(ContainerFormat),
    Workbook(WorkbookFormat),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum WorkbookFormat {
    Xlsx,
    Xlsb,
    Xls,
    Ods,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum ContainerFormat {
    Zip,
    Eml,
    Msg,
}

impl Format {
    pub fn of(mime_type: &str) -> Option<Self> {
        Some(match mime_type {
            media_type::CSV | media_type::TSV => Self::Delimited,
            media_type::HTML | "application/xhtml+xml" => Self::Html,
            media_type::PDF => Self::Pdf,
            media_type::DOCX => Self::Docx,
            media_type::DOC | media_type::PPT | media_type::OLE => Self::OfficeBinary,
            media_type::PPTX => Self::Pptx,
            media_type::ODT | media_type::ODP => Self::OpenDocument,
            media_type::RTF => Self::Rtf,
            media_type::EPUB => Self::Epub,
            media_type::ZIP => Self::Container(ContainerFormat::Zip),
            media_type::EML => Self::Container(ContainerFormat::Eml),
            media_type::MSG => Self::Container(ContainerFormat::Msg),
            media_type::XLSX => Self::Workbook(WorkbookFormat::Xlsx),
            media_type::XLSB => Self::Workbook(WorkbookFormat::Xlsb),
            media_type::XLS => Self::Workbook(WorkbookFormat::Xls),
            media_type::ODS => Self::Workbook(WorkbookFormat::Ods),
            other if other.ends_with("json") => Self::Json,
            other if media_type::is_textual(other) => Self::Plain,
            _ => return None,
        })
    }
}

/// Whether `query_tables` can use the file.
pub fn holds_table(file: &FileHandle) -> bool {
    matches!(
        Format::of(&file.mime_type),
        Some(Format::Delimited | Format::Json | Format::Workbook(_))
    )
}

/// Whether there is a reader for the file.
pub fn may_hold_text(file: &FileHandle) -> bool {
    Format::of(&file.mime_type).is_some()
}

/// Whether a model must look at the file, since it is an image that cannot be read as text.
pub fn is_picture(file: &FileHandle) -> bool {
    file.mime_type.starts_with("image/") && !may_hold_text(file)
}

/// Whether the file is an archive or an e-mail, which hold other files.
pub fn is_container(file: &FileHandle) -> bool {
    matches!(Format::of(&file.mime_type), Some(Format::Container(_)))
}

/// Whether the file has pages that can be shown as images.
pub fn has_pages(file: &FileHandle) -> bool {
    [media_type::PDF, media_type::TIFF].contains(&file.mime_type.as_str())
}

/// A file and the reader for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Input {
    pub path: PathBuf,
    pub format: Format,
}

impl Input {
    pub fn new(path: &Path, mime_type: &str) -> Result<Self> {
        let format = Format::of(mime_type).ok_or_else(|| no_reader(mime_type))?;
        Ok(Self {
            path: path.to_owned(),
            format,
        })
    }
}

/// Names the format, and what the user can attach instead.
fn no_reader(mime_type: &str) -> DocumentError {
    let (kind, subtype) = mime_type.split_once('/').unwrap_or_default();
    let is_archive = ["7z", "rar", "tar", "gzip", "bzip", "xz", "zstd"];
    let (format, advice) = match kind {
        "audio" | "video" => (kind, "attach a transcript of it"),
        _ if mime_type == media_type::PARQUET => ("Parquet", "export it as CSV"),
        _ if subtype.contains("sqlite") => ("a SQLite database", "export its tables as CSV"),
        _ if is_archive.iter().any(|name| subtype.contains(name)) => {
            ("this kind of archive", "attach its files, or a ZIP of them")
        }
        _ => (
            "this kind of file",
            "export it as PDF, DOCX, XLSX, CSV or plain text",
        ),
    };
    DocumentError::Refused(format!("{format} ({mime_type}) cannot be read; {advice}"))
}
