//! Decides what a column holds. It gets a type only if every one of its cells can be read that way.

use std::ops::Range;

use super::cell_type::{
    CellType, MARKS, ORDERS, Parsed, example, is_number, is_value, moment_in, number_in,
    stands_for_missing,
};
use super::convention::Candidates;
use super::date::{Order, is_iso_date};
use super::headings::Topic;
use super::number::{Mark, plain_number};
use crate::documents::sheets::{Cell, Unit};

/// How many cells of a column are kept, to say more about it than its type.
const SAMPLED_CELLS: usize = 200;
/// The serial numbers of the days from 1927 to 2091, and from 2000 to 2035.
const SERIAL_DATES: [f64; 2] = [10_000.0, 70_000.0];
const RECENT_SERIAL_DATES: [f64; 2] = [36_526.0, 49_310.0];

/// What has been seen of a column.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    /// How many cells are not empty, and the number of the last row with one.
    pub filled: u64,
    pub last_row: u64,
    /// The sum of the numbers as each decimal mark reads them.
    pub sums: [f64; 2],
    /// Without the cells that stand for a missing value.
    sample: Vec<Cell<'static>>,
    missing: Option<String>,
    /// The first cell that is neither a number nor a date.
    stray: Option<String>,
    marks: Candidates,
    orders: Candidates,
    has_decimals: [bool; 2],
    has_time: bool,
    /// A bit for each month that was named without a day.
    bare_months: u16,
    has_day: bool,
    bounds: Option<[f64; 2]>,
    unit: Option<Unit>,
    other_unit: Option<Unit>,
    has_bare_number: bool,
    /// Whether a unit was typed into a cell, and not only shown by its format.
    has_typed_unit: bool,
}

impl Profile {
    pub fn is_empty(&self) -> bool {
        self.filled == 0
    }

    /// Whether all cells so far were numbers, or all were dates.
    pub fn is_typed(&self) -> bool {
        !self.sample.is_empty() && (self.marks.is_open() || self.orders.is_open())
    }

    pub fn holds_numbers(&self) -> bool {
        !self.sample.is_empty() && self.marks.is_open()
    }

    /// The marks whose sum may be the right one.
    pub fn possible_marks(&self) -> Range<usize> {
        self.marks
            .proven()
            .map_or(0..MARKS.len(), |mark| mark..mark + 1)
    }

    #[inline]
    pub fn observe(&mut self, cell: &Cell, row: u64) -> Option<Parsed> {
        if cell.is_empty() {
            return None;
        }
        (self.filled, self.last_row) = (self.filled + 1, row);
        if self.sample.len() == SAMPLED_CELLS {
            if !self.is_typed() {
                return None;
            }
            if let Cell::Text(text) = cell
                && let Some(parsed) = self.observe_plain(text)
            {
                return Some(parsed);
            }
        }
        self.examine(cell);
        None
    }

    /// Takes a cell that can change none of the column's conventions.
    #[inline]
    fn observe_plain(&mut self, text: &str) -> Option<Parsed> {
        if self.orders.is_open() {
            return is_iso_date(text).then_some(Parsed::IsoDate);
        }
        let decimal = self.marks.proven().filter(|mark| self.has_decimals[*mark]);
        let value = plain_number(text, decimal.map(|mark| MARKS[mark]))?;
        self.sums = self.sums.map(|sum| sum + value);
        self.observe_value(value, None);
        Some(Parsed::Number(value))
    }

    fn examine(&mut self, cell: &Cell) {
        if stands_for_missing(cell) {
            self.missing.get_or_insert_with(|| example(cell));
            return;
        }
        if self.sample.len() < SAMPLED_CELLS {
            self.sample.push(cell.to_owned());
        }
        let fits = (self.marks.is_open() && self.observe_number(cell))
            | (self.orders.is_open() && self.observe_date(cell));
        if !fits && self.stray.is_none() && !is_value(cell) {
            self.stray = Some(example(cell));
        }
    }

