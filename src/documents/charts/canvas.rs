//! What all charts share: colours, text, the title, the legend, and the frame of a plot.

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use super::data::Chart;
use super::font::{FAMILY, Font};
use crate::documents::error::{DocumentError, Result};

/// plotters draws on whole pixels, so a chart is laid out at twice the size that it is shown at.
pub const WIDTH: i32 = 1600;
pub const MARGIN: i32 = 48;
pub const GAP: i32 = 14;
pub const PLOT_HEIGHT: i32 = 620;

pub const INK: RGBColor = RGBColor(0x22, 0x29, 0x33);
pub const MUTED: RGBColor = RGBColor(0x5b, 0x65, 0x73);
const GRID: RGBColor = RGBColor(0xe3, 0xe6, 0xea);
pub const COLORS: [RGBColor; 12] = [
    RGBColor(0x2f, 0x6d, 0xb5),
    RGBColor(0xee, 0x8a, 0x2e),
    RGBColor(0x2f, 0x9e, 0x8f),
    RGBColor(0xcf, 0x4a, 0x4f),
    RGBColor(0x86, 0x67, 0xb8),
    RGBColor(0xe3, 0xbe, 0x3c),
    RGBColor(0x74, 0xb9, 0xe6),
    RGBColor(0x93, 0x68, 0x4d),
    RGBColor(0xe5, 0x8f, 0xb9),
    RGBColor(0x8c, 0xb8, 0x4e),
    RGBColor(0x1f, 0x3b, 0x5c),
    RGBColor(0xa3, 0xaa, 0xb4),
];

pub type Point = (i32, i32);
pub type Plot<'a, 'b> =
    ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

impl<E: std::error::Error + Send + Sync> From<DrawingAreaErrorKind<E>> for DocumentError {
    fn from(error: DrawingAreaErrorKind<E>) -> Self {
        Self::Refused(format!("the chart cannot be drawn: {error}"))
    }
}

pub struct Canvas<'a> {
    pub area: DrawingArea<SVGBackend<'a>, Shift>,
    /// Where the title and the legend end.
    pub top: i32,
}

/// Makes an SVG with the chart's title and legend, and room of this height below them.
pub fn render(
    chart: &Chart,
    height: i32,
    draw: impl FnOnce(&Canvas) -> Result<()>,
) -> Result<String> {
    let title = Font::TITLE.wrap(&chart.title, WIDTH - 2 * MARGIN, 2);
    let subtitle = Font::LABEL.wrap(&chart.y_name, WIDTH - 2 * MARGIN, 1);
    let title_height = title.len() as i32 * Font::TITLE.line_height();
    let subtitle_height = subtitle.len() as i32 * (Font::LABEL.line_height() + GAP);
    let legend = legend(chart, MARGIN + title_height + subtitle_height + 2 * GAP);
    let top = legend
        .last()
        .map_or(MARGIN + title_height + subtitle_height, |((_, y), _)| {
            y + GAP
        })
        + 2 * GAP;
    let height = top + height + MARGIN;
    let mut svg = String::new();
    {
        let area =
            SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
        area.fill(&WHITE)?;
        let canvas = Canvas { area, top };
        canvas.lines(
            &title,
            (MARGIN, MARGIN + title_height / 2),
            Font::TITLE,
            INK,
            HPos::Left,
        )?;
        canvas.lines(
            &subtitle,
            (MARGIN, MARGIN + title_height + subtitle_height / 2),
            Font::LABEL,
            MUTED,
            HPos::Left,
        )?;
        for ((place, name), color) in legend.iter().zip(COLORS) {
            canvas.key(*place, color, name)?;
        }
        draw(&canvas)?;
        canvas.area.present()?;
    }
    let size = |divisor: i32| {
        format!(
            "width=\"{}\" height=\"{}\"",
            WIDTH / divisor,
            height / divisor
        )
    };
    // plotters turns text only by right angles. It escapes the quotation marks in users' text.
    Ok(svg
        .replacen(&size(1), &size(2), 1)
        .replace("\"rotate(270,", "\"rotate(-45,"))
}

const KEY_WIDTH: i32 = 36;

fn legend(chart: &Chart, top: i32) -> Vec<(Point, Vec<String>)> {
    let (mut x, mut y, mut entries) = (MARGIN, top, Vec::new());
    for series in chart.series.iter().filter(|_| chart.series.len() > 1) {
        let name = Font::LABEL.wrap(&series.name, 660, 1);
        let width = KEY_WIDTH + Font::LABEL.width(&name.concat());
        if x + width > WIDTH - MARGIN {
            (x, y) = (MARGIN, y + Font::LABEL.line_height() + 8);
        }
        entries.push(((x, y), name));
        x += width + 40;
    }
    entries
}

fn style(font: Font, color: RGBColor, align: HPos) -> TextStyle<'static> {
    // plotters divides the size by this before it writes it.
    const SIZE_FACTOR: f64 = 1.24;
    let weight = if font.bold {
        FontStyle::Bold
    } else {
        FontStyle::Normal
    };
    let face = FontDesc::new(
        FontFamily::Name(FAMILY),
        f64::from(font.size) * SIZE_FACTOR,
        weight,
    );
    face.color(&color).pos(Pos::new(align, VPos::Center))
}

impl<'b> Canvas<'b> {
    /// The lines are centred on the point's height.
    pub fn lines(
        &self,
        lines: &[String],
        (x, y): Point,
        font: Font,
        color: RGBColor,
        align: HPos,
    ) -> Result<()> {
        let first = y - (lines.len() as i32 - 1) * font.line_height() / 2;
        for (line, index) in lines.iter().zip(0..) {
            self.area.draw_text(
                line,
                &style(font, color, align),
                (x, first + index * font.line_height()),
            )?;
        }
        Ok(())
    }

