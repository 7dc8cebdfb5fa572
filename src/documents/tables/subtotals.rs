//! Finds the rows of a short table that add up other rows, whatever they are called. A statement's
//! "Revenue" is no word for a total, so only its numbers give it away.

use super::profile::Profile;

/// In a longer table, some rows add up by chance.
const MAX_ROWS: usize = 200;
const MAX_SUMMED_ROWS: usize = 50;
const MAX_NAMED_ROWS: usize = 12;
/// Fewer digits than this match by chance, as 1 + 1 = 2 does.
const CONVINCING_DIGITS: u32 = 5;

/// Each column's sum after each row.
#[derive(Default)]
pub struct RunningSums(Vec<Vec<[f64; 2]>>);

/// A column's index, and that of its decimal mark.
type Column = (usize, usize);

/// How well a row matches the sum of some others.
#[derive(Clone, Copy)]
struct Match {
    columns: usize,
    digits: u32,
}

impl RunningSums {
    pub fn add_row(&mut self, profiles: &[Profile]) {
        if self.0.len() <= MAX_ROWS {
            self.0.push(profiles.iter().map(|p| p.sums).collect());
        }
    }

    pub fn note(&self, profiles: &[Profile]) -> Option<String> {
        let rows = self.0.len();
        // Rows with dates are single events, whose amounts often repeat.
        let has_dates = |profile: &Profile| profile.is_typed() && !profile.holds_numbers();
        if !(3..=MAX_ROWS).contains(&rows) || profiles.iter().any(has_dates) {
            return None;
        }
        let columns = (0..profiles.len()).filter(|column| profiles[*column].holds_numbers());
        let with_mark = |column: usize| (column, profiles[column].possible_marks().start);
        let columns: Vec<Column> = columns.map(with_mark).collect();
        let of_all_below = self.compare(&columns, 1, [2, rows]);
        if of_all_below.is_some_and(|found| rows > 3 && found.digits > 1 || found.columns > 1) {
            return Some("The first row holds the sum of those below it; if it is a total, leave it out of sums.".to_owned());
        }
        let of_rows_above = |row: usize| {
            let starts = row.saturating_sub(MAX_SUMMED_ROWS).max(1)..row - 1;
            let matches = starts.filter_map(|start| self.compare(&columns, row, [start, row - 1]));
            Some((row, matches.max_by_key(|found| found.digits)?))
        };
        let is_convincing = |found: &Match| found.digits >= CONVINCING_DIGITS;
        let mut subtotals: Vec<_> = (3..=rows).filter_map(of_rows_above).collect();
        subtotals.retain(|(_, found)| found.columns > 1 || is_convincing(found));
        subtotals.iter().find(|(_, found)| is_convincing(found))?;
        let rowids = subtotals.iter().take(MAX_NAMED_ROWS);
        let rowids: Vec<String> = rowids.map(|(row, _)| row.to_string()).collect();
        Some(format!(
            "Rows such as rowid {} hold the sum of rows just above them; if they are subtotals, leave them and other computed rows out of sums.",
            rowids.join(", ")
        ))
    }

    /// `None` unless at least half of the row's numbers are the sum from `first` to `last`.
    fn compare(&self, columns: &[Column], row: usize, [first, last]: [usize; 2]) -> Option<Match> {
        let (mut numbers, mut matched, mut digits) = (0, 0, 0);
        for &column in columns {
            let sum = |first, last| self.through(last, column) - self.through(first - 1, column);
            let value = sum(row, row);
            if value.abs() < 1.0 {
                continue;
            }
            numbers += 1;
            // A repeated value with only zeros between is no sum.
            let is_part = |row| (sum(row, row) - value).abs() > 0.015;
            if (value - sum(first, last)).abs() < 0.015 && (first..=last).all(is_part) {
                let has_cents = (value - value.round()).abs() > 0.005;
                matched += 1;
                digits += value.abs().log10() as u32 + if has_cents { 3 } else { 1 };
            }
        }
        (matched > 0 && matched * 2 >= numbers).then_some(Match {
            columns: matched,
            digits,
        })
    }

    fn through(&self, row: usize, (column, mark): Column) -> f64 {
        let sums = row.checked_sub(1).and_then(|index| self.0.get(index));
        sums.and_then(|sums| sums.get(column))
            .map_or(0.0, |sums| sums[mark])
    }
}
