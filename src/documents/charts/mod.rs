//! Draws bar, line, pie and scatter charts as SVG and PNG.

mod axis;
mod bar;
mod canvas;
mod data;
mod font;
mod pie;
mod points;
mod raster;

pub use data::ChartKind;
pub(super) use data::{Chart, Scale, Series};
pub(super) use raster::rasterize;

use super::error::Result;

/// The file's bytes, and remarks for the model on how it was drawn.
pub(super) fn draw(chart: &Chart, as_png: bool) -> Result<(Vec<u8>, Vec<String>)> {
    let mut remarks = Vec::new();
    let svg = match chart.kind {
        ChartKind::Bar => bar::draw(chart)?,
        ChartKind::Line | ChartKind::Scatter => points::draw(chart)?,
        ChartKind::Pie => pie::draw(chart, &mut remarks)?,
    };
    if !as_png {
        return Ok((svg.into_bytes(), remarks));
    }
    raster::check_fonts(&svg)?;
    Ok((rasterize(&svg)?, remarks))
}
