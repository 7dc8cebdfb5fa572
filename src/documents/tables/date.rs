//! Dates as people write them.

use chrono::{Datelike, Days, NaiveDate};

/// English, German, French, Spanish, Italian, Dutch and Portuguese. Three letters or more match.
const MONTHS: [&str; 12] = [
    "january januar janvier enero gennaio januari janeiro",
    "february februar février febrero febbraio februari fevereiro",
    "march märz mrz mars marzo maart mrt março",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// What comes first in a date such as 01/02/2024.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Moment<'a> {
    pub date: NaiveDate,
    /// Hour, minute and second.
    pub time: [u32; 3],
    /// Decimals of the second, as written.
    pub decimals: &'a str,
    /// The sign, hours and minutes of the offset from UTC.
    pub offset: Option<(char, u32, u32)>,
    /// Whether only a month and a year were written.
    pub lacks_day: bool,
}

impl<'a> Moment<'a> {
    pub fn parse(text: &'a str, order: Order) -> Option<Self> {
        let mut rest = Scanner(text);
        let Some(date) = rest.date(order) else {
            return Scanner(text).month().map(|date| Self {
                lacks_day: true,
                ..Self::at_midnight(date)
            });
        };
        let mut moment = Self::at_midnight(date);
        if !rest.0.is_empty() {
            if !rest.eat("T") && rest.run(|c| c == ',' || c.is_whitespace()).is_empty() {
                return None;
            }
            rest.time(&mut moment)?;
        }
        rest.0.is_empty().then_some(moment)
    }

    /// SQLite has no type for dates, so those in a result are known by their ISO form.
    pub fn from_iso(text: &'a str) -> Option<Self> {
        let is_iso = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, ..]);
        is_iso.then(|| Self::parse(text, Order::DayFirst))?
    }

    fn at_midnight(date: NaiveDate) -> Self {
        Self {
            date,
            time: [0; 3],
            decimals: "",
            offset: None,
            lacks_day: false,
        }
    }

    /// From days since 1900, as spreadsheets count them.
    pub fn from_serial(days: f64) -> Option<Self> {
        let seconds = (days * 86_400.0).round() as u64;
        let date =
            NaiveDate::from_ymd_opt(1899, 12, 30)?.checked_add_days(Days::new(seconds / 86_400))?;
        let time = [seconds / 3600 % 24, seconds / 60 % 60, seconds % 60].map(|part| part as u32);
        (date.year() <= 9999).then_some(Self {
            time,
            ..Self::at_midnight(date)
        })
    }

    pub fn bare_month(&self) -> Option<u32> {
        self.lacks_day.then(|| self.date.month())
    }

    pub fn has_time(&self) -> bool {
        self.time != [0; 3] || !self.decimals.is_empty() || self.offset.is_some()
    }

    /// In the form that SQLite's date functions read and write.
    pub fn iso(&self, with_time: bool) -> String {
        let mut out = String::with_capacity(19);
        let mut pair = |before: &str, number: u32| {
            out.push_str(before);
            out.extend([number / 10, number % 10].map(|digit| char::from(b'0' + digit as u8)));
        };
        let year = self.date.year() as u32;
        pair("", year / 100);
        pair("", year % 100);
        pair("-", self.date.month());
        pair("-", self.date.day());
        if with_time {
            pair(" ", self.time[0]);
            pair(":", self.time[1]);
            pair(":", self.time[2]);
            if !self.decimals.is_empty() {
                out.push('.');
                out.push_str(self.decimals);
            }
            if let Some((sign, hours, minutes)) = self.offset {
                out.push_str(&format!("{sign}{hours:02}:{minutes:02}"));
            }
        }
        out
    }
}