    /// A swatch of colour and its name.
    pub fn key(&self, (x, y): Point, color: RGBColor, name: &[String]) -> Result<()> {
        self.area.draw(&Rectangle::new(
            [(x, y - 11), (x + 22, y + 11)],
            color.filled(),
        ))?;
        self.lines(name, (x + KEY_WIDTH, y), Font::LABEL, INK, HPos::Left)
    }

    pub fn plot(
        &self,
        x: &Axis,
        y: &Axis,
        [left, right, bottom]: [i32; 3],
    ) -> Result<Plot<'_, 'b>> {
        let mut builder = ChartBuilder::on(&self.area);
        builder
            .margin_top(self.top)
            .margin_left(left)
            .margin_right(right)
            .margin_bottom(bottom + MARGIN);
        Ok(builder.build_cartesian_2d(x.range.clone(), y.range.clone())?)
    }

    /// The line at zero is darker.
    pub fn grid_line(&self, ends: [Point; 2], is_zero: bool) -> Result<()> {
        Ok(self.area.draw(&PathElement::new(
            ends,
            if is_zero { MUTED } else { GRID }.stroke_width(2),
        ))?)
    }
}

/// The frame of a plot whose values rise upwards.
pub struct Frame {
    x: Axis,
    y: Axis,
    x_name: Vec<String>,
    /// The room for a label below the plot, or `None` if the labels are slanted.
    label_width: Option<i32>,
    /// Left, right and below.
    margins: [i32; 3],
}

impl Frame {
    const SLANTED_WIDTH: i32 = 420;
    const LABEL_LINES: usize = 3;

    pub fn new(chart: &Chart, mut x: Axis, y: Axis, is_continuous: bool) -> Self {
        let widest = x.widest_label();
        let mut left = MARGIN + y.widest_label() + GAP;
        let mut right = MARGIN;
        let slot = (WIDTH - left - right) / x.ticks.len().max(1) as i32 - GAP;
        let (label_width, label_height) = if !is_continuous
            && x.ticks
                .iter()
                .all(|(_, label)| Font::LABEL.fits(label, slot, Self::LABEL_LINES))
        {
            let lines = x
                .ticks
                .iter()
                .map(|(_, label)| Font::LABEL.wrap(label, slot, Self::LABEL_LINES).len());
            (
                Some(slot),
                lines.max().unwrap_or(1) as i32 * Font::LABEL.line_height(),
            )
        } else if is_continuous || chart.has_ordered_labels() {
            (left, right) = (left.max(widest / 2), right.max(widest / 2));
            x.thin(WIDTH - left - right, widest + 2 * GAP);
            (Some(widest), Font::LABEL.line_height())
        } else {
            let reach = widest.min(Self::SLANTED_WIDTH) * 71 / 100;
            left = left.max(reach + GAP);
            x.thin(WIDTH - left - right, Font::LABEL.size * 3 / 2);
            (None, reach + Font::LABEL.size)
        };
        let x_name = Font::LABEL.wrap(&chart.x_name, WIDTH / 2, 1);
        let bottom = GAP + label_height + x_name.len() as i32 * (Font::LABEL.line_height() + GAP);
        Self {
            x,
            y,
            x_name,
            label_width,
            margins: [left, right, bottom],
        }
    }

    pub fn is_slanted(&self) -> bool {
        self.label_width.is_none()
    }

    pub fn height(&self) -> i32 {
        PLOT_HEIGHT + self.margins[2]
    }

    pub fn draw<'a, 'b>(&self, canvas: &'a Canvas<'b>) -> Result<Plot<'a, 'b>> {
        let plot = canvas.plot(&self.x, &self.y, self.margins)?;
        let (left, right, bottom) = (
            self.margins[0],
            WIDTH - self.margins[1],
            canvas.top + PLOT_HEIGHT,
        );
        for (value, label) in &self.y.ticks {
            let (_, y) = plot.backend_coord(&(self.x.range.start, *value));
            canvas.grid_line([(left, y), (right, y)], *value == 0.0)?;
            canvas.lines(
                std::slice::from_ref(label),
                (left - GAP, y),
                Font::LABEL,
                MUTED,
                HPos::Right,
            )?;
        }
        for (place, label) in &self.x.ticks {
            let (x, _) = plot.backend_coord(&(*place, self.y.range.start));
            canvas.grid_line([(x, bottom), (x, bottom + 8)], false)?;
            if let Some(width) = self.label_width {
                let lines = Font::LABEL.wrap(label, width, Self::LABEL_LINES);
                let y = bottom + GAP + lines.len() as i32 * Font::LABEL.line_height() / 2;
                canvas.lines(&lines, (x, y), Font::LABEL, INK, HPos::Center)?;
            } else {
                let slanted =
                    style(Font::LABEL, INK, HPos::Right).transform(FontTransform::Rotate270);
                canvas.area.draw_text(
                    &Font::LABEL.wrap(label, Self::SLANTED_WIDTH, 1).concat(),
                    &slanted,
                    (x, bottom + GAP + 4),
                )?;
            }
        }
        let below = (
            (left + right) / 2,
            canvas.top + self.height() - Font::LABEL.size / 2,
        );
        canvas.lines(&self.x_name, below, Font::LABEL, MUTED, HPos::Center)?;
        Ok(plot)
    }
}
