//! Pie charts. The labels stand in a list beside the pie, where long ones cannot collide.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::value_format;
use super::canvas::{COLORS, INK, MARGIN, MUTED, PLOT_HEIGHT, WIDTH, render};
use super::data::Chart;
use super::font::Font;
use crate::documents::error::{DocumentError, Result};

const RADIUS: i32 = 280;
const SHARE_WIDTH: i32 = 130;

pub fn draw(chart: &Chart, remarks: &mut Vec<String>) -> Result<String> {
    let refuse = |cause: &str| {
        Err(DocumentError::Query(format!(
            "a pie chart {cause}; draw bars instead"
        )))
    };
    let [series] = &chart.series[..] else {
        return refuse("shows one column of numbers");
    };
    let total: f64 = chart.values().sum();
    if chart.values().any(|value| value < 0.0) || total == 0.0 {
        return refuse("cannot show negative values, or only zeros");
    }
    let mut slices: Vec<(String, f64)> = series
        .values
        .iter()
        .map(|&(label, value)| (chart.labels[label].clone(), value))
        .collect();
    slices.sort_by(|a, b| b.1.total_cmp(&a.1));
    if slices.len() > COLORS.len() {
        let rest = slices.split_off(COLORS.len() - 1);
        remarks.push(format!(
            "The {} smallest values are drawn as one slice.",
            rest.len()
        ));
        slices.push((
            format!("Other ({})", rest.len()),
            rest.iter().map(|(_, value)| value).sum(),
        ));
    }
    let sizes: Vec<f64> = slices.iter().map(|(_, value)| *value).collect();
    let format = value_format(sizes.iter().copied());
    let value_width = sizes
        .iter()
        .map(|value| Font::LABEL.width(&format(*value)))
        .max()
        .unwrap_or(0);
    let left = 2 * (MARGIN + RADIUS) + 20;
    let room = WIDTH - MARGIN - SHARE_WIDTH - value_width - left - 70;
    let names: Vec<_> = slices
        .iter()
        .map(|(name, _)| Font::LABEL.wrap(name, room, 2))
        .collect();
    let name_width = names
        .iter()
        .flatten()
        .map(|line| Font::LABEL.width(line))
        .max()
        .unwrap_or(0);
    let right = WIDTH - MARGIN - (room - name_width - 60).max(0);
    let row_height =
        names.iter().map(Vec::len).max().unwrap_or(1) as i32 * Font::LABEL.line_height() + 16;
    let list_height = row_height * names.len() as i32;
    let height = PLOT_HEIGHT.max(list_height);
    render(chart, height, |canvas| {
        let (center, radius) = (
            (MARGIN + RADIUS, canvas.top + height / 2),
            f64::from(RADIUS),
        );
        let no_labels = vec![""; sizes.len()];
        let mut pie = Pie::new(&center, &radius, &sizes, &COLORS, &no_labels);
        pie.start_angle(-90.0);
        canvas.area.draw(&pie)?;
        for (((name, value), color), index) in names.iter().zip(&sizes).zip(COLORS).zip(0..) {
            let y = center.1 - list_height / 2 + index * row_height + row_height / 2;
            canvas.key((left, y), color, name)?;
            canvas.lines(
                &[format(*value)],
                (right - SHARE_WIDTH, y),
                Font::LABEL,
                INK,
                HPos::Right,
            )?;
            canvas.lines(
                &[format!("{:.1}%", 100.0 * value / total)],
                (right, y),
                Font::LABEL,
                MUTED,
                HPos::Right,
            )?;
        }
        Ok(())
    })
}
