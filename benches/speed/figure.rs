//! One measured number, with its goal.

use std::time::Duration;

use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Figure {
    pub name: String,
    pub unit: Unit,
    #[serde(skip)]
    pub value: f64,
    pub goal: Option<Goal>,
    /// The benchmark fails if this goal is missed.
    pub is_required: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Seconds,
    Bytes,
    BytesPerSecond,
    Percent,
    Times,
    Count,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    TimesLowerThanPeer(f64),
    Under(f64),
    AtLeast(f64),
}

impl Figure {
    pub fn new(name: impl ToString, unit: Unit, value: f64) -> Self {
        Self {
            name: name.to_string(),
            unit,
            value,
            goal: None,
            is_required: false,
        }
    }

    pub fn time(name: impl ToString, time: Duration) -> Self {
        Self::new(name, Unit::Seconds, time.as_secs_f64())
    }

    pub fn bytes(name: impl ToString, bytes: u64) -> Self {
        Self::new(name, Unit::Bytes, bytes as f64)
    }

    pub fn required(self, goal: Goal) -> Self {
        Self {
            is_required: true,
            ..self.goal(goal)
        }
    }

    pub fn goal(self, goal: Goal) -> Self {
        Self {
            goal: Some(goal),
            ..self
        }
    }
}

impl Goal {
    pub fn under_millis(millis: u32) -> Self {
        Self::Under(f64::from(millis) / 1e3)
    }

    pub fn under_mebibytes(mebibytes: u32) -> Self {
        Self::Under(f64::from(mebibytes << 20))
    }
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        const KIB: f64 = 1024.0;
        let (value, unit) = match self {
            Self::Seconds if value < 1e-3 => (value * 1e6, " µs"),
            Self::Seconds if value < 1.0 => (value * 1e3, " ms"),
            Self::Seconds => (value, " s"),
            Self::Bytes if value < KIB * KIB => (value / KIB, " KiB"),
            Self::Bytes => (value / KIB / KIB, " MiB"),
            Self::BytesPerSecond => (value / KIB / KIB, " MiB/s"),
            Self::Percent => (value, "%"),
            Self::Times => (value, "×"),
            Self::Count => (value, ""),
        };
        let decimals = match value.abs() {
            ..10.0 => 2,
            ..100.0 => 1,
            _ => 0,
        };
        let rounded = format!("{value:.decimals$}");
        format!("{}{unit}", rounded.parse().unwrap_or(value))
    }
}

/// The sample that this share of all samples does not exceed.
pub fn percentile(mut samples: Vec<Duration>, share: f64) -> Duration {
    samples.sort_unstable();
    let rank = (samples.len() as f64 * share).ceil() as usize;
    samples[rank.max(1) - 1]
}

pub fn median(samples: Vec<Duration>) -> Duration {
    percentile(samples, 0.5)
}