/// A quick way through [`Moment::parse`] for a date that needs no rewriting.
#[inline]
pub fn is_iso_date(text: &str) -> bool {
    let &[y1 @ b'1'..=b'9', y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text.as_bytes() else {
        return false;
    };
    let number = |digits: &[u8]| {
        digits
            .iter()
            .fold(0, |sum, digit| sum * 10 + u32::from(digit - b'0'))
    };
    [y2, y3, y4, m1, m2, d1, d2].iter().all(u8::is_ascii_digit)
        && NaiveDate::from_ymd_opt(
            number(&[y1, y2, y3, y4]) as i32,
            number(&[m1, m2]),
            number(&[d1, d2]),
        )
        .is_some()
}

struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn run(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let run;
        (run, self.0) = self
            .0
            .split_at(self.0.find(|c| !belongs(c)).unwrap_or(self.0.len()));
        run
    }

    fn digits(&mut self) -> &'a str {
        let run;
        (run, self.0) = self
            .0
            .split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        run
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.0
            .strip_prefix(prefix)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    /// A number or a word, and the punctuation after it.
    fn field(&mut self) -> (&'a str, &'a str) {
        let mut field = self.digits();
        if field.is_empty() {
            field = self.run(char::is_alphabetic);
        } else if self.0.starts_with(['s', 'n', 'r', 't']) {
            let _ = ["st", "nd", "rd", "th"]
                .iter()
                .any(|ordinal| self.eat(ordinal));
        }
        (
            field,
            self.run(|c| matches!(c, '-' | '/' | '.' | ',' | ' ' | '\u{a0}' | '年' | '月')),
        )
    }

    fn date(&mut self, order: Order) -> Option<NaiveDate> {
        let (mut first, mut separator) = self.field();
        let is_weekday = |start: &str| WEEKDAYS.iter().any(|day| day.eq_ignore_ascii_case(start));
        if !is_number(first) && first.get(..3).is_some_and(is_weekday) {
            (first, separator) = self.field();
        }
        let (second, second_separator) = self.field();
        let third = self.digits();
        let (year, month, day) = match (is_number(first), is_number(second)) {
            (true, false) if first.len() == 4 => (first, month_named(second)?, third),
            (true, false) => (third, month_named(second)?, first),
            (false, true) => (third, month_named(first)?, second),
            (true, true) if separator == "年" && self.eat("日") => (first, small(second)?, third),
            (true, true) if separator == second_separator => match separator {
                "-" | "/" | "." if first.len() == 4 => (first, small(second)?, third),
                // 1.2.10 is a version.
                "." if third.len() == 2 && first.len() + second.len() < 4 => return None,
                "." | ". " => (third, small(second)?, first),
                "-" | "/" if order == Order::DayFirst => (third, small(second)?, first),
                "-" | "/" => (third, small(first)?, second),
                _ => return None,
            },
            _ => return None,
        };
        NaiveDate::from_ymd_opt(full_year(year)?, month, small(day)?)
    }

    /// The first day of a month such as Mar-24, March 2024 or 03/2024.
    fn month(&mut self) -> Option<NaiveDate> {
        let ((first, separator), second) = (self.field(), self.field());
        let (month, year) = match (first, separator, second) {
            _ if !self.0.is_empty() || !second.1.is_empty() => return None,
            (year, _, (month, _)) if year.len() == 4 && is_number(year) => {
                (month_named(month)?, year)
            }
            (month, "/", (year, _)) if month.len() == 2 && year.len() == 4 => (small(month)?, year),
            // "Mar 24" is more often a day.
            (month, _, (year, _)) if year.len() == 4 || separator == "-" => {
                (month_named(month)?, year)
            }
            _ => return None,
        };
        NaiveDate::from_ymd_opt(
            full_year(year).filter(|year| (1900..2200).contains(year))?,
            month,
            1,
        )
    }

    fn time(&mut self, moment: &mut Moment<'a>) -> Option<()> {
        let mut hour = small(self.digits())?;
        let minute = self.eat(":").then(|| small(self.digits()))??;
        let second = if self.eat(":") {
            small(self.digits())?
        } else {
            0
        };
        if self.eat(".") {
            moment.decimals = self.digits().trim_end_matches('0');
        }
        self.run(char::is_whitespace);
        match self.run(|c| c.is_ascii_alphabetic()) {
            "" | "Z" | "UTC" | "GMT" => {}
            "AM" | "am" if hour <= 12 => hour %= 12,
            "PM" | "pm" if hour <= 12 => hour = hour % 12 + 12,
            _ => return None,
        }
        if let Some(sign) = self.0.chars().next().filter(|c| matches!(c, '+' | '-')) {
            let (hours, minutes) = self.0[1..].split_at_checked(2)?;
            let minutes = match minutes.strip_prefix(':').unwrap_or(minutes) {
                "" => 0,
                minutes => small(minutes)?,
            };
            moment.offset = Some((sign, small(hours)?, minutes)).filter(|o| o.1 + o.2 > 0);
            self.0 = "";
        }
        moment.time = [hour, minute, second];
        (hour < 24 && minute < 60 && second < 60).then_some(())
    }
}

/// Two digits stand for a year from 1950 to 2049.
fn full_year(digits: &str) -> Option<i32> {
    match (digits.len(), digits.parse().ok()?) {
        (2, year @ ..50) => Some(year + 2000),
        (2, year) => Some(year + 1900),
        (4, year @ 1000..) => Some(year),
        _ => None,
    }
}

fn is_number(field: &str) -> bool {
    field.as_bytes().first().is_some_and(u8::is_ascii_digit)
}

fn small(digits: &str) -> Option<u32> {
    match *digits.as_bytes() {
        [ones @ b'0'..=b'9'] => Some((ones - b'0').into()),
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9'] => Some(((tens - b'0') * 10 + ones - b'0').into()),
        _ => None,
    }
}

fn month_named(word: &str) -> Option<u32> {
    let word = Some(word).filter(|word| word.len() >= 3)?.to_lowercase();
    let is_it = |names: &&str| names.split(' ').any(|name| name.starts_with(&word));
    MONTHS.iter().position(is_it).map(|index| index as u32 + 1)
}
