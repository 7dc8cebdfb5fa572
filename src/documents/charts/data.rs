//! What a chart shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum ChartKind {
    Bar,
    Line,
    Pie,
    Scatter,
}

pub struct Chart {
    pub kind: ChartKind,
    pub title: String,
    pub x_name: String,
    /// What the values measure, unless the names of the series say it.
    pub y_name: String,
    pub labels: Vec<String>,
    pub scale: Scale,
    pub series: Vec<Series>,
}

/// Where each label lies along the x axis.
pub enum Scale {
    Categories,
    Numbers(Vec<f64>),
    /// Counted from the start of the common era.
    Days(Vec<f64>),
}

pub struct Series {
    pub name: String,
    /// Each value with the index of its label.
    pub values: Vec<(usize, f64)>,
}

impl Chart {
    pub fn values(&self) -> impl Iterator<Item = f64> + Clone {
        self.series
            .iter()
            .flat_map(|series| &series.values)
            .map(|(_, value)| *value)
    }

    /// Whether a reader can infer the labels that are left out between two others.
    pub fn has_ordered_labels(&self) -> bool {
        match &self.scale {
            Scale::Categories => {
                self.labels.is_sorted()
                    && self
                        .labels
                        .iter()
                        .all(|label| label.starts_with(char::is_numeric) && label.len() <= 16)
            }
            Scale::Numbers(places) | Scale::Days(places) => places.is_sorted(),
        }
    }
}
