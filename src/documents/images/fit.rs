//! Turns, shrinks and converts an image until a model can take it.

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use serde::{Deserialize, Serialize};

use super::check::{MAX_BYTES, check_image, has_further_pages};
use super::fax;
use super::shrink::shrink;
use crate::documents::error::{DocumentError, Result};
use crate::documents::open::open_output;
use crate::documents::worker::Job;

/// Replaces the image in this file with a PNG or JPEG that fits.
#[derive(Serialize, Deserialize)]
pub struct FitImage(pub PathBuf);

impl Job for FitImage {
    const NAME: &str = "fit_image";
    /// Whether the image has pages beyond the first, which is the one that is kept.
    type Output = bool;

    fn run(self) -> Result<bool> {
        let bytes = fs::read(&self.0)?;
        check_image(&bytes)?;
        let fitted = fit(&bytes).map_err(DocumentError::damaged)?;
        let mut output = open_output(&self.0)?;
        output.write_all(&fitted)?;
        output.file().set_len(fitted.len() as u64)?;
        Ok(has_further_pages(&bytes))
    }
}

pub fn fit(bytes: &[u8]) -> ImageResult<Vec<u8>> {
    if let Some(page) = fax::decode(bytes) {
        return encode(shrink(page.into())?, true);
    }
    let format = image::guess_format(bytes)?;
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    // The worker's memory limit applies instead.
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut image = shrink(DynamicImage::from_decoder(decoder)?)?;
    image.apply_orientation(orientation);
    encode(image, format != ImageFormat::Jpeg)
}

/// With `lossless`, a PNG is tried first, which keeps the text of a screenshot sharp.
pub fn encode(image: DynamicImage, lossless: bool) -> ImageResult<Vec<u8>> {
    let mut encoded = Vec::new();
    if lossless {
        let pixels = DynamicImage::from(image.to_rgba8());
        pixels.write_with_encoder(PngEncoder::new(&mut encoded))?;
        if encoded.len() <= MAX_BYTES {
            return Ok(encoded);
        }
    }
    let pixels = on_white(image);
    for quality in [85, 65, 40] {
        encoded.clear();
        write_jpeg(&pixels, quality, &mut encoded).map_err(std::io::Error::other)?;
        if encoded.len() <= MAX_BYTES {
            break;
        }
    }
    Ok(encoded)
}

fn write_jpeg(
    pixels: &RgbImage,
    quality: u8,
    output: &mut Vec<u8>,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let (width, height) = (pixels.width().try_into()?, pixels.height().try_into()?);
    let mut encoder = Encoder::new(output, quality);
    // Colour is kept for every pixel, so that small coloured text stays sharp.
    encoder.set_sampling_factor(SamplingFactor::R_4_4_4);
    Ok(encoder.encode(pixels, width, height, ColorType::Rgb)?)
}

/// JPEG has no transparency, and dark text would vanish on the black that is left without it.
fn on_white(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let pixels = image.into_rgba8();
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|colour| (255 - (255 - colour) * alpha / 255) as u8))
    })
}
