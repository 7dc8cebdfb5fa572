//! The range of an axis, its ticks, and how numbers are written.

use std::ops::Range;

use chrono::{Datelike, NaiveDate};

use super::font::Font;

pub struct Axis {
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
}

pub fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
        (low.min(value), high.max(value))
    })
}

impl Axis {
    /// Covers the bounds with round steps.
    pub fn of_numbers((low, high): (f64, f64)) -> Self {
        let is_flat = high - low <= high.abs() * 1e-12;
        let (low, high) = if is_flat {
            (low.min(0.0), if high == 0.0 { 1.0 } else { high.max(0.0) })
        } else {
            (low, high)
        };
        let rough = (high - low) / 7.0;
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|factor| factor * power >= rough)
            .unwrap_or(10.0)
            * power;
        let (first, last) = ((low / step).floor() as i64, (high / step).ceil() as i64);
        let (unit, suffix) = [(1e9, "B"), (1e6, "M")]
            .into_iter()
            .find(|(unit, _)| step * 10.0 >= *unit && high.max(-low) >= *unit)
            .unwrap_or((1.0, ""));
        let decimals = (-(step / unit).log10().floor()).max(0.0) as usize;
        let label = |value: f64| {
            if value == 0.0 {
                "0".to_owned()
            } else {
                grouped(value / unit, decimals) + suffix
            }
        };
        let ticks = (first..=last)
            .map(|index| index as f64 * step)
            .map(|value| (value, label(value)));
        Self {
            range: first as f64 * step..last as f64 * step,
            ticks: ticks.collect(),
        }
    }

    /// Has a slot of width 1 around each label's index.
    pub fn of_categories(labels: &[String]) -> Self {
        let ticks = labels
            .iter()
            .enumerate()
            .map(|(index, label)| (index as f64, label.clone()));
        Self {
            range: -0.5..labels.len() as f64 - 0.5,
            ticks: ticks.collect(),
        }
    }

    /// Has a tick at each point.
    pub fn of_points(places: &[f64], labels: &[String]) -> Self {
        let (low, high) = bounds(places.iter().copied());
        let margin = if high > low { (high - low) * 0.03 } else { 1.0 };
        let mut ticks: Vec<_> = places.iter().copied().zip(labels.iter().cloned()).collect();
        ticks.sort_by(|a, b| a.0.total_cmp(&b.0));
        ticks.dedup_by_key(|tick| tick.0);
        Self {
            range: low - margin..high + margin,
            ticks,
        }
    }

    /// Has ticks at the starts of years or months, if it spans enough of them.
    pub fn of_days(days: &[f64], labels: &[String]) -> Self {
        let mut axis = Self::of_points(days, labels);
        let (low, high) = bounds(days.iter().copied());
        let (months, format) = match high - low {
            1400.0.. => (1, "%Y"),
            85.0.. => (12, "%b %Y"),
            _ => return axis,
        };
        let year = |day: f64| {
            NaiveDate::from_num_days_from_ce_opt(day as i32).map_or(0, |date| date.year())
        };
        let starts = (year(low)..=year(high)).flat_map(|year| {
            (1..=months).filter_map(move |month| NaiveDate::from_ymd_opt(year, month, 1))
        });
        let ticks = starts.map(|date| {
            (
                f64::from(date.num_days_from_ce()),
                date.format(format).to_string(),
            )
        });
        axis.ticks = ticks.filter(|(day, _)| axis.range.contains(day)).collect();
        axis
    }

    pub fn widest_label(&self) -> i32 {
        self.ticks
            .iter()
            .map(|(_, label)| Font::LABEL.width(label))
            .max()
            .unwrap_or(0)
    }

    /// Leaves out the ticks whose labels would touch on an axis of this length.
    pub fn thin(&mut self, length: i32, label_width: i32) {
        let least =
            (self.range.end - self.range.start) * f64::from(label_width) / f64::from(length);
        let mut free_from = f64::NEG_INFINITY;
        self.ticks.retain(|(place, _)| {
            let is_free = *place >= free_from;
            if is_free {
                free_from = place + least;
            }
            is_free
        });
    }
}

/// Writes a chart's values alike: with cents if any has them, unless the values are large.
pub fn value_format(values: impl Iterator<Item = f64> + Clone) -> impl Fn(f64) -> String {
    let largest = values
        .clone()
        .fold(0.0, |largest, value| value.abs().max(largest));
    let most = if largest >= 10_000.0 {
        0
    } else {
        (2.0 - largest.log10().floor()).clamp(2.0, 12.0) as i32
    };
    let is_exact = |decimals: &i32| {
        values
            .clone()
            .map(|value| value * 10f64.powi(*decimals))
            .all(|value| (value - value.round()).abs() < 1e-6)
    };
    let decimals = (0..most).find(is_exact).unwrap_or(most) as usize;
    // A small value among large ones must not show as 0.
    move |value| {
        grouped(
            value,
            if value != 0.0 && value.abs() < 1.0 {
                decimals.max(2)
            } else {
                decimals
            },
        )
    }
}

fn grouped(value: f64, decimals: usize) -> String {
    if value.abs() >= 1e15 {
        return format!("{value:.2e}");
    }
    let mut text = format!("{:.decimals$}", value.abs());
    let whole = text.find('.').unwrap_or(text.len());
    for at in (1..whole).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    if value < 0.0 {
        format!("−{text}")
    } else {
        text
    }
}
