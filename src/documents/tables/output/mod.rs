//! Where the rows of a result go: a preview for the model, and a file for the user.

mod chart;
mod csv;
mod export;
mod preview;
mod xlsx;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::csv::CsvExport;
use crate::documents::charts::ChartKind;
use crate::documents::error::{DocumentError, Result};
use chart::ChartExport;
use export::Export;
pub use preview::Preview;
use xlsx::XlsxExport;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum SaveFormat {
    Csv,
    Xlsx,
    Chart {
        kind: ChartKind,
        title: String,
        as_png: bool,
    },
}

impl SaveFormat {
    pub fn table(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().rsplit_once('.') {
            Some((_, "csv")) => Ok(Self::Csv),
            Some((_, "xlsx")) => Ok(Self::Xlsx),
            _ => Err(DocumentError::Refused(
                "save_as must end in .csv or .xlsx".into(),
            )),
        }
    }

    pub fn chart(name: &str, kind: ChartKind, title: String) -> Result<Self> {
        match name.to_ascii_lowercase().rsplit_once('.') {
            Some((_, ending @ ("png" | "svg"))) => Ok(Self::Chart {
                kind,
                title,
                as_png: ending == "png",
            }),
            _ => Err(DocumentError::Refused(
                "save_as must end in .png or .svg".into(),
            )),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Save {
    pub format: SaveFormat,
    pub path: PathBuf,
}

impl Save {
    pub fn start(&self) -> Result<Box<dyn Export>> {
        Ok(match &self.format {
            SaveFormat::Csv => Box::new(CsvExport::default()),
            SaveFormat::Xlsx => Box::new(XlsxExport::new()?),
            SaveFormat::Chart {
                kind,
                title,
                as_png,
            } => Box::new(ChartExport::new(*kind, title, *as_png)),
        })
    }
}
