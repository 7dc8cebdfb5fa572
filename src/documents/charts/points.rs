//! Line and scatter charts.

use std::ops::RangeInclusive;

use plotters::prelude::*;

use super::axis::{Axis, bounds};
use super::canvas::{COLORS, Frame, render};
use super::data::{Chart, ChartKind, Scale};
use crate::documents::error::{DocumentError, Result};

/// A line with more points than this has no dots on it.
const MAX_DOTS: usize = 60;
/// Whole numbers in this range are written without a separator.
const YEARS: RangeInclusive<f64> = 1000.0..=2200.0;

pub fn draw(chart: &Chart) -> Result<String> {
    let is_line = chart.kind == ChartKind::Line;
    let (x, places) = match &chart.scale {
        Scale::Categories if !is_line => {
            return Err(DocumentError::Query(
                "a scatter chart needs numbers or dates in the first column".into(),
            ));
        }
        Scale::Categories => (Axis::of_categories(&chart.labels), None),
        Scale::Days(days) => (Axis::of_days(days, &chart.labels), Some(days)),
        // Years and the numbers of months or weeks are their own labels.
        Scale::Numbers(numbers) if is_line && numbers.len() <= MAX_DOTS => {
            (Axis::of_points(numbers, &chart.labels), Some(numbers))
        }
        Scale::Numbers(numbers) => {
            let mut axis = Axis::of_numbers(bounds(numbers.iter().copied()));
            if numbers
                .iter()
                .all(|x| x.fract() == 0.0 && YEARS.contains(x))
            {
                axis.ticks
                    .iter_mut()
                    .for_each(|(_, label)| label.retain(|c| c != ','));
            }
            (axis, Some(numbers))
        }
    };
    let (low, high) = bounds(chart.values());
    // The axis starts at zero unless that would flatten the data.
    let y = Axis::of_numbers((if low < high / 2.0 { low.min(0.0) } else { low }, high));
    let frame = Frame::new(chart, x, y, places.is_some());
    let count = chart.values().count();
    let indexes = || (0..chart.labels.len()).map(|label| label as f64).collect();
    let places: Vec<f64> = places.cloned().unwrap_or_else(indexes);
    let mut sorted_places = places.clone();
    sorted_places.sort_by(f64::total_cmp);
    sorted_places.dedup();
    render(chart, frame.height(), |canvas| {
        let mut plot = frame.draw(canvas)?;
        for (series, color) in chart.series.iter().zip(COLORS) {
            let point = |&(label, value): &(usize, f64)| (places[label], value);
            if !is_line {
                let (radius, opacity) = if count > 1000 { (4, 0.4) } else { (8, 0.75) };
                plot.draw_series(
                    series.values.iter().map(|value| {
                        Circle::new(point(value), radius, color.mix(opacity).filled())
                    }),
                )?;
                continue;
            }
            let mut points: Vec<(f64, f64)> = series.values.iter().map(point).collect();
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            let has_dots = points.len() <= MAX_DOTS;
            // A label without a value breaks the line, unless series have labels of their own.
            let has_most = chart.series.len() == 1 || points.len() * 4 >= sorted_places.len() * 3;
            let rank = |x: f64| sorted_places.partition_point(|place| *place < x);
            let are_neighbours =
                |a: &(f64, f64), b: &(f64, f64)| !has_most || rank(b.0) <= rank(a.0) + 1;
            for run in points.chunk_by(are_neighbours) {
                let line = LineSeries::new(
                    run.iter().copied(),
                    color.filled().stroke_width(if has_dots { 5 } else { 3 }),
                );
                plot.draw_series(line.point_size(if has_dots || run.len() == 1 { 7 } else { 0 }))?;
            }
        }
        Ok(())
    })
}