    fn observe_number(&mut self, cell: &Cell) -> bool {
        let can_differ = |text: &str| text.bytes().any(|byte| matches!(byte, b'.' | b','));
        let numbers = self
            .marks
            .narrow(cell, can_differ, |mark| number_in(cell, MARKS[mark]));
        for (has_decimals, number) in self.has_decimals.iter_mut().zip(numbers) {
            *has_decimals |= number.is_some_and(|number| !number.whole);
        }
        let Some(number) = numbers[0].or(numbers[1]) else {
            return false;
        };
        self.has_typed_unit |= number.unit.is_some() && matches!(cell, Cell::Text(_));
        for (sum, reading) in self.sums.iter_mut().zip(numbers) {
            *sum += reading.unwrap_or(number).value;
        }
        self.observe_value(number.value, number.unit);
        true
    }

    #[inline]
    fn observe_value(&mut self, value: f64, unit: Option<Unit>) {
        let [least, greatest] = self.bounds.unwrap_or([value; 2]);
        self.bounds = Some([least.min(value), greatest.max(value)]);
        match unit {
            None => self.has_bare_number |= value != 0.0,
            Some(unit) if *self.unit.get_or_insert(unit) != unit => self.other_unit = Some(unit),
            Some(_) => {}
        }
    }

    fn observe_date(&mut self, cell: &Cell) -> bool {
        let can_differ = |text: &str| !text.bytes().take(4).all(|byte| byte.is_ascii_digit());
        let moments = self
            .orders
            .narrow(cell, can_differ, |order| moment_in(cell, ORDERS[order]));
        let Some(moment) = moments[0].or(moments[1]) else {
            return false;
        };
        self.has_time |= moment.has_time();
        self.has_day |= !moment.lacks_day;
        self.bare_months |= moment.bare_month().map_or(0, |month| 1 << month);
        true
    }

    pub fn mixed_units(&self) -> Option<(&str, &str)> {
        let bare =
            (self.unit == Some(Unit::PERCENT) && self.has_bare_number).then_some("plain numbers");
        self.unit
            .as_ref()
            .map(Unit::name)
            .zip(self.other_unit.as_ref().map(Unit::name).or(bare))
    }

    fn lies_within(&self, [low, high]: [f64; 2]) -> bool {
        self.unit.is_none()
            && self
                .bounds
                .is_some_and(|[least, greatest]| low <= least && greatest <= high)
    }

    /// Whether the cells number sections or versions. They do if 1.10 is among one-digit decimals,
    /// and either the heading or their order says so.
    fn is_outline(&self, topic: Topic) -> bool {
        let parts = |cell: &Cell| {
            let Cell::Text(text) = cell else { return None };
            let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
            Some((major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?))
        };
        let Some(parts) = self.sample.iter().map(parts).collect::<Option<Vec<_>>>() else {
            return false;
        };
        let follows_nine = |pair: &[(u32, u32)]| {
            pair[0].0 == pair[1].0 && [(9, 10), (10, 9)].contains(&(pair[0].1, pair[1].1))
        };
        let is_sorted = parts.is_sorted() || parts.iter().rev().is_sorted();
        let has_short_minor = self.sample.iter().any(|cell| {
            cell.text()
                .split_once('.')
                .is_some_and(|(_, minor)| minor.len() == 1)
        });
        let has_round_minor = parts
            .iter()
            .any(|(_, minor)| *minor >= 10 && minor % 10 == 0);
        has_round_minor
            && (topic == Topic::Outline
                || (has_short_minor && is_sorted && parts.windows(2).any(follows_nine)))
    }

    /// Cells that all start alike, such as SET-10 and SET-11, are codes and no months.
    fn has_one_month_only(&self) -> bool {
        !self.has_day && self.bare_months.count_ones() == 1
    }

