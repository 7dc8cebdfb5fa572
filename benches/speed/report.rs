//! Gathers the runs, and prints their medians as a Markdown table.

use std::fmt;

use serde::Serialize;

use crate::Result;
use crate::figure::{Figure, Goal, Unit};
use crate::server::Program;

#[derive(Serialize)]
pub struct Report {
    scale: f64,
    pub rows: Vec<Row>,
    pub failures: Vec<String>,
}

#[derive(Serialize)]
pub struct Row {
    workload: &'static str,
    #[serde(flatten)]
    pub figure: Figure,
    turnwire: Vec<f64>,
    peer: Vec<f64>,
}

impl Report {
    pub fn new(scale: f64) -> Self {
        Self {
            scale,
            rows: Vec::new(),
            failures: Vec::new(),
        }
    }

    pub fn record(
        &mut self,
        workload: &'static str,
        program: Program,
        outcome: Result<Vec<Figure>>,
    ) {
        let figures = outcome.unwrap_or_else(|error| {
            self.failures
                .push(format!("`{workload}` failed on {program}: {error}"));
            Vec::new()
        });
        for figure in figures {
            let value = figure.value;
            let known = self
                .rows
                .iter()
                .position(|row| row.figure.name == figure.name);
            let index = known.unwrap_or_else(|| {
                self.rows.push(Row {
                    workload,
                    figure,
                    turnwire: Vec::new(),
                    peer: Vec::new(),
                });
                self.rows.len() - 1
            });
            match program {
                Program::Turnwire => self.rows[index].turnwire.push(value),
                Program::Peer => self.rows[index].peer.push(value),
            }
        }
    }

    pub fn missed_requirements(&self) -> usize {
        let missed = |row: &&Row| row.figure.is_required && row.meets_goal() == Some(false);
        self.rows.iter().filter(missed).count()
    }
}

impl Row {
    /// Turnwire's median and the peer's, each with its unit.
    pub fn medians(&self) -> [String; 2] {
        [&self.turnwire, &self.peer].map(|runs| cell(self.figure.unit, median(runs)))
    }

    /// How many times lower than the peer's our figure is.
    pub fn ratio(&self) -> Option<f64> {
        Some(median(&self.peer)? / median(&self.turnwire)?)
    }

    pub fn meets_goal(&self) -> Option<bool> {
        Some(match self.figure.goal? {
            Goal::TimesLowerThanPeer(times) => self.ratio()? >= times,
            Goal::Under(limit) => median(&self.turnwire)? < limit,
            Goal::AtLeast(least) => median(&self.turnwire)? >= least,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "| Figure | turnwire | Peer | Ratio | Goal | Result |")?;
        writeln!(f, "|---|--:|--:|--:|---|---|")?;
        for row in &self.rows {
            let Figure {
                name, unit, goal, ..
            } = &row.figure;
            let [ours, theirs] = row.medians();
            let ratio = cell(Unit::Times, row.ratio());
            let goal = match *goal {
                Some(Goal::TimesLowerThanPeer(times)) => format!("{times}× lower"),
                Some(Goal::Under(limit)) => format!("under {}", unit.show(limit)),
                Some(Goal::AtLeast(least)) => format!("at least {}", unit.show(least)),
                None => String::new(),
            };
            let result = row
                .meets_goal()
                .map_or("", |met| if met { "met" } else { "missed" });
            writeln!(
                f,
                "| {name} | {ours} | {theirs} | {ratio} | {goal} | {result} |"
            )?;
        }
        self.failures
            .iter()
            .try_for_each(|failure| writeln!(f, "\n{failure}"))
    }
}

fn cell(unit: Unit, value: Option<f64>) -> String {
    value.map(|value| unit.show(value)).unwrap_or_default()
}

fn median(runs: &[f64]) -> Option<f64> {
    let mut sorted = runs.to_vec();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    Some((sorted[(sorted.len() - 1) / 2] + upper) / 2.0)
}
