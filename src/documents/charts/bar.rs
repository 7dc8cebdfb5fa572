//! Bar charts. The bars stand upright if their labels fit below them, and lie flat otherwise.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, bounds, value_format};
use super::canvas::{COLORS, Frame, GAP, INK, MARGIN, MUTED, WIDTH, render};
use super::data::Chart;
use super::font::Font;
use crate::documents::error::{DocumentError, Result};

const MAX_UPRIGHT_BARS: usize = 400;
const MAX_FLAT_BARS: usize = 150;
const MAX_LABEL_WIDTH: i32 = 640;
/// The share of a label's slot that its bars take.
const FILL: f64 = 0.72;

struct Bar {
    /// Its two edges along the axis of labels.
    edges: [f64; 2],
    value: f64,
    color: RGBColor,
}

impl Bar {
    fn middle(&self) -> f64 {
        self.edges[0].midpoint(self.edges[1])
    }
}

pub fn draw(chart: &Chart) -> Result<String> {
    let count = chart.labels.len() * chart.series.len();
    let limit = if chart.has_ordered_labels() {
        MAX_UPRIGHT_BARS
    } else {
        MAX_FLAT_BARS
    };
    if count > limit {
        return Err(DocumentError::Query(format!(
            "{count} bars cannot be read, and the limit is {limit}; group the rows, take the largest with LIMIT, or draw a line"
        )));
    }
    let (low, high) = bounds(chart.values().chain([0.0]));
    // The room beyond the longest bars is for their values.
    let room = |value: f64, share: f64| {
        value + (high - low) * share * f64::from(i8::from(value > 0.0) - i8::from(value < 0.0))
    };
    let values = Axis::of_numbers((room(low, 0.06), room(high, 0.06)));
    let frame = Frame::new(chart, Axis::of_categories(&chart.labels), values, false);
    if frame.is_slanted() {
        flat(chart, (low, high))
    } else {
        upright(chart, &frame)
    }
}

fn bars(chart: &Chart) -> Vec<Bar> {
    let width = FILL / chart.series.len() as f64;
    let mut bars = Vec::new();
    for (index, series) in chart.series.iter().enumerate() {
        bars.extend(series.values.iter().map(|&(label, value)| {
            let start = label as f64 - FILL / 2.0 + index as f64 * width;
            let is_loss = chart.series.len() == 1 && value < 0.0;
            Bar {
                edges: [start, start + width],
                value,
                color: COLORS[if is_loss { 3 } else { index }],
            }
        }));
    }
    bars
}

fn upright(chart: &Chart, frame: &Frame) -> Result<String> {
    let (bars, format) = (bars(chart), value_format(chart.values()));
    render(chart, frame.height(), |canvas| {
        let mut plot = frame.draw(canvas)?;
        plot.draw_series(bars.iter().map(|bar| {
            Rectangle::new(
                [(bar.edges[0], 0.0), (bar.edges[1], bar.value)],
                bar.color.filled(),
            )
        }))?;
        let slot = plot.backend_coord(&(0.5, 0.0)).0 - plot.backend_coord(&(-0.5, 0.0)).0;
        let room = if chart.series.len() == 1 {
            slot - 8
        } else {
            (f64::from(slot) * FILL) as i32 / chart.series.len() as i32
        };
        if bars
            .iter()
            .all(|bar| Font::VALUE.width(&format(bar.value)) <= room)
        {
            for bar in &bars {
                let (x, y) = plot.backend_coord(&(bar.middle(), bar.value));
                let y = if bar.value < 0.0 { y + 20 } else { y - 18 };
                canvas.lines(&[format(bar.value)], (x, y), Font::VALUE, INK, HPos::Center)?;
            }
        }
        Ok(())
    })
}

fn flat(chart: &Chart, (low, high): (f64, f64)) -> Result<String> {
    let (bars, format) = (bars(chart), value_format(chart.values()));
    let labels: Vec<_> = chart
        .labels
        .iter()
        .map(|label| Font::LABEL.wrap(label, MAX_LABEL_WIDTH, 2))
        .collect();
    let label_width = labels
        .iter()
        .flatten()
        .map(|line| Font::LABEL.width(line))
        .max()
        .unwrap_or(0);
    let label_height =
        labels.iter().map(Vec::len).max().unwrap_or(1) as i32 * Font::LABEL.line_height();
    let least_slot = (420 / labels.len() as i32).min(90);
    let slot = (label_height + 10)
        .max(chart.series.len() as i32 * 36)
        .max(least_slot);
    let (left, plot_height, bottom) = (
        MARGIN + label_width + GAP,
        slot * labels.len() as i32,
        GAP + Font::LABEL.line_height(),
    );

    // Values stand beyond the ends of their bars, inside the plot.
    let room = |is_negative: bool| {
        let side = bars.iter().filter(|bar| (bar.value < 0.0) == is_negative);
        f64::from(
            side.map(|bar| Font::VALUE.width(&format(bar.value)) + 2 * GAP)
                .max()
                .unwrap_or(0),
        )
    };
    let length = WIDTH - left - MARGIN;
    let span = if high > low { high - low } else { 1.0 };
    let per_pixel = span / (f64::from(length) - room(true) - room(false)).max(100.0);
    let mut values = Axis::of_numbers((low, high));
    values.range = low - room(true) * per_pixel..low + span + room(false) * per_pixel;
    let range = values.range.clone();
    let (step, widest) = (
        values
            .ticks
            .get(1)
            .map_or(span, |tick| tick.0 - values.ticks[0].0),
        values.widest_label(),
    );
    let stride = (f64::from(widest + 2 * GAP) * per_pixel / step).ceil() as i64;
    values.ticks.retain(|(value, _)| {
        range.contains(value) && (value / step).round() as i64 % stride.max(1) == 0
    });
    // The first label is at the top.
    let rows = Axis {
        range: 0.5 - labels.len() as f64..0.5,
        ticks: Vec::new(),
    };

    render(chart, plot_height + bottom, |canvas| {
        let mut plot = canvas.plot(&values, &rows, [left, MARGIN, bottom])?;
        let foot = canvas.top + plot_height;
        for (value, label) in &values.ticks {
            let (x, _) = plot.backend_coord(&(*value, 0.0));
            canvas.grid_line([(x, canvas.top), (x, foot)], *value == 0.0)?;
            canvas.lines(
                std::slice::from_ref(label),
                (x, foot + 2 * GAP),
                Font::LABEL,
                MUTED,
                HPos::Center,
            )?;
        }
        plot.draw_series(bars.iter().map(|bar| {
            Rectangle::new(
                [(0.0, -bar.edges[0]), (bar.value, -bar.edges[1])],
                bar.color.filled(),
            )
        }))?;
        for (lines, index) in labels.iter().zip(0..) {
            let (_, y) = plot.backend_coord(&(0.0, -f64::from(index)));
            canvas.lines(lines, (left - GAP, y), Font::LABEL, INK, HPos::Right)?;
        }
        for bar in &bars {
            let (x, y) = plot.backend_coord(&(bar.value, -bar.middle()));
            let (x, align) = if bar.value < 0.0 {
                (x - 10, HPos::Right)
            } else {
                (x + 10, HPos::Left)
            };
            canvas.lines(&[format(bar.value)], (x, y), Font::VALUE, INK, align)?;
        }
        Ok(())
    })
}