    pub fn cell_type(&self, topic: Topic, conventions: Conventions) -> CellType {
        if self.sample.is_empty()
            || (self.has_typed_unit && self.mixed_units().is_some())
            || self.is_outline(topic)
        {
            CellType::Text
        } else if let Some(mark) = self.marks.settle(conventions.mark) {
            let (with_decimals, mark) = (self.has_decimals[mark], MARKS[mark]);
            match topic == Topic::Date
                && self.lies_within(SERIAL_DATES)
                && self.marks.doubt().is_none()
            {
                true => CellType::SerialDate {
                    mark,
                    with_time: with_decimals,
                },
                false => CellType::Number {
                    mark,
                    whole: !with_decimals,
                },
            }
        } else if let Some(order) = self
            .orders
            .settle(conventions.order)
            .filter(|_| !self.has_one_month_only())
        {
            CellType::Date {
                order: ORDERS[order],
                with_time: self.has_time,
            }
        } else {
            CellType::Text
        }
    }

    /// A cell that shows what a text column is like, with digits if there is one.
    pub fn example(&self) -> Option<&Cell<'static>> {
        let has_digits = |cell: &&Cell| cell.text().contains(|c: char| c.is_ascii_digit());
        self.sample.iter().find(has_digits).or(self.sample.first())
    }

    /// Continues the sentence "Column x …".
    pub fn note(&self, topic: Topic, cell_type: CellType) -> Option<String> {
        let first = self.sample.first().map(example)?;
        let mut remarks = match cell_type {
            CellType::Text => return Some(format!("stays text: {}", self.why_text(topic)?)),
            CellType::Unit => return None,
            CellType::Number { mark, .. } => self.remarks_on_numbers(topic, mark),
            CellType::Date { order, .. } => self.remarks_on_dates(order),
            CellType::SerialDate { .. } => vec![format!(
                "held serial numbers such as {first}, which were read as a spreadsheet's dates"
            )],
        };
        remarks.extend(
            self.missing
                .as_ref()
                .map(|cell| format!("has NULL for cells such as {cell}")),
        );
        (!remarks.is_empty()).then(|| remarks.join(", and "))
    }

    fn remarks_on_numbers(&self, topic: Topic, mark: Mark) -> Vec<String> {
        let mark = if mark == Mark::Point {
            "point"
        } else {
            "comma"
        };
        let assumed = |cell| format!("assumes a decimal {mark} in cells such as {cell}");
        let mut remarks = Vec::from_iter(self.marks.doubt().map(assumed));
        if match topic {
            Topic::Date | Topic::PerhapsDate => self.lies_within(SERIAL_DATES),
            Topic::Unknown => self.lies_within(RECENT_SERIAL_DATES),
            Topic::Quantity | Topic::Outline => false,
        } {
            remarks.push(
                "may hold a spreadsheet's serial dates, which date(x + 2415018.5) converts"
                    .to_owned(),
            );
        }
        let is_shortened = |cell: &&Cell| matches!(cell, Cell::Text(text) if text.contains("E+1"));
        remarks.extend(self.sample.iter().find(is_shortened).map(|cell| {
            format!(
                "has numbers such as {}, whose last digits were lost when the file was saved",
                example(cell)
            )
        }));
        remarks.extend(match (self.mixed_units(), self.unit) {
            (Some((unit, other)), _) => Some(format!("mixes {unit} and {other}, which must not be added up; the next column has each number's unit")),
            (None, Some(Unit::PERCENT)) => Some("holds percentages as fractions (5% is 0.05)".to_owned()),
            (None, unit) => unit.map(|unit| format!("is in {unit}")),
        });
        remarks
    }

    fn remarks_on_dates(&self, order: Order) -> Vec<String> {
        let first = if order == Order::DayFirst {
            "day"
        } else {
            "month"
        };
        let assumed = self
            .orders
            .doubt()
            .map(|cell| format!("assumes the {first} first in cells such as {cell}"));
        let lacks_day = |cell: &&Cell| moment_in(cell, order).is_some_and(|at| at.lacks_day);
        let months = (self.bare_months != 0).then(|| {
            let month = self.sample.iter().find(lacks_day);
            let cells = month.map_or("some cells".to_owned(), |cell| {
                format!("cells such as {}", example(cell))
            });
            format!("takes {cells} for a month and a year, and has the first day of that month")
        });
        let has_short_year = |cell: &&Cell| {
            let is_year = |digits: &str| digits.len() >= 4;
            matches!(cell, Cell::Text(text) if !text.split(|c: char| !c.is_ascii_digit()).any(is_year))
                && moment_in(cell, order).is_some()
        };
        let years = self
            .sample
            .iter()
            .find(has_short_year)
            .filter(|_| months.is_none())
            .map(|cell| {
                format!(
                    "takes the last part of dates such as {} for a year from 1950 to 2049",
                    example(cell)
                )
            });
        let has_offset = |cell: &Cell| moment_in(cell, order).is_some_and(|at| at.offset.is_some());
        let zones = self.sample.iter().any(has_offset).then(|| {
            "has offsets, so date() and strftime() give UTC; substr(x, 1, 10) is the local day"
                .to_owned()
        });
        [assumed, months, years, zones]
            .into_iter()
            .flatten()
            .collect()
    }

    fn why_text(&self, topic: Topic) -> Option<String> {
        let mostly = |test: fn(&Cell) -> bool| {
            self.sample.iter().filter(|cell| test(cell)).count() * 2 >= self.sample.len()
        };
        if !mostly(is_value) {
            let cell = self
                .sample
                .iter()
                .find(|cell| is_marked_number(cell))
                .map(example)?;
            let is_amounts = mostly(|cell| is_value(cell) || is_marked_number(cell));
            return is_amounts.then(|| format!("cells such as {cell} are more than a number; clean it before computing or sorting"));
        }
        Some(if let Some(cell) = &self.stray {
            format!("most cells are numbers or dates, but not {cell}; clean it before computing")
        } else if let Some((unit, other)) = self.mixed_units() {
            format!("it mixes {unit} and {other}")
        } else if self.is_outline(topic) {
            "it numbers sections or versions, where 1.10 is not 1.1".to_owned()
        } else if let Some(cell) = self.marks.doubt() {
            format!(
                "{cell} is ambiguous, as its separator may mark decimals or thousands; ask the user"
            )
        } else if let Some(cell) = self.orders.doubt() {
            format!("{cell} is ambiguous, as the day or the month may come first; ask the user")
        } else if self.has_one_month_only() {
            return None;
        } else {
            "its numbers or dates are written in ways that contradict each other".to_owned()
        })
    }
}

