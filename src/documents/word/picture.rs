//! Places a workspace image in a report.

use std::io::Cursor;
use std::path::PathBuf;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use office_oxide::ir::{self, Element};
use serde::{Deserialize, Serialize};

use super::style::TEXT_WIDTH;
use crate::documents::charts::rasterize;
use crate::documents::decode::read_text;
use crate::documents::error::{DocumentError, Result};
use crate::documents::images::fax;

const EMU_PER_TWIP: f64 = 635.0;
/// At 96 pixels to the inch.
const EMU_PER_PIXEL: f64 = 9525.0;
/// Leaves room for a heading on the same page.
const MAX_HEIGHT_TWIPS: f64 = 12_000.0;

#[derive(Serialize, Deserialize)]
pub struct Picture {
    pub name: String,
    pub path: PathBuf,
    pub is_svg: bool,
}

impl Picture {
    pub fn element(&self, description: String) -> Result<Element> {
        let bytes = if self.is_svg {
            rasterize(&read_text(&self.path)?)?
        } else {
            std::fs::read(&self.path)?
        };
        let (data, format, (width, height)) = for_word(bytes).map_err(DocumentError::damaged)?;
        let (width, height) = (f64::from(width), f64::from(height));
        let scale = EMU_PER_PIXEL
            .min(f64::from(TEXT_WIDTH) * EMU_PER_TWIP / width)
            .min(MAX_HEIGHT_TWIPS * EMU_PER_TWIP / height);
        Ok(Element::Image(ir::Image {
            alt_text: Some(description),
            data: Some(data),
            format: Some(if format == ImageFormat::Jpeg {
                ir::ImageFormat::Jpeg
            } else {
                ir::ImageFormat::Png
            }),
            display_width_emu: Some((width * scale) as u64),
            display_height_emu: Some((height * scale) as u64),
            ..ir::Image::default()
        }))
    }
}

/// An image's bytes, format and size.
type Encoded = (Vec<u8>, ImageFormat, (u32, u32));

/// Every version of Word shows an upright PNG or JPEG.
fn for_word(bytes: Vec<u8>) -> ImageResult<Encoded> {
    if let Some(page) = fax::decode(&bytes) {
        return converted(&page.into(), ImageFormat::Png);
    }
    let format = image::guess_format(&bytes)?;
    let mut decoder = ImageReader::with_format(Cursor::new(&bytes), format).into_decoder()?;
    let (orientation, size) = (decoder.orientation()?, decoder.dimensions());
    if orientation == Orientation::NoTransforms
        && matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
    {
        drop(decoder);
        return Ok((bytes, format, size));
    }
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    match format {
        ImageFormat::Jpeg => converted(&image, format),
        _ => converted(&image, ImageFormat::Png),
    }
}

fn converted(image: &DynamicImage, format: ImageFormat) -> ImageResult<Encoded> {
    let mut bytes = Vec::new();
    match format {
        ImageFormat::Jpeg => image.write_with_encoder(JpegEncoder::new(&mut bytes))?,
        _ => image.write_with_encoder(PngEncoder::new(&mut bytes))?,
    }
    Ok((bytes, format, (image.width(), image.height())))
}
