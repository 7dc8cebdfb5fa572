//! Turns SVG into PNG.

use std::collections::BTreeSet;
use std::sync::Arc;

use image::codecs::png::PngEncoder;
use image::{DynamicImage, RgbaImage};
use resvg::tiny_skia::{Color, Pixmap, Transform};
use resvg::usvg::fontdb::{Database, Source};
use resvg::usvg::{FontdbResolver, Options, Resolvers, Tree};
use skrifa::{FontRef, MetadataProvider};

use super::font::is_built_in;
use crate::documents::error::{DocumentError, Result};

/// Twice the SVG's own size stays sharp on dense screens and in print.
const SCALE: f32 = 2.0;
const MAX_SIDE: f32 = 8000.0;

fn missing_letters(svg: &str) -> BTreeSet<char> {
    svg.chars().filter(|c| !is_built_in(*c)).collect()
}

/// The machine's fonts are read only for letters that the built-in one lacks.
fn fonts(svg: &str) -> Database {
    let mut fonts = Database::new();
    for data in [dejavu::sans::regular(), dejavu::sans::bold()] {
        fonts.load_font_source(Source::Binary(Arc::new(data)));
    }
    if !missing_letters(svg).is_empty() {
        fonts.load_system_fonts();
    }
    fonts.set_serif_family("DejaVu Sans");
    fonts.set_sans_serif_family("DejaVu Sans");
    fonts
}

/// Refuses letters that would be drawn as empty boxes.
pub fn check_fonts(svg: &str) -> Result<()> {
    let (mut missing, fonts) = (missing_letters(svg), fonts(svg));
    missing.retain(|c| c.is_alphanumeric());
    for face in fonts.faces() {
        fonts.with_face_data(face.id, |data, index| {
            if let Ok(font) = FontRef::from_index(data, index) {
                missing.retain(|c| font.charmap().map(*c).is_none());
            }
        });
    }
    match missing.first() {
        None => Ok(()),
        Some(letter) => Err(DocumentError::Refused(format!(
            "the server has no font with letters such as {letter}; save the chart as .svg, which uses the viewer's fonts"
        ))),
    }
}

pub fn rasterize(svg: &str) -> Result<Vec<u8>> {
    let fonts = fonts(svg);
    let fonts = FontdbResolver::new(move || fonts);
    let mut resolvers = Resolvers {
        font: &fonts,
        ..Resolvers::default()
    };
    // By default an SVG may name any file of this machine as an image.
    resolvers.image_href.resolve_string = Box::new(|_, _, _| None);
    let tree =
        Tree::from_str(svg, &Options::default(), &resolvers).map_err(DocumentError::damaged)?;
    let scale = SCALE.min(MAX_SIDE / tree.size().width().max(tree.size().height()));
    let [width, height] =
        [tree.size().width(), tree.size().height()].map(|side| (side * scale).ceil() as u32);
    let no_size = || DocumentError::damaged("the image has no size");
    let mut pixmap = Pixmap::new(width, height).ok_or_else(no_size)?;
    pixmap.fill(Color::WHITE);
    resvg::render(
        &tree,
        Transform::from_scale(scale, scale),
        &mut pixmap.as_mut(),
    );
    let pixels = RgbaImage::from_raw(width, height, pixmap.take()).ok_or_else(no_size)?;
    let mut png = Vec::new();
    DynamicImage::from(pixels)
        .write_with_encoder(PngEncoder::new(&mut png))
        .map_err(DocumentError::damaged)?;
    Ok(png)
}