/// A number with one word or sign beside it, such as "200.00 DR" or "Rs. 1,500".
fn is_marked_number(cell: &Cell) -> bool {
    let text = cell.text();
    let digits = text.trim_matches(|c: char| !c.is_ascii_digit());
    let Some((before, after)) = text.split_once(digits).filter(|_| !digits.is_empty()) else {
        return false;
    };
    // Letters before plain digits make a code, such as A-17.
    let is_code =
        before.contains(|c: char| c.is_ascii_alphabetic()) && !digits.contains(['.', ',']);
    let words = before.split_whitespace().count() + after.split_whitespace().count();
    words == 1 && !is_code && is_number(&Cell::trimmed(digits))
}

/// The conventions that a table's other columns prove, for a column that proves none itself.
#[derive(Debug, Clone, Copy)]
pub struct Conventions {
    mark: Option<usize>,
    order: Option<usize>,
}

impl Conventions {
    pub fn of(profiles: &[Profile], usual_mark: Option<Mark>) -> Self {
        let agreed = |candidates: fn(&Profile) -> &Candidates, otherwise| {
            let mut proven = profiles
                .iter()
                .filter_map(|profile| candidates(profile).proven());
            match proven.next() {
                Some(first) => proven.all(|other| other == first).then_some(first),
                None => otherwise,
            }
        };
        let usual_mark = MARKS.iter().position(|mark| Some(*mark) == usual_mark);
        Self {
            mark: agreed(|profile| &profile.marks, usual_mark),
            order: agreed(|profile| &profile.orders, None),
        }
    }
}
