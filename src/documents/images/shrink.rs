//! Scales an image down to the size that models take.

use std::sync::Arc;

use image::{DynamicImage, ImageBuffer, ImageResult, Pixel};
use pic_scale::{
    ImageSize, ImageStore, ImageStoreMut, PicScaleError, Resampling, ResamplingFunction, Scaler,
};

use super::check::MAX_SIDE;

pub fn shrink(mut image: DynamicImage) -> ImageResult<DynamicImage> {
    let side = image.width().max(image.height());
    if side <= MAX_SIDE {
        return Ok(image);
    }
    // A copy in colour of a very large scan would pass the worker's memory.
    if side > 3 * MAX_SIDE && image.as_rgb8().is_none() {
        image = image.thumbnail(2 * MAX_SIDE, 2 * MAX_SIDE);
    }
    let scaler = Scaler::new(ResamplingFunction::CatmullRom);
    let shrunk = match image.color().has_alpha() {
        true => {
            let plan = |from, to| scaler.plan_rgba_resampling(from, to, true);
            resample(&image.into_rgba8(), plan).map(DynamicImage::from)
        }
        false => {
            let plan = |from, to| scaler.plan_rgb_resampling(from, to);
            resample(&image.into_rgb8(), plan).map(DynamicImage::from)
        }
    };
    Ok(shrunk.map_err(std::io::Error::other)?)
}

fn resample<P: Pixel<Subpixel = u8>, const CHANNELS: usize>(
    image: &ImageBuffer<P, Vec<u8>>,
    plan: impl FnOnce(ImageSize, ImageSize) -> Result<Arc<Resampling<u8, CHANNELS>>, PicScaleError>,
) -> Result<ImageBuffer<P, Vec<u8>>, PicScaleError> {
    let sides = [image.width(), image.height()];
    let scale = f64::from(MAX_SIDE) / f64::from(sides[0].max(sides[1]));
    let [width, height] = sides.map(|side| ((f64::from(side) * scale).round() as u32).max(1));
    let mut shrunk = ImageBuffer::new(width, height);
    let source = ImageStore::from_slice(image, sides[0] as usize, sides[1] as usize)?;
    let mut target = ImageStoreMut::from_slice(&mut shrunk, width as usize, height as usize)?;
    let from = ImageSize::new(source.width, source.height);
    plan(from, ImageSize::new(target.width, target.height))?.resample(&source, &mut target)?;
    Ok(shrunk)
}

#[cfg(test)]
mod tests {
    use image::{GenericImageView, Rgba, RgbaImage};

    use super::*;

    #[test]
    fn any_shape_and_colour_type_keeps_its_proportions_and_colour() {
        for (size, shrunk) in [
            ((2400, 30), (2000, 25)),
            ((1, 9000), (1, 2000)),
            ((70_000, 2), (2000, 1)),
        ] {
            let grey = Rgba([90, 90, 90, 255]);
            let image = DynamicImage::from(RgbaImage::from_pixel(size.0, size.1, grey));
            for image in [image.to_rgb8().into(), image.to_luma16().into(), image] {
                let image = shrink(image).unwrap();
                assert_eq!(image.dimensions(), shrunk);
                assert!(image.pixels().all(|(.., pixel)| pixel[0].abs_diff(90) <= 1));
            }
        }
    }
}
