//! Makes an image of one page of a PDF or TIFF.

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use hayro::hayro_interpret::InterpreterSettings;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use image::{DynamicImage, ImageFormat, RgbaImage};
use serde::{Deserialize, Serialize};
use tiff::decoder::Decoder;

use super::check::check_image;
use super::fit::{encode, fit};
use crate::documents::error::{DocumentError, Result};
use crate::documents::open::{open_output, open_pdf, read_head};
use crate::documents::worker::Job;

/// Small print is legible at this size, and providers shrink larger images.
const PDF_SIDE: f32 = 1600.0;

/// Writes a PNG or JPEG that every provider takes, and gives the number of pages.
#[derive(Serialize, Deserialize)]
pub struct RenderPage {
    pub path: PathBuf,
    /// From 1.
    pub page: u32,
    pub output: PathBuf,
}

impl Job for RenderPage {
    const NAME: &str = "render_page";
    type Output = usize;

    fn run(self) -> Result<usize> {
        let (image, pages) = match image::guess_format(&read_head(&self.path)?) {
            Ok(ImageFormat::Tiff) => tiff_page(fs::read(&self.path)?, self.page)?,
            _ => pdf_page(&self.path, self.page)?,
        };
        let mut output = open_output(&self.output)?;
        output.write_all(&image)?;
        Ok(pages)
    }
}

fn pick<T>(pages: &[T], number: u32) -> Result<&T> {
    let index = (number as usize).checked_sub(1);
    index.and_then(|index| pages.get(index)).ok_or_else(|| {
        let last = pages.len();
        DocumentError::Refused(format!(
            "there is no page {number}; the pages are 1 to {last}"
        ))
    })
}

fn pdf_page(path: &Path, number: u32) -> Result<(Vec<u8>, usize)> {
    let pdf = open_pdf(path)?;
    let page = pick(pdf.pages(), number)?;
    let (width, height) = page.render_dimensions();
    let scale = PDF_SIDE / width.max(height);
    let pixmap = hayro::render(
        page,
        &RenderCache::new(),
        &InterpreterSettings::default(),
        &RenderSettings::default(),
        &PixmapSettings {
            x_scale: scale,
            y_scale: scale,
            bg_color: WHITE,
        },
    );
    let (width, height) = (pixmap.width().into(), pixmap.height().into());
    let pixels = RgbaImage::from_raw(width, height, pixmap.data_as_u8_slice().to_vec());
    let pixels = pixels.ok_or_else(|| DocumentError::damaged("the page has no size"))?;
    let image = encode(DynamicImage::from(pixels), false).map_err(DocumentError::damaged)?;
    Ok((image, pdf.pages().len()))
}

/// The image library reads only a TIFF's first page, so we point the header at the wanted one.
fn tiff_page(mut bytes: Vec<u8>, number: u32) -> Result<(Vec<u8>, usize)> {
    let mut decoder = Decoder::new(Cursor::new(&bytes[..])).map_err(DocumentError::damaged)?;
    let mut offsets = Vec::from_iter(decoder.ifd_pointer());
    while decoder.more_images() && decoder.next_image().is_ok() {
        offsets.extend(decoder.ifd_pointer());
    }
    let offset = pick(&offsets, number)?.0 as u32;
    let pointer = match bytes.starts_with(b"II") {
        true => offset.to_le_bytes(),
        false => offset.to_be_bytes(),
    };
    bytes.splice(4..8, pointer);
    check_image(&bytes)?;
    Ok((fit(&bytes).map_err(DocumentError::damaged)?, offsets.len()))
}
